"""Review queues. Each is stored, so that it keeps its order and length while its filter's matches change."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Set
from contextlib import closing
from itertools import islice

import msgspec
import sqlalchemy as sa

from tracegrade.durations import WEEK
from tracegrade.store.conditions import needs_index
from tracegrade.store.cursors import cursor_at
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.indexing import index_all
from tracegrade.store.schema import review_queues as table
from tracegrade.store.search import walk

MAX_LENGTH = 1000
_KEPT, _KEPT_SECONDS = 1000, WEEK


class ReviewQueue(msgspec.Struct, frozen=True):
    """The invocations that a filter matched at one moment, newest first."""

    ids: tuple[str, ...]
    query: dict[str, str | list[str]]
    """The filter, as it was typed."""
    back: str
    """The address of the page that it was opened from."""
    next_cursor: str | None = None
    """Set if older invocations may match too."""

    @property
    def values(self) -> list[str]:
        """The values that its filter looks for."""
        typed = [each for value in self.query.values() for each in ([value] if isinstance(value, str) else value)]
        return [*typed, *(each.partition("=")[2] for each in typed)]


def matching_ids(database: Database, wanted: Filter, cursor: str | None) -> tuple[tuple[str, ...], str | None]:
    """Return the matches that fit in a queue, however long the search takes, and the cursor of the rest."""
    if needs_index(wanted):
        index_all(database)
    with closing(walk(database, wanted, cursor, records=False)) as steps:
        rows = list(islice((step.row for step in steps if step.matches), MAX_LENGTH + 1))
    ids = tuple((row.trace_id + row.span_id).hex() for row in rows[:MAX_LENGTH])
    return ids, cursor_at(rows[MAX_LENGTH - 1], wanted) if len(rows) > MAX_LENGTH else None


class ReviewQueues:
    """Reads and writes review queues by key."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, queue: ReviewQueue) -> str:
        """Store a queue, delete the oldest, and return its key. Equal queues share one."""
        body, now = msgspec.json.encode(queue), time.time()
        key = hashlib.blake2b(body, digest_size=8).hexdigest()
        newest = sa.select(table.c.key).order_by(table.c.opened_at.desc()).limit(_KEPT)
        # Skipping locked rows keeps two visitors from waiting for each other.
        old = sa.select(table.c.key).where(table.c.key.not_in(newest)).with_for_update(skip_locked=True)
        with self._database.writing() as connection:
            connection.execute(self._database.upsert(table), {"key": key, "opened_at": now, "body": body})
            connection.execute(table.delete().where(table.c.key.in_(old)))
        return key

    def erase(self, invocation_ids: Set[str | None], names: Set[str]) -> None:
        """Delete the queues that hold one of the invocations, or whose filter names a trace, session or user."""
        with self._database.writing() as connection:
            for key in connection.scalars(sa.select(table.c.key).order_by(table.c.key)).all():
                body = connection.scalar(sa.select(table.c.body).where(table.c.key == key))
                queue = msgspec.json.decode(body, type=ReviewQueue) if body else None
                if queue and not (invocation_ids.isdisjoint(queue.ids) and names.isdisjoint(queue.values)):
                    connection.execute(table.delete().where(table.c.key == key))

    def expire(self, now: float) -> None:
        with self._database.writing() as connection:
            connection.execute(table.delete().where(table.c.opened_at <= now - _KEPT_SECONDS))

    def get(self, key: str) -> ReviewQueue | None:
        with self._database.reading() as connection:
            body = connection.scalar(sa.select(table.c.body).where(table.c.key == key))
        return None if body is None else msgspec.json.decode(body, type=ReviewQueue)
