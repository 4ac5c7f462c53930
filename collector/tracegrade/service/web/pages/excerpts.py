"""The part of each text or JSON value that the invocation page shows, with the evidence marked."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tracegrade.service.web.pages.earlier_turns import EarlierTurn
from tracegrade.service.web.pages.formatting import Tag, formatted
from tracegrade.service.web.pages.marked_text import Mark, Piece, pieces
from tracegrade_evals import Result

_MAX_SHOWN_CHARS = 3000
_AFTER_LAST_MARK = 200
_ONE_LINE = 100
_FOLDED_CHARS_PER_VALUE = 200_000
_FOLDED_CHARS_PER_PAGE = 2_000_000
_FORMATTED_EARLIER_CHARS = 100_000


class Excerpt(NamedTuple):
    """The start of a value, and how many characters follow it."""

    pieces: list[Piece]
    left_out: int
    folded: str
    """Those characters, if the page has room for them."""


class Excerpts:
    """Truncates and marks values. Each is known by its anchor on the page; `whole` names one to show in full."""

    def __init__(self, results: Iterable[Result], whole: str | None, earlier: Iterable[EarlierTurn] = ()) -> None:
        self._whole = whole
        self._room_to_fold, self._room_to_format = _FOLDED_CHARS_PER_PAGE, _FORMATTED_EARLIER_CHARS
        self._marks: dict[str, list[Mark]] = defaultdict(list)
        self._failed_by: dict[tuple[str, int | None], dict[str, None]] = defaultdict(dict)
        self._add(results, "")
        for each in earlier:
            self._add(each.failures, f"turn-{each.number}-")

    def _add(self, results: Iterable[Result], prefix: str) -> None:
        for result in (each for each in results if each.failed):
            for found in result.evidence:
                if found.where.startswith("tool_"):
                    self._failed_by[prefix, found.index][result.evaluator] = None
                if found.start is not None and found.end is not None:
                    place = prefix + anchor(found.where, found.index)
                    self._marks[place].append(Mark(found.start, found.end, result.evaluator))

    def of(self, value: object, place: str) -> Excerpt:
        marks = self._marks.get(place, [])
        # A slice of JSON counts in its indented form.
        text = value if isinstance(value, str) else json_text(value, indented=bool(marks))
        shown = (
            len(text)
            if place == self._whole
            else max([_MAX_SHOWN_CHARS, *(mark.end + _AFTER_LAST_MARK for mark in marks)])
        )
        left_out = max(0, len(text) - shown)
        folded = text[shown:] if left_out <= min(self._room_to_fold, _FOLDED_CHARS_PER_VALUE) else ""
        self._room_to_fold -= len(folded)
        return Excerpt(pieces(text[:shown], marks), left_out, folded)

    def formatted(self, answer: str, place: str) -> list[Tag | Piece] | None:
        """Lay out an answer. Parsing is slow, so a very long history is laid out only in part."""
        if place.startswith("turn-"):
            self._room_to_format -= len(answer)
            if self._room_to_format < 0:
                return None
        return formatted(answer, self._marks.get(place, []))

    def is_marked(self, place: str) -> bool:
        return place in self._marks

    def failed_by(self, call_index: int, prefix: str = "") -> list[str]:
        """Return the failed evaluators that point at that call."""
        return list(self._failed_by.get((prefix, call_index), ()))


def anchor(where: str, index: int | None) -> str:
    return where if index is None or where in ("user_text", "final_response") else f"{where}-{index}"


def json_text(value: object, *, indented: bool = False) -> str:
    line = json.dumps(value, ensure_ascii=False)
    return line if len(line) <= _ONE_LINE and not indented else json.dumps(value, ensure_ascii=False, indent=2)
