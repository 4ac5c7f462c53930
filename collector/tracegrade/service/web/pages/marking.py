"""Splits a text into the pieces that verdicts point at, and those between."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

_JOINER = "\u200d"


class Mark(NamedTuple):
    start: int
    end: int
    evaluator: str


class Piece(NamedTuple):
    text: str
    evaluators: tuple[str, ...]


def pieces(text: str, marks: Iterable[Mark]) -> list[Piece]:
    """Marks may overlap, or lie outside the text. The pieces always add up to the text."""
    inside = [(max(start, 0), min(end, len(text)), name) for start, end, name in marks]
    whole = [(_edge(text, start, -1), _edge(text, end, 1), name) for start, end, name in inside if start < end]
    edges = sorted({0, len(text), *(edge for mark in whole for edge in mark[:2])})
    return [
        Piece(text[left:right], tuple(dict.fromkeys(name for start, end, name in whole if start <= left < end)))
        for left, right in pairwise(edges)
    ]


def _edge(text: str, at: int, direction: int) -> int:
    """Step out of a letter with its accents or vowel signs, or a joined emoji, which would fall apart if split."""
    while 0 < at < len(text) and (
        unicodedata.category(text[at]).startswith("M")
        or _JOINER in text[at - 1 : at + 1]
        or "\U0001f3fb" <= text[at] <= "\U0001f3ff"  # Skin tones.
    ):
        at += direction
    return at
