"""An invocation's place in its conversation, and what graders and reviewers said of the turns before it."""

from __future__ import annotations

from dataclasses import dataclass

from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations, session_of
from tracegrade.store.record import Record, verdicts_only
from tracegrade.store.record_rows import stored_with_ids
from tracegrade.store.reviews import Review, Reviews
from tracegrade_evals import Invocation, Result, Turn

_SESSION_TURNS = 1000


@dataclass(frozen=True)
class EarlierTurn:
    """A turn of the history. One that is known only from a later prompt has no record."""

    number: int
    turn: Turn
    record: Record | None
    review: Review | None

    @property
    def failures(self) -> list[Result]:
        return [each for each in self.record.results if each.failed] if self.record else []


@dataclass(frozen=True)
class Conversation:
    """The turns before an invocation, and its number among all the known turns."""

    earlier: list[EarlierTurn]
    number: int
    length: int | None
    """None in a session too long to count."""


def conversation_of(database: Database, invocation: Invocation) -> Conversation:
    """`invocation` has its whole history."""
    invocations, key, own = Invocations(database), session_of(invocation), invocation.id or ""
    session = [own] if key is None else [e.id for e in invocations.in_sessions([key], _SESSION_TURNS).get(key, [])]
    counted = own in session and len(session) != _SESSION_TURNS
    at = session.index(own) if counted else 0
    # The history may hold turns that were never stored, and leaves out the oldest of a long session.
    before = max(at, len(invocation.history))
    ids = [turn.id for turn in invocation.history if turn.id]
    records = {each.invocation.id: each for each in map(verdicts_only, stored_with_ids(database, ids))}
    reviews = Reviews(database).of(ids)
    earlier = [
        EarlierTurn(number, turn, records.get(turn.id or ""), reviews.get(turn.id or ""))
        for number, turn in enumerate(invocation.history, before - len(invocation.history) + 1)
    ]
    return Conversation(earlier, before + 1, before + len(session) - at if counted else None)
