"""Reads the records of many rows with little memory, though one record can take megabytes."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from msgspec.structs import replace

from tracegrade.store.database import Database
from tracegrade.store.record import Record
from tracegrade.store.schema import invocations as table
from tracegrade_evals import ToolCall

ROWS_PER_READ = 250
_SMALL_BYTES = 16 << 10
_BRIEF_CHARACTERS = 2000

KEY_AND_RECORD = (
    table.c.trace_id,
    table.c.span_id,
    sa.case((sa.func.length(table.c.record) <= _SMALL_BYTES, table.c.record)).label("record"),
)
"""The columns that `with_records` needs. A large record is left out, and read when its turn comes."""
BY_KEY = (table.c.trace_id == sa.bindparam("trace")) & (table.c.span_id == sa.bindparam("span"))
_RECORD = sa.select(table.c.record).where(BY_KEY)


def with_records(connection: sa.Connection, rows: Sequence[Any]) -> Iterator[tuple[Any, bytes]]:
    """Yield each row with its stored record, unless that has been deleted since."""
    for row in rows:
        if stored := row.record or connection.scalar(_RECORD, {"trace": row.trace_id, "span": row.span_id}):
            yield row, stored


def among_keys(keys: Sequence[tuple[bytes, bytes]]) -> tuple[sa.ColumnElement[bool], ...]:
    """Select these trace and span ids, and perhaps other pairings of them, which SQLite must not each probe for."""
    unindexed = sa.func.coalesce(table.c.span_id, table.c.span_id)
    return table.c.trace_id.in_({trace for trace, _ in keys}), unindexed.in_({span for _, span in keys})


def stored_records(database: Database, keys: Sequence[tuple[bytes, bytes]]) -> Iterator[bytes]:
    """Yield the records with these trace and span ids, in that order. They must be no more than a page's worth."""
    query = sa.select(*KEY_AND_RECORD).where(*among_keys(keys))
    with database.reading() as connection:
        rows = {(row.trace_id, row.span_id): row for row in connection.execute(query)}
        for _, stored in with_records(connection, [rows[key] for key in keys if key in rows]):
            yield stored


def brief_of(record: Record) -> Record:
    """Return only what a list shows of a record. It must never be stored."""
    turn = record.invocation
    invocation = dataclasses.replace(
        turn,
        user_text=shortened(turn.user_text),
        final_response=shortened(turn.final_response),
        error=shortened(turn.error),
        tool_calls=tuple(ToolCall(call.name) for call in turn.tool_calls[:100]),
        interim_responses=(),
        context=(),
        history=(),
        agents=(),
    )
    results = [dataclasses.replace(r, reason=shortened(r.reason), evidence=(), details=None) for r in record.results]
    return replace(record, invocation=invocation, results=tuple(results), reference=None, saves=None, ratings=())


def shortened(text: str | None, length: int = _BRIEF_CHARACTERS) -> str | None:
    return f"{text[: length - 1]}…" if text and len(text) > length else text
