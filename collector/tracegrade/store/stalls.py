"""Frees the locks of a replica that stopped in the middle of a transaction."""

from __future__ import annotations

import sqlalchemy as sa

from tracegrade.store.database import STALL_SECONDS, Database

# A client that stops halfway through a batch of statements, or through reading a reply, counts as active, so
# PostgreSQL's own timeout for idle transactions never ends it.
_END_STALLED = sa.text("""
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = session_user
  AND application_name = current_setting('application_name')
  AND backend_xid IS NOT NULL AND wait_event IN ('ClientRead', 'ClientWrite')
  AND state_change < clock_timestamp() - make_interval(secs => :seconds)""")


def end_stalled_transactions(database: Database, seconds: float = STALL_SECONDS) -> int:
    """Roll back those of ours that have written and then waited that long for their client. Returns how many."""
    if database.is_sqlite:
        return 0
    with database.reading() as connection:
        return sum(connection.execute(_END_STALLED, {"seconds": seconds}).scalars())
