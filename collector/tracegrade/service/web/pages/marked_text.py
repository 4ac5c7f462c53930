"""Splits text at the stretches that evaluators pointed at."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

# Unicode's tag characters mirror ASCII. A model reads them, and a screen shows nothing.
_INVISIBLE = re.compile("([\U000e0020-\U000e007e]+)")
_VISIBLE = {0xE0000 + code: code for code in range(0x20, 0x7F)}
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

    @property
    def revealed(self) -> list[tuple[str, bool]]:
        """Its runs of text, each with whether it was written in invisible characters, which are spelled out."""
        return [(run.translate(_VISIBLE), at % 2 == 1) for at, run in enumerate(_INVISIBLE.split(self.text))]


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
