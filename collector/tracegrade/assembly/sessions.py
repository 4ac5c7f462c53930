"""Gives an invocation its session's earlier turns, merging those resent to the model with those in the store."""

from __future__ import annotations

import dataclasses
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from tracegrade.assembly.stored_turns import FOR_GRADING, Limits, StoredTurn, StoredTurns, recorded_gaps
from tracegrade.store.abridged_turns import Abridged
from tracegrade.store.invocations import Invocations, SessionEntry, microseconds, session_of
from tracegrade.store.record import Record
from tracegrade_evals import Invocation, Need, Turn

MAX_STORED_TURNS = 250
_HISTORY = frozenset({Need.HISTORY})


def unstored_turns(resent: Sequence[Turn], stored: Sequence[Turn]) -> dict[int, Turn]:
    """Return the resent turns that add to the stored ones, by their position in the whole history.

    A resent turn that is a fuller copy of a stored one takes that turn's id and its place.
    """
    if not (stored and resent):
        return dict(enumerate(resent))
    positions = defaultdict(list)
    for index, turn in enumerate(stored):
        positions[_texts(turn)].append(index)
    backwards: list[Turn | None] = []  # None stands for a stored turn.
    end = len(stored)
    for turn in reversed(resent):
        match = _latest_match(turn, stored, positions.get(_texts(turn), []), end)
        if match is None:
            backwards.append(turn)
            continue
        backwards += [None] * (end - 1 - match)
        fuller = recorded_gaps(stored[match]) > turn.incomplete
        backwards.append(dataclasses.replace(turn, id=stored[match].id) if fuller else None)
        end = match
    backwards += [None] * end
    return {position: turn for position, turn in enumerate(reversed(backwards)) if turn is not None}


def whole_history(unstored: dict[int, Turn], stored: Sequence[Turn]) -> tuple[Turn, ...]:
    """Undo `unstored_turns`."""
    replaced = {turn.id for turn in unstored.values()}
    turns = [turn for turn in stored if turn.id not in replaced]
    for position, turn in unstored.items():
        turns.insert(position, turn)
    return tuple(turns)


def _latest_match(turn: Turn, stored: Sequence[Turn], same_texts: list[int], end: int) -> int | None:
    if before := bisect_left(same_texts, end):
        return same_texts[before - 1]
    # Frameworks may reword an answer when they resend it, so the next turn in line need only share the question.
    return end - 1 if end and turn.user_text and _texts(stored[end - 1])[0] == _texts(turn)[0] else None


def _texts(turn: Turn) -> tuple[str, str]:
    return (turn.user_text or "").strip(), (turn.final_response or "").strip()


class Sessions:
    """Adds stored history to invocations, one batch at a time. Turns are cached between batches."""

    def __init__(self, invocations: Invocations, limits: Limits = FOR_GRADING, *, saves: bool = False) -> None:
        self._invocations = invocations
        self._entries: dict[int, list[SessionEntry]] = {}
        self._uncommitted: dict[str, Record] = {}
        self.joined_bytes = 0
        """The size of all the stored turns that `join` has handed out, counted each time."""
        self._turns = StoredTurns(invocations.abridged, limits, saves)

    def load(self, batch: Iterable[Invocation], without: Iterable[str] = ()) -> None:
        """Start on a batch. `without` are the ids of stored invocations that it replaces."""
        keys = Counter(key for invocation in batch if (key := session_of(invocation)) is not None)
        latest = MAX_STORED_TURNS + 1 + max(keys.values(), default=0)
        replaced = set(without)
        found = self._invocations.in_sessions(list(keys), latest) if keys else {}
        self._entries = {key: [e for e in entries if e.id not in replaced] for key, entries in found.items()}
        self._uncommitted = {}

    def abridge_if_large(self, record: Record) -> Abridged | None:
        return self._turns.abridge_if_large(record)

    def add(self, record: Record, abridged: Abridged | None = None) -> None:
        """Let later invocations of the batch see this one."""
        invocation = record.invocation
        if (key := session_of(invocation)) is not None and invocation.id:
            entry = SessionEntry(microseconds(invocation.started_at), invocation.id, record.revision, False)
            insort(self._entries.setdefault(key, []), entry)
            self._uncommitted[invocation.id] = record
            if abridged:
                self._turns.remember(entry, abridged)

    def end_batch(self) -> None:
        """Let go of the batch's records, which may be large."""
        self._entries, self._uncommitted = {}, {}

    def dependants(self, invocation: Invocation) -> list[str]:
        """Return the ids of later turns that were graded on what the store knew of this one."""
        entries = self._entries.get(session_of(invocation) or 0, [])
        if not 0 < len(entries) <= MAX_STORED_TURNS:
            return []
        return [entry.id for entry in entries[_position(entries, invocation) :] if entry.needs_earlier]

    def join(self, invocation: Invocation) -> tuple[Invocation, Record]:
        """Return the invocation with its whole history, and a record that repeats no stored turn."""
        entries = self._entries.get(session_of(invocation) or 0, [])
        needs_earlier = Need.HISTORY in invocation.incomplete
        if not (invocation.session_id and (entries or needs_earlier)):
            return invocation, Record(invocation=invocation, resent_positions=tuple(range(len(invocation.history))))
        entries = entries[: _position(entries, invocation)]
        earlier = self._fetch(entries[-MAX_STORED_TURNS:])
        turns = [stored.turn for stored in earlier]
        self.joined_bytes += sum([stored.size + stored.digest_size for stored in earlier])
        if needs_earlier and len(earlier) == len(entries) and _store_has_all(invocation, earlier):
            invocation = dataclasses.replace(invocation, incomplete=invocation.incomplete - _HISTORY)
        unstored = unstored_turns(invocation.history, turns)
        record = Record(
            invocation=dataclasses.replace(invocation, history=tuple(unstored.values())) if turns else invocation,
            stored_turns=len(turns),
            stored_revisions=sum(entry.revision for entry in entries[-MAX_STORED_TURNS:]),
            resent_positions=tuple(unstored),
            needs_earlier=needs_earlier,
        )
        return dataclasses.replace(invocation, history=whole_history(unstored, turns)) if turns else invocation, record

    def restore(self, record: Record) -> Invocation:
        """Return a stored invocation with as much of its history as the store still has."""
        invocation = record.invocation
        key = session_of(invocation)
        if key is None or not record.stored_turns:
            return invocation
        until = microseconds(invocation.started_at)
        entries = self._invocations.in_sessions([key], MAX_STORED_TURNS + 1, until).get(key, [])
        turns = [stored.turn for stored in self._fetch(entries[: _position(entries, invocation)][-MAX_STORED_TURNS:])]
        return dataclasses.replace(
            invocation,
            history=whole_history(dict(zip(record.resent_positions, invocation.history, strict=True)), turns),
            incomplete=invocation.incomplete | _HISTORY if len(turns) < record.stored_turns else invocation.incomplete,
        )

    def has_later_turn(self, invocation: Invocation) -> bool:
        key = session_of(invocation)
        entries = [] if key is None else self._invocations.in_sessions([key], 1).get(key, [])
        return bool(entries) and entries[-1][:2] > (microseconds(invocation.started_at), invocation.id or "")

    def _fetch(self, entries: Sequence[SessionEntry]) -> list[StoredTurn]:
        return self._turns.latest(entries, self._uncommitted) if entries else []


def _position(entries: Sequence[SessionEntry], invocation: Invocation) -> int:
    return bisect_left(entries, (microseconds(invocation.started_at), invocation.id))


def _store_has_all(invocation: Invocation, earlier: Sequence[StoredTurn]) -> bool:
    """Say whether the stored turns are the invocation's whole history."""
    if earlier:
        return earlier[0].opens_session and not any(Need.TOOL_CALLS in stored.turn.incomplete for stored in earlier)
    # With content off, nothing but the store can show an earlier turn, and it shows none.
    return invocation.user_text is None and invocation.final_response is None and not invocation.history
