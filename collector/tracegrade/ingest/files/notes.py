"""Warnings about the input, kept short however many files there are."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable
from typing import Literal

from tracegrade.text import printable

WriteLine = Callable[[str], None]
NoteKind = Literal["skips", "remarks", "rejections"]

_MAX_SHOWN_PER_KIND = 3
_OVERFLOW_MESSAGES: dict[NoteKind, str] = {
    "skips": "More files passed over",
    "remarks": "More remarks on files, not shown",
    "rejections": "More spans or log records left out",
}


def to_stderr(line: str) -> None:
    print(line, file=sys.stderr)


class Notes:
    """Prints the first few notes of each kind at once, and a count of the rest when its context exits."""

    def __init__(self, report: WriteLine) -> None:
        self._report = report
        self._shown: Counter[NoteKind] = Counter()
        self._not_shown: Counter[NoteKind] = Counter()

    def add(self, kind: NoteKind, text: str, count: int = 1) -> None:
        if self._shown[kind] < _MAX_SHOWN_PER_KIND:
            self._shown[kind] += 1
            self._report(printable(text))
        else:
            self._not_shown[kind] += count

    def __enter__(self) -> Notes:
        return self

    def __exit__(self, *_: object) -> None:
        for kind, count in self._not_shown.items():
            self._report(f"{_OVERFLOW_MESSAGES[kind]}: {count:,}")
