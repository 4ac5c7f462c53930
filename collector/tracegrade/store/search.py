"""Lists stored invocations by filter, a page at a time."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from tracegrade.store.compression import unpack
from tracegrade.store.conditions import ITS_REVIEW, conditions, needs_index, needs_records, record_matches
from tracegrade.store.cursors import beyond, cursor_at, order_of
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.indexing import index_all
from tracegrade.store.invocations import moment_at
from tracegrade.store.record import Record, decode_unpacked
from tracegrade.store.record_rows import KEY_AND_RECORD, ROWS_PER_READ, brief_of, with_records
from tracegrade.store.schema import invocations as table
from tracegrade.store.schema import reviews
from tracegrade.store.spellings import is_maskable
from tracegrade.store.text_search import TextSearch

log = logging.getLogger(__name__)

_SEARCH_SECONDS = 0.2
# Of records before compression. A brief page keeps little of what it reads.
_PAGE_BYTES, _BRIEF_PAGE_BYTES = 12 << 20, 100 << 20


@dataclass(frozen=True)
class Page:
    """One page of search results, with the cursor of the next."""

    records: list[Record]
    next_cursor: str | None
    searched_to: datetime | None = None
    """Set when a search for text ran out of time before the page was full."""
    back_cursor: str | None = None
    """Continues in the opposite order, with what comes before this page."""


class Step(NamedTuple):
    """One row that `walk` has read."""

    row: Any
    """Its `trace_id`, `span_id`, `session_key` and `started_at`."""
    matches: bool
    record: Record | None
    size: int
    """The record's bytes before compression."""


def walk(
    database: Database,
    wanted: Filter,
    cursor: str | None,
    *also: sa.ColumnElement[bool],
    oldest_first: bool = False,
    at_once: int = ROWS_PER_READ,
    records: bool = True,
) -> Generator[Step, None, None]:
    """Yield, in order, each row that the columns allow. Without `records`, they are read only if the filter must."""
    text, order = TextSearch(wanted.text) if wanted.text else None, order_of(wanted)
    records = records or needs_records(wanted)
    review = sa.select(reviews.c.body).where(ITS_REVIEW).scalar_subquery() if text else sa.null()
    columns = *KEY_AND_RECORD[: 3 if records else 2], table.c.session_key, table.c.started_at, review.label("review")
    query = sa.select(*columns, order[0].label("ordered_by")).where(*conditions(database, wanted), *also)
    query = query.order_by(*(column if oldest_first else column.desc() for column in order)).limit(at_once)
    while True:
        with database.reading() as connection:
            rows = connection.execute(query.where(*beyond(cursor, wanted, oldest_first)) if cursor else query).all()
            if records:
                yield from (_examined(row, stored, wanted, text) for row, stored in with_records(connection, rows))
        if not records:
            yield from (Step(row, True, None, 0) for row in rows)
        if len(rows) < at_once:
            return
        cursor = cursor_at(rows[-1], wanted)


def _examined(row: Any, stored: bytes, wanted: Filter, text: TextSearch | None) -> Step:
    data = unpack(stored)
    text = None if text and text.in_review(row.review) else text
    if not text or text.may_be_in(data):
        record = decode_unpacked(data)
        if record_matches(record, wanted) and (not text or text.is_in(record)):
            return Step(row, True, record, len(data))
    return Step(row, False, None, len(data))


def search(
    database: Database,
    wanted: Filter,
    limit: int,
    cursor: str | None = None,
    *,
    oldest_first: bool = False,
    brief: bool = False,
    seconds: float | None = None,
) -> Page:
    """Return a page, which ends early at a budget of bytes or, if the filter `needs_records`, of seconds.

    With `brief`, it keeps only what a list shows of each record.
    """
    slow = needs_records(wanted)
    deadline = search_deadline(seconds) if slow else math.inf
    at_once = ROWS_PER_READ if slow else min(limit + 1, ROWS_PER_READ)
    records: list[Record] = []
    room, first, last = _BRIEF_PAGE_BYTES if brief else _PAGE_BYTES, None, None
    with closing(walk(database, wanted, cursor, oldest_first=oldest_first, at_once=at_once)) as steps:
        for step in steps:
            if last and (len(records) == limit or room < 0):
                return Page(records, cursor_at(last, wanted), back_cursor=first)
            if last and time.monotonic() > deadline:
                return Page(records, cursor_at(last, wanted), moment_at(last.started_at), first)
            if step.record:
                records.append(brief_of(step.record) if brief else step.record)
                room -= step.size
            first, last = first or cursor_at(step.row, wanted), step.row
    return Page(records, None, back_cursor=first)


def search_deadline(seconds: float | None) -> float:
    return time.monotonic() + (_SEARCH_SECONDS if seconds is None else seconds)


def scan(database: Database, wanted: Filter, *, oldest_first: bool = True) -> Iterator[Record]:
    """Yield every match, holding only one page in memory and no transaction open."""
    if needs_index(wanted):
        index_all(database)
    cursor, found = None, False
    while True:
        page = search(database, wanted, 200, cursor, oldest_first=oldest_first, seconds=math.inf)
        yield from page.records
        found |= bool(page.records)
        if not (cursor := page.next_cursor):
            break
    if not found and any(is_maskable(each) for each in (wanted.user_id, wanted.session_id) if each):
        log.warning("an id of this form may be stored masked, and is then found only with the service's masking key")
