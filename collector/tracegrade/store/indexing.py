"""Fills the search columns of invocations that were stored before version 0.2.0, the newest first."""

from __future__ import annotations

import logging
import math
import time

import msgspec
import sqlalchemy as sa

from tracegrade.store.compression import zstd
from tracegrade.store.database import Database, execute_many
from tracegrade.store.record import Record, decode
from tracegrade.store.record_rows import BY_KEY, KEY_AND_RECORD, ROWS_PER_READ, with_records
from tracegrade.store.schema import invocations as table
from tracegrade.store.search_columns import search_columns
from tracegrade_evals import Invocation

log = logging.getLogger(__name__)

_UNINDEXED = table.c.attributes.is_(None)
_NEWEST = sa.select(*KEY_AND_RECORD).where(_UNINDEXED).order_by(table.c.started_at.desc())
_FILL = table.update().where(BY_KEY, _UNINDEXED)
_BYTES_PER_STEP = 2 << 20


def unindexed(database: Database) -> int:
    with database.reading() as connection:
        return connection.execute(sa.select(sa.func.count()).where(_UNINDEXED)).scalar_one()


def index_some(database: Database) -> bool:
    """Fill one batch, and say whether there was any. A row that a worker saves meanwhile keeps the worker's values."""
    filled, size = [], 0
    with database.reading() as connection:
        rows = connection.execute(_NEWEST.limit(ROWS_PER_READ)).all()
        for row, stored in with_records(connection, rows):
            filled.append({"trace": row.trace_id, "span": row.span_id, **search_columns(_decoded(stored))})
            if (size := size + len(stored)) > _BYTES_PER_STEP:
                break
    if filled:
        # Never waiting for a row's lock means never deadlocking with a worker or another replica.
        free = sa.select(table.c.trace_id, table.c.span_id).where(table.c.trace_id.in_([r["trace"] for r in filled]))
        with database.writing() as connection:
            locked = set(map(tuple, connection.execute(free.with_for_update(skip_locked=True))))
            execute_many(connection, _FILL, [each for each in filled if (each["trace"], each["span"]) in locked])
    return bool(rows)


def index_for(database: Database, seconds: float) -> bool:
    """Fill batches for about that long, and say whether some may be left."""
    deadline = time.monotonic() + seconds
    while index_some(database):
        if time.monotonic() > deadline:
            return True
    return False


def index_all(database: Database) -> None:
    """Fill them all, for work that must miss no invocation."""
    if index_for(database, 1):
        log.warning("indexing %d invocations from an earlier version first; this is done once", unindexed(database))
        index_for(database, math.inf)


def _decoded(stored: bytes) -> Record:
    try:
        return decode(stored)
    except (msgspec.MsgspecError, zstd.ZstdError):
        return Record(invocation=Invocation())  # A damaged record must not hold up the rest.
