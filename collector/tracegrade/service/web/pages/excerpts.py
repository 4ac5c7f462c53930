"""The part of each text or JSON value that the invocation page shows, with the evidence marked."""

from __future__ import annotations

import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from tracegrade_evals import Result

_JOINER = "\u200d"


class Mark(NamedTuple):
    """A stretch of text that an evaluator pointed at."""

    start: int
    end: int
    evaluator: str


class Piece(NamedTuple):
    """A stretch of text, with the evaluators that marked it, if any."""

    text: str
    evaluators: tuple[str, ...]


def pieces(text: str, marks: Iterable[Mark]) -> list[Piece]:
    """Split the text at the marks, which may overlap or lie outside it. The pieces add up to the text."""
    inside = [(max(start, 0), min(end, len(text)), name) for start, end, name in marks]
    whole = [(_edge(text, start, -1), _edge(text, end, 1), name) for start, end, name in inside if start < end]
    edges = sorted({0, len(text), *(edge for mark in whole for edge in mark[:2])})
    return [
        Piece(text[left:right], tuple(dict.fromkeys(name for start, end, name in whole if start <= left < end)))
        for left, right in pairwise(edges)
    ]


def _edge(text: str, at: int, direction: int) -> int:
    """Move a mark's edge out of an accented letter or a joined emoji, which would fall apart if split."""
    while 0 < at < len(text) and (
        unicodedata.category(text[at]).startswith("M")
        or _JOINER in text[at - 1 : at + 1]
        or "\U0001f3fb" <= text[at] <= "\U0001f3ff"  # Skin tones.
    ):
        at += direction
    return at


_MAX_SHOWN_CHARS = 3000
_AFTER_LAST_MARK = 200
_ONE_LINE = 100


class Excerpt(NamedTuple):
    """The start of a value, and how many characters are not shown."""

    pieces: list[Piece]
    left_out: int


class Excerpts:
    """Truncates and marks values. Each is known by its anchor on the page; `whole` names one to show in full."""

    def __init__(self, results: Iterable[Result], whole: str | None) -> None:
        self._whole = whole
        self._marks: dict[str, list[Mark]] = defaultdict(list)
        self._failed_by: dict[int | None, dict[str, None]] = defaultdict(dict)
        for result in (each for each in results if each.failed):
            for found in result.evidence:
                if found.where.startswith("tool_"):
                    self._failed_by[found.index][result.evaluator] = None
                if found.start is not None and found.end is not None:
                    self._marks[anchor(found.where, found.index)].append(Mark(found.start, found.end, result.evaluator))

    def of(self, value: object, place: str) -> Excerpt:
        marks = self._marks.get(place, [])
        # A slice of JSON counts in its indented form.
        text = value if isinstance(value, str) else json_text(value, indented=bool(marks))
        shown = (
            len(text)
            if place == self._whole
            else max([_MAX_SHOWN_CHARS, *(mark.end + _AFTER_LAST_MARK for mark in marks)])
        )
        return Excerpt(pieces(text[:shown], marks), max(0, len(text) - shown))

    def failed_by(self, call_index: int) -> list[str]:
        """Return the failed evaluators that point at that call."""
        return list(self._failed_by.get(call_index, ()))


def anchor(where: str, index: int | None) -> str:
    return where if index is None or where in ("user_text", "final_response") else f"{where}-{index}"


def json_text(value: object, *, indented: bool = False) -> str:
    line = json.dumps(value, ensure_ascii=False)
    return line if len(line) <= _ONE_LINE and not indented else json.dumps(value, ensure_ascii=False, indent=2)
