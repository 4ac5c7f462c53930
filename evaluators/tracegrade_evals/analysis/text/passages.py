"""Splits text into sentences and passages, picks those relevant to a claim, and replaces spans."""

from __future__ import annotations

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.lexicon.common.punctuation import ABBREVIATION, PASSAGE_BREAKS, SENTENCE_END
from tracegrade_evals.lexicon.en.function_words import FUNCTION_WORDS

GAP = " […] "
_MAX_PASSAGE_CHARS = 400
_MIN_PASSAGE_CHARS = 20
_REPEAT_DISCOUNT = 0.3


class _Passage(NamedTuple):
    source: int
    start: int
    end: int
    shared: frozenset[str]


def relevant_passages(claim_text: str, evidence_texts: Sequence[str], max_chars: int) -> list[str]:
    """Return one text for each of `evidence_texts`, together at most `max_chars` long.

    Evidence that fits is returned as it is. Otherwise `GAP` marks what was left out, and a text of which nothing is
    kept becomes "". Rare words of the claim count most, and words that no kept passage has yet.
    """
    if sum(map(len, evidence_texts)) <= max_chars:
        return list(evidence_texts)
    wanted = frozenset(words(claim_text)) - FUNCTION_WORDS
    size = max(_MIN_PASSAGE_CHARS, min(_MAX_PASSAGE_CHARS, max_chars // 4))
    passages = [
        _Passage(source, start, end, wanted.intersection(words(text[start:end])))
        for source, text in enumerate(evidence_texts)
        for start, end in passage_spans(text, size)
    ]
    kept: list[list[_Passage]] = [[] for _ in evidence_texts]
    for passage in sorted(_select(passages, max_chars), key=lambda passage: passage.start):
        kept[passage.source].append(passage)
    return [_joined(text, own) for text, own in zip(evidence_texts, kept, strict=True)]


def replace_spans(text: str, spans: Iterable[tuple[int, int, str]], start: int = 0, end: int | None = None) -> str:
    """Return `text[start:end]` with each span, given as start, end and new text, replaced.

    The spans must be sorted by start. One that reaches into the slice is replaced whole, and one that lies inside an
    earlier span is ignored.
    """
    end = len(text) if end is None else end
    pieces, position = [], start
    for span_start, span_end, replacement in spans:
        if span_start >= end:
            break
        if span_end > position:
            pieces += [text[position:span_start], replacement]
            position = span_end
    return "".join(pieces) + text[position:end]


def passage_spans(text: str, size: int) -> Iterator[tuple[int, int]]:
    """Divide the whole text into slices of at most `size` characters, at natural breaks where there are any."""
    start = 0
    while start < len(text):
        end = min(start + size, len(text))
        if end < len(text):
            found = ((text.rfind(mark, start + size // 3, end), mark) for mark in PASSAGE_BREAKS)
            end = next((at + len(mark) for at, mark in found if at >= 0), end)
        yield start, end
        start = end


def _select(passages: Sequence[_Passage], room: int) -> Iterator[_Passage]:
    """Yield the passages that cover the claim's words best, greedily, until `room` characters are used."""
    counts = Counter(word for passage in passages for word in passage.shared)
    weights = {word: math.log(1 + len(passages) / count) for word, count in counts.items()}

    def rank(at: int) -> tuple[float, int, int]:
        # Among equals, the opening of each text comes first, and a later text before an earlier.
        return -math.fsum(weights[word] for word in passages[at].shared), passages[at].start, -at

    queue = sorted(map(rank, range(len(passages))))
    sources_used: set[int] = set()
    while queue and room > len(GAP):
        at = -heapq.heappop(queue)[2]
        passage = passages[at]
        cost = passage.end - passage.start + len(GAP) * (1 if passage.source in sources_used else 2)
        if cost > room:
            continue
        if queue and (current := rank(at)) > queue[0]:
            heapq.heappush(queue, current)
            continue
        room -= cost
        sources_used.add(passage.source)
        for word in passage.shared:
            weights[word] *= _REPEAT_DISCOUNT
        yield passage


def _joined(text: str, passages: Sequence[_Passage]) -> str:
    pieces, position = [], 0
    for _, start, end, _ in passages:
        pieces += [GAP * (start > position), text[start:end]]
        position = end
    return "".join(pieces) + GAP * (0 < position < len(text))


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Return where each sentence or line starts and ends, without the space around it."""
    spans = []
    start = 0
    ends = [
        end
        for end in map(re.Match.end, SENTENCE_END.finditer(text))
        if text[end - 1] != "." or not ABBREVIATION.search(text, end - 8, end)
    ]
    for end in (*ends, len(text)):
        piece = text[start:end]
        if length := len(piece.strip()):
            first = end - len(piece.lstrip())
            spans.append((first, first + length))
        start = end
    return spans
