"""Lists stored invocations by filter, a page at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field

from tracegrade.errors import InputError
from tracegrade.store.database import Database
from tracegrade.store.invocations import column_text, split_id
from tracegrade.store.record import Record, decode
from tracegrade.store.schema import invocations as table
from tracegrade.store.schema import service_key, session_key
from tracegrade_evals import Outcome

UNKNOWN = "unknown"
"""How metrics spell an absent value. Links built from their labels must find those invocations."""


class Filter(BaseModel):
    """Every field that is set must match. `evaluator` and `outcome` together mean that evaluator's outcome."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    service: str | None = None
    environment: str | None = None
    agent: str | None = None
    version: str | None = None
    session_id: str | None = None
    trace_id: str | None = Field(default=None, pattern="^[0-9a-fA-F]{32}$")
    evaluator: str | None = None
    outcome: Outcome | None = None


@dataclass(frozen=True)
class Page:
    records: list[Record]
    next_cursor: str | None


def search(
    database: Database, wanted: Filter, limit: int, cursor: str | None = None, *, oldest_first: bool = False
) -> Page:
    order = table.c.started_at, table.c.trace_id, table.c.span_id
    query = sa.select(*order, table.c.record).where(*_conditions(database, wanted)).limit(limit + 1)
    query = query.order_by(*(column if oldest_first else column.desc() for column in order))
    if cursor:
        position, after = sa.tuple_(*order), _read_cursor(cursor)
        # The plain comparison lets both databases start from the index.
        if oldest_first:
            query = query.where(table.c.started_at >= after[0], position > after)
        else:
            query = query.where(table.c.started_at <= after[0], position < after)
    with database.reading() as connection:
        rows = connection.execute(query).all()
    next_cursor = None
    if len(rows) > limit:
        started_at, trace_id, span_id, _ = rows[limit - 1]
        next_cursor = f"{started_at}_{(trace_id + span_id).hex()}"
    return Page([decode(row.record) for row in rows[:limit]], next_cursor)


def scan(database: Database, wanted: Filter, *, oldest_first: bool = True) -> Iterator[Record]:
    """Yield every match, holding only one page in memory and no transaction open."""
    cursor = None
    while True:
        page = search(database, wanted, 200, cursor, oldest_first=oldest_first)
        yield from page.records
        if not (cursor := page.next_cursor):
            return


def service_keys_for(service: str) -> list[int]:
    return [service_key(each) for each in _spellings(service)]


def label_matches(column: sa.ColumnElement[str], value: str) -> sa.ColumnElement[bool]:
    matches = column == column_text(value)
    return matches | column.is_(None) if value == UNKNOWN else matches


def _spellings(service: str) -> list[str | None]:
    return [service, None] if service == UNKNOWN else [service]


def _conditions(database: Database, wanted: Filter) -> Iterator[sa.ColumnElement[bool]]:
    if wanted.service:
        yield table.c.service_key.in_(service_keys_for(wanted.service))
    if wanted.session_id:
        if not wanted.service:
            raise InputError("session_id needs a service too")
        yield table.c.session_key.in_(
            [session_key(service, wanted.session_id) for service in _spellings(wanted.service)]
        )
    for name in ("environment", "agent", "version"):
        if value := getattr(wanted, name):
            yield label_matches(table.c[name], value)
    if wanted.trace_id:
        yield table.c.trace_id == bytes.fromhex(wanted.trace_id)
    if wanted.outcome is Outcome.FAIL:
        yield table.c.failed == sa.true()
    if wanted.evaluator or wanted.outcome:
        evaluator = f"|{column_text(wanted.evaluator)}" if wanted.evaluator else ""
        yield database.contains(table.c.verdicts, f"{evaluator}={f'{wanted.outcome}|' if wanted.outcome else ''}")


def _read_cursor(cursor: str) -> tuple[int, bytes, bytes]:
    started_at, _, invocation_id = cursor.partition("_")
    try:
        if abs(int(started_at)) < 2**63:
            return (int(started_at), *split_id(invocation_id))
    except ValueError:
        pass
    raise InputError("cursor must be the next_cursor of an earlier reply")
