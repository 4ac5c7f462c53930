"""Lists stored invocations by filter, a page at a time, and counts them."""

from __future__ import annotations

import logging
import math
import re
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from tracegrade.errors import InputError
from tracegrade.failures.marks import code_mark, marks_of
from tracegrade.store.compression import unpack
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter as Filter
from tracegrade.store.indexing import index_all
from tracegrade.store.invocations import moment_at, split_id, tool_mark
from tracegrade.store.record import Record, decode_unpacked
from tracegrade.store.record_rows import KEY_AND_RECORD, ROWS_PER_READ, brief_of, with_records
from tracegrade.store.schema import filed_at, reviews, service_key, session_key_in
from tracegrade.store.schema import invocations as table
from tracegrade.store.search_columns import attribute_mark, column_text, may_be_altered, user_key, wholeness_mark
from tracegrade.store.spellings import attribute_spellings, id_spellings, is_maskable
from tracegrade.store.survey import service_keys
from tracegrade.store.text_search import TextSearch
from tracegrade.store.verdict_notes import MUTED, has_note
from tracegrade.text import UNKNOWN
from tracegrade_evals import Outcome

log = logging.getLogger(__name__)

_SEARCH_SECONDS = 0.2
# Of records before compression. A brief page keeps little of what it reads.
_PAGE_BYTES, _BRIEF_PAGE_BYTES = 12 << 20, 100 << 20
_MAX_SERVICES = 30_000
# As in gpt-4o-2024-08-06, claude-3-5-haiku-20241022, gemini-2.0-flash-001 and gpt-4-0613.
_MODEL_ENDINGS = ("", "-20__-__-__", "-20______", "-0__", "-0___", "-latest", "@%")
# A time in a link is rounded to the microsecond, and must still select the invocation that it was taken from.
_ROUNDING = 1e-6
_MAX_COUNTED = 10_000
_ITS_REVIEW = sa.and_(reviews.c.trace_id == table.c.trace_id, reviews.c.span_id == table.c.span_id)


@dataclass(frozen=True)
class Page:
    """One page of search results, with the cursor of the next."""

    records: list[Record]
    next_cursor: str | None
    searched_to: datetime | None = None
    """Set when a search for text ran out of time before the page was full."""
    back_cursor: str | None = None
    """Continues in the opposite order, with what comes before this page."""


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
    text, order = TextSearch(wanted.text) if wanted.text else None, _order(wanted)
    records = records or needs_records(wanted)
    review = sa.select(reviews.c.body).where(_ITS_REVIEW).scalar_subquery() if text else sa.null()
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
        if _record_matches(record, wanted) and (not text or text.is_in(record)):
            return Step(row, True, record, len(data))
    return Step(row, False, None, len(data))


def cursor_at(row: Any, wanted: Filter) -> str:
    return f"{f'{row.ordered_by}_' if _by_period(wanted) else ''}{row.started_at}_{(row.trace_id + row.span_id).hex()}"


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


def progress(database: Database, wanted: Filter, cursor: str, *, oldest_first: bool = False) -> Progress:
    """Say how far a search that stopped at the cursor has come."""
    column, at = _order(wanted)[0], _read_cursor(cursor, _by_period(wanted))[0]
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
    marked = count_allowed(database, wanted, newer_than, older_than, _marked_partial(database, wanted.partial))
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


def needs_records(wanted: Filter) -> bool:
    return bool(wanted.text or wanted.partial is not None or wanted.min_seconds or wanted.min_cost)


def _record_matches(record: Record, wanted: Filter) -> bool:
    """Check the fields of the filter that have no column."""
    turn = record.invocation
    if wanted.min_cost and (turn.usage.cost_usd or 0.0) < wanted.min_cost:
        return False
    seconds = (turn.ended_at - turn.started_at).total_seconds() if turn.started_at and turn.ended_at else 0.0
    return wanted.partial in (None, turn.partial) and (not wanted.min_seconds or seconds >= wanted.min_seconds)


def _by_period(wanted: Filter) -> bool:
    """Say whether to read in the order of the period's own index, so that no page has to sort all of it."""
    return bool(wanted.since or wanted.until) and not (wanted.session_id or wanted.trace_id)


def _order(wanted: Filter) -> list[sa.ColumnElement[Any]]:
    return [*([filed_at] if _by_period(wanted) else []), table.c.started_at, table.c.trace_id, table.c.span_id]


def beyond(cursor: str, wanted: Filter, oldest_first: bool) -> tuple[sa.ColumnElement[bool], ...]:
    order, after = _order(wanted), _read_cursor(cursor, _by_period(wanted))
    # The plain comparison lets both databases start from the index.
    if oldest_first:
        return order[0] >= after[0], sa.tuple_(*order) > after
    return order[0] <= after[0], sa.tuple_(*order) < after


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


def needs_index(wanted: Filter) -> bool:
    """Say whether the filter misses the invocations that `indexing` has yet to reach."""
    return any((wanted.user_id, wanted.release, wanted.model, wanted.attribute, wanted.code, wanted.failure))


def session_keys_for(database: Database, session_id: str, service: str | None) -> list[int]:
    """Return the keys that a conversation may have in that service, or in any."""
    services = service_keys_for(service) if service else service_keys(database, _MAX_SERVICES)
    return [session_key_in(key, each) for each in id_spellings(database, session_id) for key in services]


def service_keys_for(service: str) -> list[int]:
    return [service_key(each) for each in _stored_names(service)]


def label_matches(column: sa.ColumnElement[str], value: str) -> sa.ColumnElement[bool]:
    matches = column == column_text(value)
    return matches | column.is_(None) if value == UNKNOWN else matches


def _model_matches(database: Database, name: str) -> sa.ColumnElement[bool]:
    """Match a model in any case, and with the provider before it or the date after it that a response may add.

    A name in double quotes matches only itself.
    """
    if len(name) > 2 and name[0] == name[-1] == '"':
        return label_matches(table.c.model, name[1:-1])
    model, plain = table.c.model, re.sub(r"[\\%_]", r"\\\g<0>", column_text(name) or "")
    matches = model.like if database.is_sqlite else model.ilike  # SQLite's LIKE ignores case.

    def like(*patterns: str) -> sa.ColumnElement[bool]:
        return sa.or_(*(matches(each, escape="\\") for each in patterns))

    forms = [f"{start}{plain}{end}" for start in ("", "%/") for end in _MODEL_ENDINGS]
    # Trying a dozen patterns on every row would be slow, so they are tried on few.
    likely = like(f"%{plain}%") & like(f"%{plain}", "%-20%", "%-0%", "%-latest", "%@%")
    return label_matches(model, name) | (likely & like(*forms))


def _stored_names(service: str) -> list[str | None]:
    return [service, None] if service == UNKNOWN else [service]


def conditions(database: Database, wanted: Filter) -> Iterator[sa.ColumnElement[bool]]:
    """Yield the filter's conditions on the table of invocations. They leave out what `needs_records`."""
    if wanted.service and may_be_altered(wanted.service):  # Links spell it as the column does, and not as it was sent.
        yield label_matches(table.c.service, wanted.service)
    elif wanted.service:
        yield table.c.service_key.in_(service_keys_for(wanted.service))
    if wanted.session_id:
        keys = session_keys_for(database, wanted.session_id, wanted.service)
        # Written into the statement, as there can be more than it may have parameters.
        yield table.c.session_key.in_(sa.bindparam(None, keys, sa.BigInteger, expanding=True, literal_execute=True))
    if wanted.model:
        yield _model_matches(database, wanted.model)
    for name in ("environment", "agent", "version", "release"):
        if value := getattr(wanted, name):
            yield label_matches(table.c[name], value)
    if wanted.trace_id:
        yield table.c.trace_id == bytes.fromhex(wanted.trace_id)
    if wanted.user_id:
        yield table.c.user_key.in_([user_key(each) for each in id_spellings(database, wanted.user_id)])
    if wanted.kind:
        if not (wanted.service and wanted.environment and wanted.agent):
            raise InputError("kind needs a service, an environment and an agent too, as each agent has its own kinds")
        yield table.c.topic.in_([int(each) for each in wanted.kind.split(",")])
    if wanted.since:
        yield filed_at >= wanted.since.timestamp() - _ROUNDING
    if wanted.until:
        yield filed_at < wanted.until.timestamp() - _ROUNDING
    yield from _mark_conditions(database, wanted)
    yield from _feedback_conditions(database, wanted)


def _mark_conditions(database: Database, wanted: Filter) -> Iterator[sa.ColumnElement[bool]]:
    """Yield the conditions on the columns that list several things."""
    for pair in wanted.attribute or ():
        # A key may hold an equals sign too.
        splits = [(pair[: sign.start()], pair[sign.end() :]) for sign in re.finditer("=", pair)][:3]
        marks = [attribute_mark(key, v) for key, typed in splits for v in attribute_spellings(database, key, typed)]
        yield sa.or_(*(database.contains(table.c.attributes, f"|{mark}") for mark in marks))
    if wanted.partial is not None:  # An older row has neither mark, and its record decides.
        yield ~_marked_partial(database, not wanted.partial)
    if wanted.outcome is Outcome.FAIL or wanted.code or wanted.failure:
        yield table.c.failed == sa.true()
    if wanted.code:
        yield database.contains(table.c.failures, code_mark(wanted.evaluator, wanted.code))
    if wanted.failure:
        chosen, excluded = marks_of(wanted.failure)
        yield database.contains(table.c.failures, chosen)
        yield from (~database.contains(table.c.failures, each) for each in excluded)
    if wanted.evaluator or wanted.outcome:
        evaluator = f"|{column_text(wanted.evaluator)}" if wanted.evaluator else ""
        yield database.contains(table.c.verdicts, f"{evaluator}={f'{wanted.outcome}|' if wanted.outcome else ''}")
    if wanted.tool:
        yield database.contains(table.c.tools, f"|{tool_mark(wanted.tool)}|")


def _marked_partial(database: Database, partial: bool) -> sa.ColumnElement[bool]:
    return database.contains(sa.func.coalesce(table.c.attributes, ""), f"|{wholeness_mark(partial)}")


def _feedback_conditions(database: Database, wanted: Filter) -> Iterator[sa.ColumnElement[bool]]:
    if wanted.muted:
        yield has_note(database, MUTED if wanted.muted == "any" else f"{MUTED}{wanted.muted}~")
    if wanted.marked:
        ends = [f"{each}~{column_text(wanted.evaluator)}|" for each in ("pass", "fail")] if wanted.evaluator else [""]
        yield sa.or_(*(has_note(database, f"{wanted.marked}-{end}") for end in ends))
    if wanted.review:
        yield _reviewed(wanted.review)


def _reviewed(how: str) -> sa.ColumnElement[bool]:
    reviewed = sa.select(reviews.c.trace_id, reviews.c.span_id)
    if how == "none":
        return ~reviewed.where(_ITS_REVIEW).exists()
    chosen = reviewed if how == "any" else reviewed.where(reviews.c.label == how)
    return sa.tuple_(table.c.trace_id, table.c.span_id).in_(chosen)


def _read_cursor(cursor: str, by_period: bool) -> tuple[Any, ...]:
    try:
        *filed, started_at, invocation_id = cursor.split("_")
        if len(filed) == by_period and all(math.isfinite(float(at)) for at in filed) and abs(int(started_at)) < 2**63:
            return (*map(float, filed), int(started_at), *split_id(invocation_id))
    except ValueError:
        pass
    raise InputError("cursor must be the next_cursor of an earlier reply")
