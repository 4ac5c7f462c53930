"""Sentences of any script, as offsets."""

from __future__ import annotations

import re

_END = re.compile(r"[.!?…؟।۔][\"'”’»)*]{0,3}(?=\s)|[。！？][」』”）]?|\n")
_NOT_AN_END = re.compile(r"(?:\b(?:[A-Za-z]|Mrs?|Ms|Dr|Prof|St|No|vs|approx)|^\s*\d{1,2})\.\Z", re.MULTILINE)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Return where each sentence or line starts and ends, without the space around it."""
    spans = []
    start = 0
    ends = [m.end() for m in _END.finditer(text) if not _NOT_AN_END.search(text, max(0, m.end() - 8), m.end())]
    for end in (*ends, len(text)):
        piece = text[start:end]
        if length := len(piece.strip()):
            first = end - len(piece.lstrip())
            spans.append((first, first + length))
        start = end
    return spans
