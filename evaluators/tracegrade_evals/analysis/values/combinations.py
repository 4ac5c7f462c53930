"""Decides whether a number comes from a calculation that the answer does not show."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence, Set
from itertools import combinations, permutations

from tracegrade_evals.analysis.values.claim import Claim
from tracegrade_evals.analysis.values.lookup import margin_of

_MOST_IN_PAIRS = 12
_MOST_IN_TRIPLES = 7
_GREATEST_CHANCE = 0.05
_NEIGHBOURHOOD = 3


def is_combination(claim: Claim, known: Set[float]) -> bool:
    """Say whether two to four known numbers give it, and a wrong number would be unlikely to hit such a result."""
    terms = sorted(known - {0})
    if len(terms) > _MOST_IN_PAIRS:
        return False
    if _is_no_accident(claim, set(_shares(terms) if claim.percent else _of_two(terms))):
        return True
    return len(terms) <= _MOST_IN_TRIPLES and not claim.percent and _is_no_accident(claim, set(_of_more(terms)))


def _is_no_accident(claim: Claim, results: Set[float]) -> bool:
    value, margin = claim.readings[0][0], margin_of(claim)
    near = [result for result in results if value / _NEIGHBOURHOOD < result < value * _NEIGHBOURHOOD]
    # Few results come out whole, so an exact hit can be telling where a rounded one is not.
    whole = [result for result in near if math.isclose(result, round(result))]
    for rivals, allowed in ((near, margin), (whole, 1e-6)):
        if any(abs(result - value) <= allowed for result in rivals):
            covered = len(rivals) * 2 * margin / value
            if covered / math.log(_NEIGHBOURHOOD**2) <= _GREATEST_CHANCE:
                return True
    return False


def _of_two(terms: Sequence[float]) -> Iterator[float]:
    for small, large in combinations(terms, 2):
        yield from (small + large, large - small, small * large, large / small, small / large)
    for amount, percentage in permutations(terms, 2):
        if percentage < 100:
            part = amount * percentage / 100
            yield from (part, amount + part, amount - part)


def _shares(terms: Sequence[float]) -> Iterator[float]:
    for part, whole in permutations(terms, 2):
        yield from (100 * part / whole, abs(100 * part / whole - 100))


def _of_more(terms: Sequence[float]) -> Iterator[float]:
    for size in (3, 4):
        yield from map(sum, combinations(terms, size))
    for first, second in combinations(terms, 2):
        for third in terms:
            if third not in (first, second):
                yield from (first * second / third, first * second + third, (first + second) * third)
