"""Lists conversations, and sums each one up from its turns' columns."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

import msgspec
import sqlalchemy as sa

from tracegrade.store.compression import unpack
from tracegrade.store.conditions import needs_records
from tracegrade.store.cursors import beyond, cursor_at
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import moment_at
from tracegrade.store.record_rows import ROWS_PER_READ, shortened, stored_with_ids
from tracegrade.store.schema import invocations as table
from tracegrade.store.schema import score_names
from tracegrade.store.search import search_deadline, walk
from tracegrade.store.user_ids import user_in
from tracegrade.store.verdicts import outcomes_in
from tracegrade_evals import Invocation, Outcome

_OPENING_CHARACTERS = 240
_MAX_LEFT_OUT = 2000


@dataclass(frozen=True)
class Conversation:
    """All the stored turns of one session in one service."""

    session_id: str
    service: str | None
    environment: str | None
    agent: str | None
    user_id: str | None
    start: datetime
    end: datetime
    turns: int
    failed_turns: int
    last_turn_failed: bool
    outcome: Outcome
    """`fail` if a turn failed, else the first of `pass`, `error` and `skipped` that a result has."""
    failed_evaluators: dict[str, int]
    """On how many turns each failed, the commonest first."""
    feedback: dict[str, dict[str, int]]
    """For each score from outside, how many turns `passed` and `failed`."""
    opening: str | None


@dataclass(frozen=True)
class Found:
    """The session keys of one page."""

    keys: list[int]
    next_cursor: str | None
    unfinished: bool = False
    """The search ran out of time before the page was full."""


class _Outline(msgspec.Struct):
    """The fields of an invocation that have no column."""

    id: str
    session_id: str
    service: str | None = None
    user_id: str | None = None
    user_text: str | None = None
    ended_at: datetime | None = None
    attributes: dict[str, Any] = {}


class _RecordOutline(msgspec.Struct):
    invocation: _Outline


_OUTLINE_DECODER = msgspec.json.Decoder(_RecordOutline)


def find_conversations(
    database: Database, wanted: Filter, limit: int, cursor: str | None, seconds: float | None = None
) -> Found:
    """Find the conversations with a matching turn. Each is listed at its latest such turn, so on one page only."""
    deadline, start = search_deadline(seconds), cursor
    keys: list[int] = []
    seen: set[int] = set()
    while True:
        # Leaving out those already seen passes quickly over a very long conversation.
        others = table.c.session_key.is_not(None), table.c.session_key.not_in(list(islice(seen, _MAX_LEFT_OUT)))
        read: list[tuple[Any, bool]] = []
        with closing(walk(database, wanted, cursor, *others, records=False)) as steps:
            for step in islice(steps, ROWS_PER_READ):
                read.append((step.row, step.matches))
                if late := needs_records(wanted) and time.monotonic() > deadline:
                    break
        new = {row.session_key for row, matches in read if matches} - seen
        seen |= _listed_before(database, wanted, start, new) if start and new else set()
        for row, matches in read:
            if matches and row.session_key not in seen:
                if len(keys) == limit:
                    return Found(keys, cursor)
                keys.append(row.session_key)
                seen.add(row.session_key)
            cursor = cursor_at(row, wanted)
        if not read or (len(read) < ROWS_PER_READ and not late):
            return Found(keys, None)
        if time.monotonic() > deadline:
            return Found(keys, cursor, unfinished=len(keys) < limit)


def _listed_before(database: Database, wanted: Filter, cursor: str, keys: set[int]) -> set[int]:
    """Return those of the conversations that have a matching turn at the cursor or before it."""
    listed: set[int] = set()
    earlier = ~beyond(cursor, wanted, oldest_first=False)[1]
    while left := keys - listed:
        with closing(walk(database, wanted, None, table.c.session_key.in_(left), earlier, records=False)) as steps:
            found = [step.row.session_key for step in islice((s for s in steps if s.matches), ROWS_PER_READ)]
        listed.update(found)
        if len(found) < ROWS_PER_READ:
            break
    return listed


def conversations(database: Database, keys: Sequence[int], declared_scores: Collection[str]) -> list[Conversation]:
    """Sum up the conversations with these session keys, in that order. Only their first and last records are read."""
    column = table.c
    among = sa.bindparam(None, list(keys), sa.BigInteger, expanding=True, literal_execute=True)
    alike = column.session_key, column.verdicts, column.failed
    sums = sa.select(*alike, sa.func.count().label("turns")).where(column.session_key.in_(among)).group_by(*alike)
    ends = sa.select(column.session_key, sa.func.min(column.started_at), sa.func.max(column.started_at))
    place = column.session_key, column.started_at
    turns = sa.select(*place, column.trace_id, column.span_id, column.failed, column.environment, column.agent)
    groups, outer = defaultdict(list), defaultdict(list)
    with database.reading() as connection:
        outside = {*declared_scores, *connection.scalars(sa.select(score_names.c.name))}
        for group in connection.execute(sums):
            groups[group.session_key].append(group)
        periods = connection.execute(ends.where(column.session_key.in_(among)).group_by(column.session_key))
        places = {(key, at) for key, *times in periods for at in times}
        for row in connection.execute(turns.where(column.session_key.in_(among), sa.tuple_(*place).in_(places))):
            outer[row.session_key].append(row)
    pairs = {key: (min(rows, key=_in_time), max(rows, key=_in_time)) for key, rows in outer.items()}
    ids_of = {key: [(row.trace_id + row.span_id).hex() for row in pair] for key, pair in pairs.items()}
    wanted = {each for ids in ids_of.values() for each in ids}
    outlines = {each.id: each for each in map(_outline, stored_with_ids(database, wanted))}
    found = []
    for key in keys:
        ids = ids_of.get(key, [])
        if groups[key] and ids and all(each in outlines for each in ids):  # Retention may just have deleted some.
            found.append(_summed_up(groups[key], pairs[key], outlines[ids[0]], outlines[ids[1]], outside))
    return found


def _in_time(row: Any) -> tuple[int, bytes, bytes]:
    return row.started_at, row.trace_id, row.span_id


def _outline(stored: bytes) -> _Outline:
    outline = _OUTLINE_DECODER.decode(unpack(stored)).invocation
    outline.user_text = shortened(outline.user_text, _OPENING_CHARACTERS)
    outline.user_id = user_in(Invocation(user_id=outline.user_id, attributes=outline.attributes))
    return outline


def _summed_up(
    groups: Sequence[Any], rows: tuple[Any, Any], first: _Outline, last: _Outline, outside: Collection[str]
) -> Conversation:
    counts: Counter[tuple[str, str]] = Counter()
    for group in groups:
        counts.update(dict.fromkeys(outcomes_in(group.verdicts), group.turns))
    outcomes = {outcome for _, outcome in counts}
    rated = sorted({name for name, outcome in counts if name in outside and outcome in ("pass", "fail")})
    return Conversation(
        session_id=first.session_id,
        service=first.service,
        environment=rows[0].environment,
        agent=rows[0].agent,
        user_id=first.user_id or last.user_id,
        start=moment_at(rows[0].started_at),
        end=last.ended_at or moment_at(rows[1].started_at),
        turns=sum(group.turns for group in groups),
        failed_turns=sum(group.turns for group in groups if group.failed),
        last_turn_failed=rows[1].failed,
        outcome=Outcome(next((each for each in ("fail", "pass", "error") if each in outcomes), "skipped")),
        failed_evaluators={name: turns for (name, outcome), turns in counts.most_common() if outcome == "fail"},
        feedback={name: {"passed": counts[name, "pass"], "failed": counts[name, "fail"]} for name in rated},
        opening=first.user_text,
    )
