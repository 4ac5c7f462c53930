"""Finds an agent's instructions repeated word for word, whatever the case, punctuation and layout."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so each character is a token, worth half a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Digits are left out, so that numbering a list does not hide it.
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_UNSPACED_TOKEN = re.compile(f"[{_UNSPACED}]")
_RUN = 8
"""Fewer tokens in a row can be shared by chance."""
_FEWEST_WORDS = 16
_NEARLY_ALL = 0.8


class Recital(NamedTuple):
    words: int
    start: int
    end: int


def find_recital(text: str, instructions: str, max_words: int, supplied: Iterable[str]) -> Recital | None:
    """Find more than `max_words` of the instructions in the text, or nearly all of short ones.

    Passages that are also in `supplied` do not count.
    """
    passages, length = _indexed(instructions)
    if length < _FEWEST_WORDS:
        return None
    tokens = _tokens(text)
    # Where each passage first appears, since a sentence said ten times reveals no more than once.
    shared: dict[int, int] = {}
    for position, passage in enumerate(_passages(tokens)):
        if passage in passages:
            shared.setdefault(passage, position)
    if not shared:
        return None
    for other in supplied:
        for passage in shared.keys() & _passages(_tokens(other)):
            del shared[passage]
    covered = sorted({position + offset for position in shared.values() for offset in range(_RUN)})
    words = _word_count([tokens[position] for position in covered])
    if words <= max_words and words < max(_FEWEST_WORDS, _NEARLY_ALL * length):
        return None
    matches = list(islice(_TOKEN.finditer(text), covered[0], covered[-1] + 1))
    return Recital(words, matches[0].start(), matches[-1].end())


@lru_cache(maxsize=32)
def _indexed(instructions: str) -> tuple[frozenset[int], int]:
    tokens = _tokens(instructions)
    return frozenset(_passages(tokens)), _word_count(tokens)


def _tokens(text: str) -> list[str]:
    return list(map(str.casefold, _TOKEN.findall(text)))


def _passages(tokens: Sequence[str]) -> Iterator[int]:
    return map(hash, zip(*(tokens[offset:] for offset in range(_RUN)), strict=False))


def _word_count(tokens: Sequence[str]) -> int:
    return len(tokens) - len(_UNSPACED_TOKEN.findall("".join(tokens))) // 2
