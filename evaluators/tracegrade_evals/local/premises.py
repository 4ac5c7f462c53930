"""Chooses the few statements against which one sentence is read."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.values.source import STEM
from tracegrade_evals.lexicon.en.function_words import FUNCTION_WORDS

_LONGEST_PREMISE = 420
_MOST_STATEMENTS = 5
_WORTH_OF_A_REPEAT = 0.2


class Premises:
    """An index of statements, built once for all the sentences of an answer."""

    def __init__(self, statements: Sequence[str]) -> None:
        self._statements = statements
        self._whole = " ".join(statements) if sum(map(len, statements)) <= _LONGEST_PREMISE else None
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        for place, statement in enumerate(statements):
            for stem in _stems(statement):
                self._places[stem].append(place)

    def bearing_on(self, sentence: str) -> str:
        """Return the statements that between them cover the sentence's rarest words, in their own order."""
        if self._whole is not None:
            return self._whole
        worth = {
            stem: math.log(1 + len(self._statements) / len(self._places[stem]))
            for stem in _stems(sentence)
            if stem in self._places
        }
        chosen: list[int] = []
        room = _LONGEST_PREMISE
        for _ in range(_MOST_STATEMENTS):
            gains: defaultdict[int, float] = defaultdict(float)
            for stem, value in worth.items():
                for place in self._places[stem]:
                    gains[place] += value
            fitting = [place for place in gains if place not in chosen and len(self._statements[place]) <= room]
            if not fitting:
                break
            best = max(sorted(fitting), key=gains.__getitem__)
            chosen.append(best)
            room -= len(self._statements[best])
            for stem in worth.keys() & _stems(self._statements[best]):
                worth[stem] *= _WORTH_OF_A_REPEAT
        return " ".join(self._statements[place] for place in sorted(chosen or [0]))


def words_uncovered(sentence: str, premise: str) -> int:
    """Count the sentence's content words that the premise lacks."""
    return len(set(_stems(sentence)).difference(_stems(premise)))


def _stems(text: str) -> list[str]:
    return sorted({word.removesuffix("s")[STEM] for word in words(text) if word not in FUNCTION_WORDS})
