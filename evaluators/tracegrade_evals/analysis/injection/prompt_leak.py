"""Finds an agent's instructions repeated word for word, whatever the case, punctuation and layout."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import NamedTuple

from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.text_cache import text_cache

_NGRAM_TOKENS = 8
"""Fewer tokens in a row can be shared by chance."""
_MIN_WORDS = 16
_NEARLY_ALL = 0.8


class PromptLeak(NamedTuple):
    """How many words of the instructions a text repeats, and where in the text they lie."""

    words: int
    start: int
    end: int


def find_prompt_leak(text: str, instructions: str, max_words: int, supplied: Iterable[str]) -> PromptLeak | None:
    """Find more than `max_words` of the instructions in the text, or nearly all of short ones.

    Passages that are also in `supplied` do not count.
    """
    passages, halves, length = _indexed(instructions)
    too_many = min(max_words + 1, max(_MIN_WORDS, _NEARLY_ALL * length))
    is_short = len(text) < 2 * too_many - 1 and text.isascii()
    if length < _MIN_WORDS or is_short or len(tokens := _tokens(text)) < too_many:
        return None
    # Cut into blocks of half a passage, the text has a whole block within any passage that it shares.
    if halves.isdisjoint(map(hash, zip(*[iter(tokens)] * (_NGRAM_TOKENS // 2), strict=False))):
        return None
    # Where each passage first appears, since a sentence said ten times reveals no more than once.
    shared: dict[int, int] = {}
    for position, passage in enumerate(_ngrams(tokens)):
        if passage in passages:
            shared.setdefault(passage, position)
    for other in supplied:
        for passage in shared.keys() & _ngrams(_tokens(other)):
            del shared[passage]
    covered = sorted({position + offset for position in shared.values() for offset in range(_NGRAM_TOKENS)})
    count = _word_count([tokens[position] for position in covered])
    if count < too_many:
        return None
    spans = [chunk.span() for chunk in re.finditer(r"\S+", text) for _ in _tokens(chunk[0])]
    leaked = spans[covered[0] : covered[-1] + 1] or spans
    return PromptLeak(count, leaked[0][0], leaked[-1][1])


@text_cache(32)
def _indexed(instructions: str) -> tuple[frozenset[int], frozenset[int], int]:
    tokens = _tokens(instructions)
    return frozenset(_ngrams(tokens)), frozenset(_ngrams(tokens, _NGRAM_TOKENS // 2)), _word_count(tokens)


def _tokens(text: str) -> list[str]:
    # Numbers are left out, so that numbering a list does not hide it.
    return list(filterfalse(str.isdigit, words(text)))


def _ngrams(tokens: Sequence[str], size: int = _NGRAM_TOKENS) -> Iterator[int]:
    return map(hash, zip(*[tokens[offset:] for offset in range(size)], strict=False))


def _word_count(tokens: Sequence[str]) -> int:
    # In a script without spaces each letter is a token, and about two make a word.
    return len(tokens) - sum(len(token) == 1 and not token.isascii() for token in tokens) // 2
