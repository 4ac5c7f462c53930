"""Small samples of what the store holds, which stay cheap whatever its size."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from tracegrade.store.database import Database
from tracegrade.store.inbox import PartKey, State
from tracegrade.store.record import Record
from tracegrade.store.record_rows import KEY_AND_RECORD, light_sample, with_records
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.schema import chunks, filed_at, invocations, parts, score_names
from tracegrade.store.verdicts import has_outcome


class PartSummary(NamedTuple):
    """A part's state, and whether it has a root span and agent spans."""

    key: PartKey
    state: State
    has_root: bool
    has_agent: bool
    size: int


def service_keys(database: Database, limit: int) -> list[int]:
    """Return the services that have invocations. Hops along the index, where DISTINCT would read all of it."""
    keys: list[int] = []
    first = sa.select(sa.func.min(invocations.c.service_key))
    with database.reading() as connection:
        while len(keys) < limit:
            key = connection.execute(first.where(invocations.c.service_key > keys[-1]) if keys else first).scalar()
            if key is None:
                break
            keys.append(key)
    return keys


def latest_records(database: Database, service_key: int, limit: int) -> list[Record]:
    query = sa.select(*KEY_AND_RECORD).where(invocations.c.service_key == service_key)
    with database.reading() as connection:
        rows = connection.execute(query.order_by(invocations.c.started_at.desc()).limit(limit)).all()
        return light_sample(stored for _, stored in with_records(connection, rows))


def latest_parts(database: Database, limit: int) -> dict[int, list[PartSummary]]:
    """Return some parts in each state, by service. Ordinary ones expire soonest, so both ends are taken."""
    query = sa.select(parts.c.trace_id, parts.c.service_key, *parts.c["has_root", "has_agent", "size"]).limit(limit)
    found: dict[int, dict[bytes, PartSummary]] = defaultdict(dict)
    with database.reading() as connection:
        for state in State:
            for order in (parts.c.wake_at.desc(), parts.c.wake_at.asc()):
                for trace_id, service, *flags in connection.execute(
                    query.where(parts.c.state == state).order_by(order)
                ):
                    found[service][trace_id] = PartSummary((trace_id, service), state, *flags)
    return {service: list(by_trace.values()) for service, by_trace in found.items()}


def any_spans_in(database: Database, trace_ids: Sequence[bytes]) -> bool:
    """Say whether any service has sent spans, not just logs, for these traces."""
    query = sa.select(chunks.c.digest).where(chunks.c.trace_id.in_(trace_ids), ~chunks.c.is_logs)
    with database.reading() as connection:
        return connection.execute(query.limit(1)).first() is not None


def holds_more_than(database: Database, count: int) -> bool:
    """Say whether more than so many invocations are stored."""
    with database.reading() as connection:
        return connection.execute(sa.select(invocations.c.started_at).offset(count).limit(1)).first() is not None


def latest_outcomes(database: Database, since: float, limit: int) -> dict[AgentKey, list[tuple[float, bool]]]:
    """Of the latest invocations, return when each scored one came and whether it failed, by agent and oldest first."""
    labels = invocations.c["service", "environment", "agent"]
    query = sa.select(filed_at, invocations.c.failed, has_outcome(database, None, "pass"), *labels)
    query = query.where(filed_at >= since).order_by(filed_at.desc(), invocations.c.started_at.desc())
    with database.reading() as connection:
        rows = connection.execute(query.limit(limit)).all()
    found = defaultdict(list)
    for at, failed, passed, *names in reversed(rows):
        if failed or passed:
            found[AgentKey.of(*names)].append((at, failed))
    return found


def outside_score_names(database: Database) -> list[str]:
    """Return the names of the outside scores in use that the config does not list."""
    with database.reading() as connection:
        return list(connection.scalars(sa.select(score_names.c.name)))
