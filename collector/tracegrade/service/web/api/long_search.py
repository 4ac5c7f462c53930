"""How long the API goes on with a search that must read records, and what it says of one that is unfinished."""

from __future__ import annotations

from tracegrade.store.conditions import needs_index, needs_records
from tracegrade.store.counting import count_allowed, progress
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.indexing import unindexed
from tracegrade.workflows.invocation_json import Json

_PATIENT_SECONDS = 20.0


def seconds_for(database: Database, wanted: Filter, cursor: str | None) -> float | None:
    """Give a search of up to 10,000 invocations the time to finish, as a client may ask only once."""
    if not needs_records(wanted):
        return None
    return _PATIENT_SECONDS if count_allowed(database, wanted, older_than=cursor).exact else None


def paging_json(database: Database, wanted: Filter, cursor: str | None, unfinished: bool) -> Json:
    return {
        "next_cursor": cursor,
        "progress": progress(database, wanted, cursor) if cursor and unfinished else None,
        "unindexed": unindexed(database) if needs_index(wanted) else 0,
    }
