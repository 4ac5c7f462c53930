"""Keeps a second service off a SQLite file."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tracegrade.errors import InputError


@contextmanager
def sole_service(store: Path) -> Iterator[None]:
    """Hold a lock beside the store, which the system drops if the process dies. Other commands ignore it."""
    # An empty database of its own gives a file lock that works on every platform.
    with closing(sqlite3.connect(f"{store}.lock", timeout=0, isolation_level=None)) as lock:
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise InputError(
                f"another tracegrade service is using {store}; stop it, or use PostgreSQL to run replicas"
            ) from None
        yield
