"""Protects a store from other services: a second one on a SQLite file, or a stalled replica on PostgreSQL."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import sqlalchemy as sa

from tracegrade.errors import InputError
from tracegrade.store.database import STALL_SECONDS, Database
from tracegrade.store.file_modes import PRIVATE

# A client that stops halfway through a batch of statements, or through reading a reply, counts as active, so
# PostgreSQL's own timeout for idle transactions never ends it.
_END_STALLED = sa.text("""
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = session_user
  AND application_name = current_setting('application_name')
  AND backend_xid IS NOT NULL AND wait_event IN ('ClientRead', 'ClientWrite')
  AND state_change < clock_timestamp() - make_interval(secs => :seconds)""")


@contextmanager
def service_lock(store: Path) -> Iterator[None]:
    """Hold a lock beside a SQLite file, which the system drops if the process dies. Other commands ignore it."""
    try:
        lock = filelock.FileLock(f"{store.resolve()}.lock", mode=PRIVATE).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"another tracegrade service is using {store}; stop it, or use PostgreSQL to run replicas"
        ) from None
    except OSError as error:
        raise InputError(f"cannot lock the store {store}: {error}") from error
    with lock:
        yield


def end_stalled_transactions(database: Database, seconds: float = STALL_SECONDS) -> int:
    """Roll back tracegrade's transactions that wrote, then waited `seconds` for their client. Returns how many."""
    if database.is_sqlite:
        return 0
    with database.reading() as connection:
        return sum(connection.execute(_END_STALLED, {"seconds": seconds}).scalars())
