"""Reads one agent's live invocations by time of arrival, to plot and explain its regressions."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import sqlalchemy as sa

from tracegrade.store.conditions import label_matches, service_keys_for
from tracegrade.store.database import Database
from tracegrade.store.record import Record
from tracegrade.store.record_rows import KEY_AND_RECORD, light_sample, with_records
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.schema import filed_at, service_key
from tracegrade.store.schema import invocations as table
from tracegrade.store.verdicts import has_outcome, outcomes_in
from tracegrade.text import UNKNOWN

_MAX_ROWS_SEARCHED_PER_PERIOD = 5000
_MAX_IDS_PER_PERIOD = 600


class Outline(NamedTuple):
    """What the columns say of an invocation."""

    id: str
    at: float
    """The time that it is filed under."""
    size: int
    """Of its stored record, in bytes."""
    passed: dict[str, bool]
    """By each evaluator that scored it."""


class AgentInvocations:
    """The stored invocations of one agent."""

    def __init__(self, database: Database, agent_key: AgentKey) -> None:
        self._database, self._agent_key = database, agent_key
        service = agent_key.service
        self._service_keys = [service_key(service)] if service else [service_key(None), service_key(UNKNOWN)]

    def records(self, start: float, end: float, limit: int, *, latest: bool) -> list[Record]:
        """Return the first or the latest `limit` that arrived from `start` to `end`, oldest first and `light`."""
        query = sa.select(*KEY_AND_RECORD).where(
            *self._own(),
            table.c.received_at >= start,
            table.c.received_at < end,
            table.c.backfill_at.is_(None),
        )
        query = query.order_by(table.c.received_at.desc() if latest else table.c.received_at).limit(limit)
        with self._database.reading() as connection:
            records = light_sample(stored for _, stored in with_records(connection, connection.execute(query).all()))
        return records[::-1] if latest else records

    def outlines(self, since: float, limit: int) -> list[Outline]:
        """Return up to `limit` of the latest, history included, oldest first. No record is read."""
        query = sa.select(table.c.trace_id, table.c.span_id, filed_at, sa.func.length(table.c.record), table.c.verdicts)
        query = query.where(*self._own(), filed_at >= since).order_by(filed_at.desc()).limit(limit)
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        # The limit may have cut through those that arrived together.
        cut = rows[-1][2] if len(rows) == limit else None
        return [
            Outline((trace + span).hex(), at, size, _passes(verdicts))
            for trace, span, at, size, verdicts in reversed(rows)
            if at != cut
        ]

    def last_arrival_in_service(self) -> float:
        """Return when the newest invocation of any agent in this service arrived, or 0 if there is none."""
        query = sa.select(sa.func.max(table.c.received_at))
        with self._database.reading() as connection:
            return max(connection.scalar(query.where(table.c.service_key == key)) or 0.0 for key in self._service_keys)

    def newest_ids(self, edges: Sequence[float], scored_by: str | None) -> list[tuple[str, int | None]]:
        """Return the id and session key of the newest invocations in each period between two edges.

        With `scored_by`, return only those that this evaluator passed or failed.
        """
        rows: list[Any] = []
        with self._database.reading() as connection:
            for key in self._service_keys:
                for start, end in pairwise(edges):
                    rows += connection.execute(self._period(key, start, end, scored_by)).all()
        return [((trace_id + span_id).hex(), session) for trace_id, span_id, session in rows]

    def _own(self) -> tuple[sa.ColumnElement[bool], ...]:
        return (
            table.c.service_key.in_(service_keys_for(self._agent_key.service or UNKNOWN)),
            label_matches(table.c.environment, self._agent_key.environment or UNKNOWN),
            label_matches(table.c.agent, self._agent_key.agent or UNKNOWN),
        )

    def _period(self, service: int, start: float, end: float, scored_by: str | None) -> sa.Select[Any]:
        """Select from one period. The inner limit bounds the search for an agent with little of a service's traffic."""
        columns = table.c["trace_id", "span_id", "session_key", "environment", "agent", "verdicts"]
        newest = (
            sa.select(*columns)
            .where(table.c.service_key == service, table.c.received_at >= start, table.c.received_at < end)
            .where(table.c.backfill_at.is_(None))
            .order_by(table.c.received_at.desc())
            .limit(_MAX_ROWS_SEARCHED_PER_PERIOD)
            .subquery()
        )
        query = sa.select(newest.c.trace_id, newest.c.span_id, newest.c.session_key).limit(_MAX_IDS_PER_PERIOD)
        agent_key = self._agent_key
        for column, label in ((newest.c.environment, agent_key.environment), (newest.c.agent, agent_key.agent)):
            query = query.where(column == label if label else column.is_(None) | column.in_(["", UNKNOWN]))
        if scored_by is None:
            return query
        scored = (has_outcome(self._database, scored_by, outcome, newest.c.verdicts) for outcome in ("pass", "fail"))
        return query.where(sa.or_(*scored))


def _passes(verdicts: str) -> dict[str, bool]:
    return {name: outcome == "pass" for name, outcome in outcomes_in(verdicts) if outcome in ("pass", "fail")}
