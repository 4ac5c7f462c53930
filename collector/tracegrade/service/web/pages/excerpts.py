"""The part of each text or JSON value that the invocation page shows."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tracegrade.service.web.pages.marking import Mark, Piece, pieces
from tracegrade_evals import Result

_SHOWN = 3000
_AFTER_LAST_MARK = 200
_ONE_LINE = 100


class Excerpt(NamedTuple):
    pieces: list[Piece]
    left_out: int


class Excerpts:
    """A value is known by its anchor on the page. `whole` is the anchor of one that is not to be cut."""

    def __init__(self, results: Iterable[Result], whole: str | None) -> None:
        self._whole = whole
        self._marks: dict[str, list[Mark]] = defaultdict(list)
        self._blamed: dict[int | None, dict[str, None]] = defaultdict(dict)
        for result in (each for each in results if each.failed):
            for found in result.evidence:
                if found.where.startswith("tool_"):
                    self._blamed[found.index][result.evaluator] = None
                if found.start is not None and found.end is not None:
                    self._marks[anchor(found.where, found.index)].append(Mark(found.start, found.end, result.evaluator))

    def of(self, value: object, place: str) -> Excerpt:
        # A slice is of a text, and would land anywhere in JSON as it is laid out here.
        text, marks = (value, self._marks.get(place, [])) if isinstance(value, str) else (json_text(value), [])
        shown = len(text) if place == self._whole else max([_SHOWN, *(mark.end + _AFTER_LAST_MARK for mark in marks)])
        return Excerpt(pieces(text[:shown], marks), max(0, len(text) - shown))

    def blaming(self, call_index: int) -> list[str]:
        """Return the failed evaluators that point at that call."""
        return list(self._blamed.get(call_index, ()))


def anchor(where: str, index: int | None) -> str:
    return where if index is None or where in ("user_text", "final_response") else f"{where}-{index}"


def json_text(value: object) -> str:
    line = json.dumps(value, ensure_ascii=False)
    return line if len(line) <= _ONE_LINE else json.dumps(value, ensure_ascii=False, indent=2)
