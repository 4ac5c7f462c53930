"""Reads the records of many rows with little memory, though one record can take megabytes."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, TypeVar

import sqlalchemy as sa
from msgspec.structs import replace

from tracegrade.store.compression import HEADER_BYTES, unpacked_size
from tracegrade.store.database import Database
from tracegrade.store.record import Record, decode, split_id
from tracegrade.store.schema import invocations as table
from tracegrade_evals import ToolCall, Turn
from tracegrade_evals.abridging import short_evidence

TurnT = TypeVar("TurnT", bound=Turn)

ROWS_PER_READ = 250
_SMALL_BYTES = 16 << 10
BATCH_BYTES = 8 << 20
"""Of records that are held whole at one time, before compression. A batch has at least one."""
_LIGHT_BYTES = 32 << 10
_MAX_SAMPLED_BYTES = 128 << 20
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


def stored_with_ids(database: Database, ids: Iterable[str]) -> Iterator[bytes]:
    """Yield the records that exist, in that order, with no connection held in between."""
    keys = list(map(split_id, ids))
    for start in range(0, len(keys), ROWS_PER_READ):
        some = keys[start : start + ROWS_PER_READ]
        with database.reading() as connection:
            found = connection.execute(sa.select(*KEY_AND_RECORD).where(*among_keys(some)))
            small = {(row.trace_id, row.span_id): row.record for row in found}
        for key in filter(small.__contains__, some):
            if not (stored := small[key]):
                with database.reading() as connection:
                    stored = connection.scalar(_RECORD, {"trace": key[0], "span": key[1]})
            if stored:
                yield stored


def up_to(limit: int, stored: Iterable[bytes]) -> Iterator[bytes]:
    """Yield records until they have reached that many bytes, before compression."""
    for each in stored:
        yield each
        if (limit := limit - unpacked_size(each)) <= 0:
            return


def light(stored: bytes) -> Record:
    """Decode a record, but keep only the start of a large one's results and context. It must never be stored."""
    record = decode(stored)
    if unpacked_size(stored) > _LIGHT_BYTES:
        history = tuple(map(_light_turn, record.invocation.history))
        record.invocation = dataclasses.replace(_light_turn(record.invocation), history=history)
    return record


def _light_turn(turn: TurnT) -> TurnT:
    calls, context = short_evidence(turn)
    return dataclasses.replace(turn, tool_calls=calls, context=context)


def sampled(stored: Iterable[bytes]) -> Iterator[bytes]:
    """Yield only the first of very large records, since each must be decoded."""
    return up_to(_MAX_SAMPLED_BYTES, stored)


def light_sample(stored: Iterable[bytes]) -> list[Record]:
    return list(map(light, sampled(stored)))


def first_batch(database: Database, trace_ids: Sequence[bytes]) -> set[bytes]:
    """Return the first of a page's worth of traces, as many as have a batch of records between them."""
    query = sa.select(table.c.trace_id, sa.func.substr(table.c.record, 1, HEADER_BYTES, type_=sa.LargeBinary))
    sizes = dict.fromkeys(trace_ids, 0)
    with database.reading() as connection:
        for trace_id, header in connection.execute(query.where(table.c.trace_id.in_(sizes))):
            sizes[trace_id] += unpacked_size(header)
    before = accumulate(sizes.values(), initial=0)
    return {trace_id for trace_id, total in zip(sizes, before, strict=False) if total < BATCH_BYTES}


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
