"""Remarks about the input, kept short however many files there are."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable
from typing import Literal

from tracegrade.text import printable

Tell = Callable[[str], None]
Kind = Literal["skips", "remarks", "rejections"]

_SHOWN_OF_A_KIND = 3
_THE_REST: dict[Kind, str] = {
    "skips": "More files passed over",
    "remarks": "More remarks on files, not shown",
    "rejections": "More spans or log records left out",
}


def to_stderr(line: str) -> None:
    print(line, file=sys.stderr)


class Notes:
    """Tells the first few notes of each kind at once, and counts the rest on leaving."""

    def __init__(self, tell: Tell) -> None:
        self._tell = tell
        self._shown: Counter[Kind] = Counter()
        self._held: Counter[Kind] = Counter()

    def add(self, kind: Kind, text: str, count: int = 1) -> None:
        if self._shown[kind] < _SHOWN_OF_A_KIND:
            self._shown[kind] += 1
            self._tell(printable(text))
        else:
            self._held[kind] += count

    def __enter__(self) -> Notes:
        return self

    def __exit__(self, *_: object) -> None:
        for kind, count in self._held.items():
            self._tell(f"{_THE_REST[kind]}: {count:,}")
