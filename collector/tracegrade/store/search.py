"""Lists stored invocations by filter, a page at a time, and counts them."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from tracegrade.errors import InputError
from tracegrade.failures.marks import code_mark, marks_of
from tracegrade.store.compression import unpack
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter as Filter
from tracegrade.store.invocations import moment_at, split_id, tool_mark
from tracegrade.store.record import Record, decode
from tracegrade.store.reviews import Review
from tracegrade.store.schema import filed_at, reviews, service_key, session_key
from tracegrade.store.schema import invocations as table
from tracegrade.store.search_columns import attribute_mark, column_text, user_key
from tracegrade.store.verdict_notes import MUTED, has_note
from tracegrade.text import UNKNOWN
from tracegrade_evals import Outcome
from tracegrade_evals.safety import flatten

_ROWS_PER_READ = 500
_SEARCH_SECONDS = 1.0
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
class Total:
    """A number of matches. It prints as `136`, or as `10,000+` if counting stopped early."""

    count: int
    exact: bool = True

    def __str__(self) -> str:
        return f"{self.count:,}{'' if self.exact else '+'}"


class _TextSearch:
    """Finds text, ignoring case, in a turn's messages, tool calls, results' reasons and review note.

    There is no index, as one would cost more to write than the records do.
    """

    def __init__(self, text: str) -> None:
        self._text = text.casefold()
        self._encoded = msgspec.json.encode(self._text.encode(errors="replace").decode())[1:-1]

    def match(self, stored: bytes, review: bytes | None) -> Record | None:
        if review and self._text in (msgspec.json.decode(review, type=Review).note or "").casefold():
            return decode(stored)
        # Most records are ruled out without being parsed.
        data = unpack(stored)
        if self._encoded not in (data.lower() if data.isascii() else data.decode().casefold().encode()):
            return None
        record = decode(stored)
        turn = record.invocation
        texts = [turn.user_text, turn.final_response, turn.error, *turn.interim_responses, *turn.context]
        texts += [flatten(value) for call in turn.tool_calls for value in (call.name, call.args, call.result)]
        texts += [result.reason for result in record.results]
        return record if any(text and self._text in text.casefold() for text in texts) else None


def search(
    database: Database, wanted: Filter, limit: int, cursor: str | None = None, *, oldest_first: bool = False
) -> Page:
    text = _TextSearch(wanted.text) if wanted.text else None
    at_once = _ROWS_PER_READ if needs_records(wanted) else limit + 1
    deadline = time.monotonic() + _SEARCH_SECONDS
    records: list[Record] = []
    first = None
    while True:
        rows = _rows(database, wanted, at_once, cursor, oldest_first)
        for stored, review, *times, trace_id, span_id in rows:
            if len(records) == limit:
                return Page(records, cursor, back_cursor=first)
            record = text.match(stored, review) if text else decode(stored)
            if record and _record_matches(record, wanted):
                records.append(record)
            cursor = "_".join([*map(str, times), (trace_id + span_id).hex()])
            first = first or cursor
        if len(rows) < at_once:
            return Page(records, None, back_cursor=first)
        if time.monotonic() > deadline:
            return Page(records, cursor, moment_at(rows[-1].started_at), first)


def count(database: Database, wanted: Filter, *, newer_than: str | None = None) -> Total | None:
    """Count the matches, or those that the list shows before a cursor, up to a limit.

    Returns None for a filter that only the records can answer, as counting would decode them all.
    """
    if needs_records(wanted):
        return None
    matches = sa.select(sa.literal(1)).select_from(table).where(*conditions(database, wanted))
    if newer_than:
        matches = matches.where(*_beyond(newer_than, wanted, oldest_first=True))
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
    return bool(wanted.text or wanted.partial is not None or wanted.min_seconds)


def _record_matches(record: Record, wanted: Filter) -> bool:
    """Check the fields of the filter that have no column."""
    turn = record.invocation
    seconds = (turn.ended_at - turn.started_at).total_seconds() if turn.started_at and turn.ended_at else 0.0
    return wanted.partial in (None, turn.partial) and (not wanted.min_seconds or seconds >= wanted.min_seconds)


def _by_period(wanted: Filter) -> bool:
    """Say whether to read in the order of the period's own index, so that no page has to sort all of it."""
    return bool(wanted.since or wanted.until) and not (wanted.session_id or wanted.trace_id)


def _order(wanted: Filter) -> list[sa.ColumnElement[Any]]:
    return [*([filed_at] if _by_period(wanted) else []), table.c.started_at, table.c.trace_id, table.c.span_id]


def _beyond(cursor: str, wanted: Filter, oldest_first: bool) -> tuple[sa.ColumnElement[bool], ...]:
    order, after = _order(wanted), _read_cursor(cursor, _by_period(wanted))
    # The plain comparison lets both databases start from the index.
    if oldest_first:
        return order[0] >= after[0], sa.tuple_(*order) > after
    return order[0] <= after[0], sa.tuple_(*order) < after


def _rows(database: Database, wanted: Filter, limit: int, cursor: str | None, oldest_first: bool) -> Sequence[Any]:
    order = _order(wanted)
    review = sa.select(reviews.c.body).where(_ITS_REVIEW).scalar_subquery() if wanted.text else sa.null()
    query = sa.select(table.c.record, review, *order).where(*conditions(database, wanted)).limit(limit)
    query = query.order_by(*(column if oldest_first else column.desc() for column in order))
    if cursor:
        query = query.where(*_beyond(cursor, wanted, oldest_first))
    with database.reading() as connection:
        return connection.execute(query).all()


def scan(database: Database, wanted: Filter, *, oldest_first: bool = True) -> Iterator[Record]:
    """Yield every match, holding only one page in memory and no transaction open."""
    cursor = None
    while True:
        page = search(database, wanted, 200, cursor, oldest_first=oldest_first)
        yield from page.records
        if not (cursor := page.next_cursor):
            return


def service_keys_for(service: str) -> list[int]:
    return [service_key(each) for each in _stored_names(service)]


def label_matches(column: sa.ColumnElement[str], value: str) -> sa.ColumnElement[bool]:
    matches = column == column_text(value)
    return matches | column.is_(None) if value == UNKNOWN else matches


def _stored_names(service: str) -> list[str | None]:
    return [service, None] if service == UNKNOWN else [service]


def conditions(database: Database, wanted: Filter) -> Iterator[sa.ColumnElement[bool]]:
    """Yield the filter's conditions on the table of invocations. They leave out what `needs_records`."""
    if wanted.service:
        yield table.c.service_key.in_(service_keys_for(wanted.service))
    if wanted.session_id:
        if not wanted.service:
            raise InputError("session_id needs a service too")
        yield table.c.session_key.in_(
            [session_key(service, wanted.session_id) for service in _stored_names(wanted.service)]
        )
    for name in ("environment", "agent", "version", "release", "model"):
        if value := getattr(wanted, name):
            yield label_matches(table.c[name], value)
    if wanted.trace_id:
        yield table.c.trace_id == bytes.fromhex(wanted.trace_id)
    if wanted.user_id:
        yield table.c.user_key == user_key(wanted.user_id)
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
        yield database.contains(table.c.attributes, f"|{attribute_mark(*pair.split('=', 1))}")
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
