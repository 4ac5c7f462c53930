"""Measures how much of an answer's wording its evidence holds."""

from __future__ import annotations

import re
from collections.abc import Sequence, Set

from tracegrade_evals.hallucination.source import STEM, Source
from tracegrade_evals.text.words import words

_FUNCTION_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being both but by can could d did do does
    during each for from had has have he her here him his how however if in into is it its ll m may more most no not of
    on one only or other our out over re s she should so some such t than that the their them then there these they
    this those through to too under up us ve very was we were what when where which while who will with would yes you
    your""".split()  # noqa: SIM905
)
_CAPITALISED_WITHIN_SENTENCE = re.compile(r" (?<=[a-zа-я,] )[A-ZÀ-ÖØ-ÞА-Я]\w+")
_EXTRA_WEIGHT_OF_NAMES = 2
# Keeps one new word in a short answer from weighing as much as a new paragraph in a long one.
_ASSUMED_SUPPORTED = 10


def wording_support(answer: str, vocabulary: Set[str], sources: Sequence[Source]) -> float:
    """Return the share of the answer's content words that a source holds, in any inflection. Always above 0."""
    novel = content = vocabulary - _FUNCTION_WORDS
    for source in sources:
        novel = novel - source.vocabulary
    for source in sources:
        if not novel:
            return 1.0
        known = source.stems
        novel = {word for word in novel if known.isdisjoint((word[STEM], f"{word}s", word.removesuffix("s")))}
    names = novel & set(words("".join(_CAPITALISED_WITHIN_SENTENCE.findall(answer))))
    extra = _EXTRA_WEIGHT_OF_NAMES * len(names)
    return 1 - (len(novel) + extra) / (len(content) + extra + _ASSUMED_SUPPORTED)
