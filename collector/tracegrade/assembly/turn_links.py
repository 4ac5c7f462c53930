"""Finds the stored invocations that are a conversation's earlier turns, by its session or else by their words."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import neg

from tracegrade.assembly.sessions import Sessions
from tracegrade.assembly.stored_turns import FOR_READING
from tracegrade.durations import DAY
from tracegrade.store.invocations import Invocations, microseconds
from tracegrade.store.record import Record, Words
from tracegrade_evals import Turn

# Words have no index, so the search for a turn ends a day, or this many invocations, before the turn that followed it.
_DAY, _MAX_ROWS = DAY * 10**6, 5000
_ROWS_AT_ONCE = 200
# A turn that this many invocations follow, though none of them is it, was scripted and never ran.
_SCRIPTED_AFTER = 200


class TurnLinks:
    """Links turns to their invocations. It reads least when it is given the newest conversations first."""

    def __init__(self, store: Invocations, at_hand: Iterable[Record] = ()) -> None:
        """`at_hand` are found however many invocations have come since."""
        self._store, self._sessions = store, Sessions(store, FOR_READING)
        self._windows: dict[str | None, _Window] = {}
        self._at_hand: dict[tuple[str | None, int], list[tuple[int, str]]] = defaultdict(list)
        for each in (record.invocation for record in at_hand):
            entry = microseconds(each.started_at), each.id or ""
            self._at_hand[each.service, _wording(each.history, each)].append(entry)

    def conversation(self, record: Record) -> list[tuple[Turn, str]]:
        """Return the turns up to this one, each with its invocation's id, which is empty if none is stored."""
        invocation = self._sessions.restore(record)
        history, until = invocation.history, microseconds(invocation.started_at)
        chain: list[tuple[Turn, str]] = [(invocation, invocation.id or "")]
        for at, turn in reversed(list(enumerate(history))):
            if turn.id:
                chain.append((turn, turn.id))
            elif at or not turn.is_greeting:
                found = self._find(invocation.service, _wording(history[:at], turn), until)
                until, turn_id = found or (until, "")
                chain.append((turn, turn_id))
        return chain[::-1]

    def _find(self, service: str | None, wording: int, until: int) -> tuple[int, str] | None:
        window = self._windows.get(service)
        if window is None or not window.reaches(until):
            window = self._windows[service] = _Window(self._store, service, until)
        at_hand = (each for each in self._at_hand.get((service, wording), ()) if until - _DAY <= each[0] <= until)
        return window.find(wording, until) or max(at_hand, default=None)


class _Window:
    """The words of a service's invocations, read backwards from one moment as far as they are needed."""

    def __init__(self, store: Invocations, service: str | None, newest: int) -> None:
        self._store, self._service, self._newest = store, service, newest
        self._last: tuple[int, str] | None = None
        self._exhausted = False
        self._starts: list[int] = []
        self._turns: dict[int, list[tuple[int, str]]] = defaultdict(list)
        self._followers: dict[int, list[int]] = defaultdict(list)

    def reaches(self, moment: int) -> bool:
        return moment <= self._newest and (self._exhausted or self._last is None or self._last[0] <= moment)

    def find(self, wording: int, until: int) -> tuple[int, str] | None:
        while not (found := next((each for each in self._turns[wording] if each[0] <= until), None)):
            if (
                self._exhausted
                or (self._last and self._last[0] < until - _DAY)
                or _count_until(self._starts, until) >= _MAX_ROWS
                or _count_until(self._followers[wording], until) >= _SCRIPTED_AFTER
            ):
                return None
            self._read()
        return found if found[0] >= until - _DAY else None

    def _read(self) -> None:
        rows = self._store.words_before(self._service, self._last or (self._newest, "f" * 48), _ROWS_AT_ONCE)
        self._exhausted = len(rows) < _ROWS_AT_ONCE
        for started_at, invocation_id, words in rows:
            self._last = started_at, invocation_id
            self._starts.append(started_at)
            self._turns[_wording(words.history, words)].append(self._last)
            if words.history:
                self._followers[_wording(words.history[:-1], words.history[-1])].append(started_at)


def _count_until(newest_first: list[int], until: int) -> int:
    return len(newest_first) - bisect_left(newest_first, -until, key=neg)


def _wording(earlier: Sequence[Turn | Words], turn: Turn | Words) -> int:
    texts = (*(each.user_text for each in earlier), turn.user_text, turn.final_response)
    return hash(tuple((text or "").strip() for text in texts))
