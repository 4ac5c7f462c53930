"""Reads a sample of one agent's invocations from around a regression's onset, at a bounded cost."""

from __future__ import annotations

import math
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import Any

import sqlalchemy as sa

from tracegrade.assembly.observation import behaviour_of
from tracegrade.assembly.release import fingerprint, release_of
from tracegrade.regression.explain.cases import TOOL_ATTRIBUTE, Case, Trait, behaviour_value, harm_of
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations, column_text, session_of
from tracegrade.store.record import Record
from tracegrade.store.regression_records import BEHAVIOUR, TOOL, Measure, Regression
from tracegrade.store.schema import invocations as table
from tracegrade.store.schema import service_key
from tracegrade.text import UNKNOWN
from tracegrade_evals import Invocation, Trigger

_SLICES = 8
_ROWS_SEARCHED_PER_SLICE = 5000
_KEYS_PER_SLICE = 600
_CASES_PER_SIDE = 1200
_DECODING_SECONDS = 0.35
_RECORDS_AT_ONCE = 100
_TURNS_PREFERRED = 5


def read_cases(database: Database, regression: Regression, attributes: Sequence[str]) -> list[Case]:
    drop, service = regression.drop, regression.agent_key.service
    services = [service_key(service)] if service else [service_key(None), service_key(UNKNOWN)]
    # Ever longer slices reach well past any error in the onset, yet favour the recent past.
    step = max(1.0, drop.detected_at - drop.began_at)
    earlier = [-math.inf, *(drop.began_at - step * (2**n - 1) for n in reversed(range(_SLICES)))]
    with database.reading() as connection:
        latest = sa.select(sa.func.max(table.c.received_at))
        end = max(connection.scalar(latest.where(table.c.service_key == key)) or 0.0 for key in services)
        span = max(0.0, end - drop.began_at)
        later = [*(drop.began_at + span * n / _SLICES for n in range(_SLICES)), math.inf]
        sides = [_choose(connection, database, regression, services, edges) for edges in (earlier, later)]
    # In turns, so that both sides shrink alike when the records are too large to read them all.
    ids = [each for pair in zip_longest(*sides) for each in pair if each]
    return [case for record in _records(database, ids) if (case := _case_of(record, regression, attributes))]


def _choose(
    connection: sa.Connection, database: Database, regression: Regression, services: list[int], edges: list[float]
) -> list[str]:
    rows: list[Any] = []
    for service in services:
        for start, end in pairwise(edges):
            rows += connection.execute(_slice(database, regression, service, start, end)).all()
    random.Random(0).shuffle(rows)
    turns: Counter[int] = Counter()
    preferred: list[str] = []
    spare: list[str] = []
    for trace_id, span_id, session in rows:
        turns[session] += session is not None
        (preferred if turns[session] <= _TURNS_PREFERRED else spare).append((trace_id + span_id).hex())
    return (preferred + spare)[:_CASES_PER_SIDE]


def _slice(database: Database, regression: Regression, service: int, start: float, end: float) -> sa.Select[Any]:
    """The inner limit bounds the search when the agent has little of its service's traffic."""
    columns = table.c["trace_id", "span_id", "session_key", "environment", "agent", "verdicts"]
    newest = (
        sa.select(*columns)
        .where(table.c.service_key == service, table.c.received_at >= start, table.c.received_at < end)
        .order_by(table.c.received_at.desc())
        .limit(_ROWS_SEARCHED_PER_SLICE)
        .subquery()
    )
    query = sa.select(newest.c.trace_id, newest.c.span_id, newest.c.session_key).limit(_KEYS_PER_SLICE)
    agent_key, name = regression.agent_key, regression.evaluator
    for column, label in ((newest.c.environment, agent_key.environment), (newest.c.agent, agent_key.agent)):
        query = query.where(column == label if label else column.is_(None) | column.in_(["", UNKNOWN]))
    if name.startswith(BEHAVIOUR):
        return query
    return query.where(sa.or_(*(database.contains(newest.c.verdicts, f"|{name}={end}|") for end in ("pass", "fail"))))


def _records(database: Database, ids: Sequence[str]) -> Iterator[Record]:
    invocations, deadline = Invocations(database), time.thread_time() + _DECODING_SECONDS
    for start in range(0, len(ids), _RECORDS_AT_ONCE):
        yield from invocations.with_ids(ids[start : start + _RECORDS_AT_ONCE]).values()
        if time.thread_time() > deadline:
            return


def _case_of(record: Record, regression: Regression, attributes: Sequence[str]) -> Case | None:
    invocation, measure, name = record.invocation, regression.drop.measure, regression.evaluator
    if invocation.partial:
        return None
    behaviour, result = behaviour_of(invocation), None
    value: float | None
    if name.startswith(BEHAVIOUR):
        value = behaviour_value(behaviour, name, measure)
    else:
        wanted = (name, regression.evaluator_version or "", Trigger.SAMPLE)
        result = next((r for r in record.results if (r.evaluator, r.version or "", r.trigger) == wanted), None)
        if result is None or result.score is None:
            return None
        value = result.passed if measure is Measure.PASS_RATE else result.score
    if value is None:
        return None
    tools = [Trait(TOOL_ATTRIBUTE, tool) for tool in behaviour.tools if tool and TOOL + tool != name]
    return Case(
        id=invocation.id or "",
        at=record.received_at,
        harm=harm_of(measure, value),
        traits=frozenset([*tools, *_traits(invocation, attributes)]),
        session=session_of(invocation),
        release=column_text(release_of(invocation)),
        failed=bool(result and result.failed),
        code=result.code if result else None,
        reason=result.reason if result else None,
    )


def _traits(invocation: Invocation, attributes: Sequence[str]) -> Iterator[Trait]:
    instructions = invocation.instructions
    values = [
        ("version", invocation.version),
        ("model", invocation.model),
        ("instructions", instructions and fingerprint(instructions)),
        *((name, invocation.attributes.get(name)) for name in attributes),
    ]
    for name, value in values:
        if value not in (None, ""):
            yield Trait(name, column_text(str(value).lower() if isinstance(value, bool) else str(value)) or "")
