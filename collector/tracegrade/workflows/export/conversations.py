"""Gathers the chosen invocations into conversations, with what the store knows of each turn."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from tracegrade.assembly.sessions import Sessions
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations, microseconds
from tracegrade.store.jobs import Jobs
from tracegrade.store.record import Record
from tracegrade.store.reviews import Review, Reviews
from tracegrade_evals import Invocation, Result, Turn

_HOUR = 3600 * 10**6
_HOURS_BACK = 24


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
    sessions, by_text = Sessions(store), _TurnsByText(store)
    covered: set[str] = set()
    chains: list[list[tuple[Turn, str]]] = []
    for own_id, record in sorted(chosen.items(), key=_position, reverse=True):
        if own_id not in covered:
            invocation = sessions.restore(record)
            chain = [(turn, turn.id or by_text.id_of(turn, invocation)) for turn in invocation.history]
            chains.append([*chain, (invocation, own_id)])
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


class _TurnsByText:
    """Without a session id, only its words lead from a resent turn to the invocation that was graded."""

    def __init__(self, store: Invocations) -> None:
        self._store = store
        self._hours: dict[tuple[str | None, int], dict[int, list[tuple[int, str]]]] = {}

    def id_of(self, turn: Turn, later: Invocation) -> str:
        until = microseconds(later.started_at)
        wording = _text_hash(later.history[: next(at for at, each in enumerate(later.history) if each is turn)], turn)
        for hour in range(until // _HOUR, until // _HOUR - _HOURS_BACK - 1, -1):
            alike = self._hour(later.service, hour).get(wording, [])
            if before := bisect_right(alike, until, key=lambda entry: entry[0]):
                return alike[before - 1][1]
        return ""

    def _hour(self, service: str | None, hour: int) -> dict[int, list[tuple[int, str]]]:
        if (service, hour) not in self._hours:
            found = self._hours[service, hour] = {}
            for record in self._store.started_between(service, hour * _HOUR, (hour + 1) * _HOUR):
                each = record.invocation
                entry = microseconds(each.started_at), each.id or ""
                found.setdefault(_text_hash(each.history, each), []).append(entry)
        return self._hours[service, hour]


def _text_hash(earlier: Iterable[Turn], turn: Turn) -> int:
    texts = (*(each.user_text for each in earlier), turn.user_text, turn.final_response)
    return hash(tuple((text or "").strip() for text in texts))
