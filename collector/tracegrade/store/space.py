"""How much room the store takes, and giving back what it no longer needs."""

from __future__ import annotations

import time

import sqlalchemy as sa

from tracegrade.store.database import Database
from tracegrade.store.inbox import CHUNK_OVERHEAD
from tracegrade.store.schema import chunks, invocations

_PAGES_AT_ONCE = 1000
_SPARE_PAGES = 1000
_SAMPLED_ROWS = 200
_PURGE_SECONDS = 10
# A row's other columns and its index entries.
INVOCATION_OVERHEAD = 600
_ROW_OVERHEAD = {invocations.c.record: INVOCATION_OVERHEAD, invocations.c.digest: 0, chunks.c.body: CHUNK_OVERHEAD}


def used_bytes(database: Database) -> int:
    with database.reading() as connection:
        if database.is_sqlite:
            pages, free, size = (_pragma(connection, name) for name in ("page_count", "freelist_count", "page_size"))
            return (pages - free) * size
        # PostgreSQL's files keep their size when rows go, so the live rows are estimated instead.
        return sum(_live_bytes(connection, column, overhead) for column, overhead in _ROW_OVERHEAD.items())


def release_space(database: Database, *, wholly: bool = False) -> bool:
    """Shrink a SQLite file by a step, and say whether there is more to do. PostgreSQL's autovacuum needs no help."""
    if not database.is_sqlite:
        return False
    with database.reading() as connection:
        free = _pragma(connection, "freelist_count")
        excess = free - (0 if wholly else _SPARE_PAGES)
        if excess <= 0:
            return False
        script = f"PRAGMA incremental_vacuum({min(excess, _PAGES_AT_ONCE)}); PRAGMA wal_checkpoint(PASSIVE);"
        database.run_sqlite_script(connection, script)
        # A file that was rebuilt from a SQL dump cannot shrink.
        return excess > _PAGES_AT_ONCE and _pragma(connection, "freelist_count") < free


def purge_deleted(database: Database) -> bool:
    """Remove what is left of deleted rows in a SQLite store's files, and say whether that could be finished."""
    while release_space(database, wholly=True):
        pass
    deadline = time.monotonic() + _PURGE_SECONDS
    while not clear_log(database):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True


def clear_log(database: Database) -> bool:
    """Move SQLite's write-ahead log into the file and empty it. Returns False if a reader still needs the old pages."""
    if not database.is_sqlite:
        return True
    with database.reading() as connection:
        # Writers wait while the log is truncated, so copy what can be copied first, and wait only briefly for readers.
        connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
        usual = _pragma(connection, "busy_timeout")
        _pragma(connection, "busy_timeout = 100")
        try:
            return not _pragma(connection, "wal_checkpoint(TRUNCATE)")
        finally:
            _pragma(connection, f"busy_timeout = {usual}")


def _pragma(connection: sa.Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())


def _live_bytes(connection: sa.Connection, column: sa.Column[bytes], overhead: int) -> int:
    rows = connection.execute(
        sa.text("SELECT pg_stat_get_live_tuples(CAST(:name AS regclass))"), {"name": column.table.name}
    ).scalar_one()
    # Trace ids are random, so the first few in key order are a fair sample.
    sample = sa.select(sa.func.coalesce(sa.func.pg_column_size(column), 0).label("size"))
    sample = sample.order_by(column.table.c.trace_id)
    mean = connection.execute(sa.select(sa.func.avg(sample.limit(_SAMPLED_ROWS).subquery().c.size))).scalar()
    return int(rows * (float(mean) + overhead)) if mean else 0
