"""Turns a filter into conditions on the table of invocations, and checks the fields that have no column."""

from __future__ import annotations

import re
from collections.abc import Iterator

import sqlalchemy as sa

from tracegrade.errors import InputError
from tracegrade.failures.marks import code_mark, marks_of
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import tool_mark
from tracegrade.store.record import Record
from tracegrade.store.schema import filed_at, reviews, service_key, session_key_in
from tracegrade.store.schema import invocations as table
from tracegrade.store.search_columns import attribute_mark, column_text, may_be_altered, user_key, wholeness_mark
from tracegrade.store.spellings import attribute_spellings, id_spellings
from tracegrade.store.survey import service_keys
from tracegrade.store.verdicts import MUTED, has_note, has_outcome
from tracegrade.text import UNKNOWN
from tracegrade_evals import Outcome

_MAX_SERVICES = 30_000
# As in gpt-4o-2024-08-06, claude-3-5-haiku-20241022, gemini-2.0-flash-001 and gpt-4-0613.
_MODEL_ENDINGS = ("", "-20__-__-__", "-20______", "-0__", "-0___", "-latest", "@%")
# A time in a link is rounded to the microsecond, and must still select the invocation that it was taken from.
_ROUNDING = 1e-6
ITS_REVIEW = sa.and_(reviews.c.trace_id == table.c.trace_id, reviews.c.span_id == table.c.span_id)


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


def needs_records(wanted: Filter) -> bool:
    return bool(wanted.text or wanted.partial is not None or wanted.min_seconds or wanted.min_cost)


def needs_index(wanted: Filter) -> bool:
    """Say whether the filter misses the invocations that `indexing` has yet to reach."""
    return any((wanted.user_id, wanted.release, wanted.model, wanted.attribute, wanted.code, wanted.failure))


def record_matches(record: Record, wanted: Filter) -> bool:
    """Check the fields of the filter that have no column."""
    turn = record.invocation
    if wanted.min_cost and (turn.usage.cost_usd or 0.0) < wanted.min_cost:
        return False
    seconds = (turn.ended_at - turn.started_at).total_seconds() if turn.started_at and turn.ended_at else 0.0
    return wanted.partial in (None, turn.partial) and (not wanted.min_seconds or seconds >= wanted.min_seconds)


def session_keys_for(database: Database, session_id: str, service: str | None) -> list[int]:
    """Return the keys that a conversation may have in that service, or in any."""
    services = service_keys_for(service) if service else service_keys(database, _MAX_SERVICES)
    return [session_key_in(key, each) for each in id_spellings(database, session_id) for key in services]


def service_keys_for(service: str) -> list[int]:
    return [service_key(each) for each in _stored_names(service)]


def label_matches(column: sa.ColumnElement[str], value: str) -> sa.ColumnElement[bool]:
    matches = column == column_text(value)
    return matches | column.is_(None) if value == UNKNOWN else matches


def marked_partial(database: Database, partial: bool) -> sa.ColumnElement[bool]:
    return database.contains(sa.func.coalesce(table.c.attributes, ""), f"|{wholeness_mark(partial)}")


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


def _mark_conditions(database: Database, wanted: Filter) -> Iterator[sa.ColumnElement[bool]]:
    """Yield the conditions on the columns that list several things."""
    for pair in wanted.attribute or ():
        # A key may hold an equals sign too.
        splits = [(pair[: sign.start()], pair[sign.end() :]) for sign in re.finditer("=", pair)][:3]
        marks = [attribute_mark(key, v) for key, typed in splits for v in attribute_spellings(database, key, typed)]
        yield sa.or_(*(database.contains(table.c.attributes, f"|{mark}") for mark in marks))
    if wanted.partial is not None:  # An older row has neither mark, and its record decides.
        yield ~marked_partial(database, not wanted.partial)
    if wanted.outcome is Outcome.FAIL or wanted.code or wanted.failure:
        yield table.c.failed == sa.true()
    if wanted.code:
        yield database.contains(table.c.failures, code_mark(wanted.evaluator, wanted.code))
    if wanted.failure:
        chosen, excluded = marks_of(wanted.failure)
        yield database.contains(table.c.failures, chosen)
        yield from (~database.contains(table.c.failures, each) for each in excluded)
    if wanted.evaluator or wanted.outcome:
        yield has_outcome(database, column_text(wanted.evaluator), wanted.outcome)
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
        return ~reviewed.where(ITS_REVIEW).exists()
    chosen = reviewed if how == "any" else reviewed.where(reviews.c.label == how)
    return sa.tuple_(table.c.trace_id, table.c.span_id).in_(chosen)
