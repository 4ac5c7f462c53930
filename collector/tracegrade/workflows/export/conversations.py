"""Gathers the chosen invocations into conversations, with what the store knows of each turn."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from tracegrade.assembly.turn_links import TurnLinks
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations, microseconds
from tracegrade.store.jobs import Jobs
from tracegrade.store.record import Record
from tracegrade.store.reviews import Review, Reviews
from tracegrade_evals import Result, Turn


@dataclass(frozen=True)
class KnownTurn:
    """A turn, with its stored record and its review."""

    turn: Turn
    record: Record | None
    """None if it is known only from the history that a later turn sent to the model."""
    review: Review
    chosen: bool
    awaits_result: bool

    @property
    def id(self) -> str:
        return (self.record and self.record.invocation.id) or ""

    @property
    def note(self) -> str:
        return (self.review.note or "").strip()

    @property
    def reviewed(self) -> bool:
        """It has a review of any kind, as the pages and the `review` filter count them."""
        return self.review != Review() or bool(self.record and self.record.marks)

    @property
    def failures(self) -> list[Result]:
        """What its evaluators rightly failed, and what a reviewer says that they should have."""
        if self.record is None:
            return []
        marks = self.record.standing_marks
        return [r for r in self.record.results if r.failed or (marks.get(r.evaluator) == "wrong" and not r.dismissed)]


def conversations(database: Database, records: Iterable[Record]) -> list[list[KnownTurn]]:
    """Return each conversation up to its last chosen turn, the newest first."""
    chosen = {record.invocation.id or "": record for record in records}
    store = Invocations(database)
    earlier = TurnLinks(store, chosen.values())
    covered: set[str] = set()
    chains: list[list[tuple[Turn, str]]] = []
    for own_id, record in sorted(chosen.items(), key=_position, reverse=True):
        if own_id not in covered:
            chains.append(earlier.conversation(record))
            covered.update(each for _, each in chains[-1] if each)
    stored = chosen | store.with_ids(covered - chosen.keys())
    # A record's `pending` leaves out the judges of whole conversations, so the queue is asked too.
    reviews, waiting = Reviews(database).of(covered), Jobs(database).waiting_invocations()

    def known(turn: Turn, turn_id: str) -> KnownTurn:
        record = stored.get(turn_id)
        awaits = turn_id in waiting or bool(record and record.pending)
        turn = record.invocation if record and not turn.id else turn
        return KnownTurn(turn, record, reviews.get(turn_id, Review()), turn_id in chosen, awaits)

    return [[known(*link) for link in chain] for chain in chains]


def _position(entry: tuple[str, Record]) -> tuple[int, int, str]:
    invocation = entry[1].invocation
    return microseconds(invocation.started_at), len(invocation.history), entry[0]
