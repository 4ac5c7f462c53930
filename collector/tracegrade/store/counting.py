"""Counts the invocations that match a filter, and lists their recent versions."""

from __future__ import annotations

from dataclasses import dataclass

import sqlalchemy as sa

from tracegrade.store.conditions import conditions, marked_partial, needs_records
from tracegrade.store.cursors import beyond, order_of, read_cursor
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.schema import invocations as table

_MAX_COUNTED = 10_000


@dataclass(frozen=True)
class Progress:
    """How many invocations a search has read, of those that the filter's other fields allow."""

    searched: int
    total: int


@dataclass(frozen=True)
class Total:
    """A number of matches. It prints as `136`, or as `10,000+` if counting stopped early."""

    count: int
    exact: bool = True

    def __add__(self, other: Total) -> Total:
        both = self.count + other.count
        return Total(min(both, _MAX_COUNTED), self.exact and other.exact and both <= _MAX_COUNTED)

    def __str__(self) -> str:
        return f"{self.count:,}{'' if self.exact else '+'}"


def progress(database: Database, wanted: Filter, cursor: str, *, oldest_first: bool = False) -> Progress:
    """Say how far a search that stopped at the cursor has come."""
    column, at = order_of(wanted)[0], read_cursor(cursor, wanted)[0]
    rows = sa.select(sa.func.count()).select_from(table).where(*conditions(database, wanted))
    with database.reading() as connection:
        sides = (column <= at, column > at) if oldest_first else (column >= at, column < at)
        searched, left = (connection.execute(rows.where(side)).scalar_one() for side in sides)
    return Progress(searched, searched + max(left, 1))


def count(
    database: Database, wanted: Filter, *, newer_than: str | None = None, older_than: str | None = None
) -> Total | None:
    """Count the matches, or those that the list shows before or after a cursor, up to a limit.

    Returns None for a filter that only the records can answer, as counting would decode them all.
    """
    if needs_records(wanted.model_copy(update={"partial": None})):
        return None
    total = count_allowed(database, wanted, newer_than, older_than)
    if wanted.partial is None:
        return total
    marked = count_allowed(database, wanted, newer_than, older_than, marked_partial(database, wanted.partial))
    return total if marked == total else None


def count_allowed(
    database: Database,
    wanted: Filter,
    newer_than: str | None = None,
    older_than: str | None = None,
    *also: sa.ColumnElement[bool],
) -> Total:
    """Count the invocations that the columns allow, up to a limit."""
    matches = sa.select(sa.literal(1)).select_from(table).where(*conditions(database, wanted), *also)
    if newer_than:
        matches = matches.where(*beyond(newer_than, wanted, oldest_first=True))
    if older_than:
        matches = matches.where(*beyond(older_than, wanted, oldest_first=False))
    with database.reading() as connection:
        query = sa.select(sa.func.count()).select_from(matches.limit(_MAX_COUNTED + 1).subquery())
        found = connection.execute(query).scalar_one()
    return Total(min(found, _MAX_COUNTED), found <= _MAX_COUNTED)


def recent_versions(database: Database, service: str | None = None) -> list[str]:
    """Return the versions of the latest invocations, the most recently seen first."""
    rows = sa.select(table.c.version, table.c.started_at).where(*conditions(database, Filter(service=service)))
    latest = rows.order_by(table.c.started_at.desc()).limit(_MAX_COUNTED).subquery()
    query = sa.select(latest.c.version).where(latest.c.version != "").group_by(latest.c.version)
    with database.reading() as connection:
        return list(connection.scalars(query.order_by(sa.func.max(latest.c.started_at).desc()).limit(100)))
