"""Measures how much of an answer's wording its evidence holds."""

from __future__ import annotations

import re
from collections.abc import Sequence, Set
from itertools import chain

from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.values.source import STEM, Source
from tracegrade_evals.lexicon.en.function_words import FUNCTION_WORDS

_CAPITALISED_WITHIN_SENTENCE = re.compile(r" (?<=[a-zа-я,] )[A-ZÀ-ÖØ-ÞА-Я]\w+")
_EXTRA_WEIGHT_OF_NAMES = 2
# Keeps one new word in a short answer from weighing as much as a new paragraph in a long one.
_ASSUMED_SUPPORTED = 10


def wording_support(answer: str, vocabulary: Set[str], sources: Sequence[Source]) -> float:
    """Return the share of the answer's content words that a source holds, in any inflection. Always above 0."""
    novel = content = vocabulary - FUNCTION_WORDS
    for source in sources:
        novel = novel - source.vocabulary
        if not novel:
            return 1.0
    forms = {word: (word[STEM], f"{word}s", word.removesuffix("s")) for word in novel}
    sought = set(chain.from_iterable(forms.values()))
    known = set().union(*[source.stems & sought for source in sources])
    novel = {word for word in novel if known.isdisjoint(forms[word])}
    names = novel & set(words("".join(_CAPITALISED_WITHIN_SENTENCE.findall(answer))))
    extra = _EXTRA_WEIGHT_OF_NAMES * len(names)
    return 1 - (len(novel) + extra) / (len(content) + extra + _ASSUMED_SUPPORTED)
