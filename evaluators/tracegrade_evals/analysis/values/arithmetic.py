"""Decides whether a number follows from known ones by a simple calculation, shown in the answer or not."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from itertools import combinations, permutations

from tracegrade_evals.analysis.values.claim import Claim
from tracegrade_evals.analysis.values.lookup import margin_of
from tracegrade_evals.analysis.values.source import EvidenceIndex

# Limits on the operands tried. Among many numbers, nearly any value is the sum or difference of some pair.
_MAX_EVIDENCE_NUMBERS = 30
_MAX_ANSWER_NUMBERS = 16
_FEW = 10
_MAX_COUNT = 12
_MAX_TERMS_FOR_PAIRS = 12
_MAX_TERMS_FOR_TRIPLES = 7
# A match counts only if a wrong number, within a factor of `_NEIGHBOURHOOD`, would match less often than this.
_MAX_COINCIDENCE_RATE = 0.05
_NEIGHBOURHOOD = 3


class Calculator:
    """A checker of the arithmetic in a conversation's answers, which it is given oldest first."""

    def __init__(
        self, sources: Sequence[EvidenceIndex], longest_list: int, counts_in_words: Set[float], mentions_mean: bool
    ) -> None:
        self._mentions_mean = mentions_mean
        self._sources = sources
        self._longest_list = longest_list
        self._counts_in_words = counts_in_words
        self._earlier: list[Claim] = []

    def unexplained(self, numbers: Sequence[Claim], unstated: Sequence[Claim]) -> list[Claim]:
        """Return the `unstated` numbers that no calculation gives. The others can be operands from then on."""
        left = {claim.start: claim for claim in unstated}
        # Make two passes, because a total may come before its subtotals.
        for _ in range(2):
            before = len(left)
            for at, claim in enumerate(numbers):
                if claim.start in left:
                    near = numbers[max(0, at - _MAX_ANSWER_NUMBERS) : at + _MAX_ANSWER_NUMBERS // 2]
                    shown = self._earlier + [c for c in near if c.start not in left]
                    if self._is_derived(claim, shown) or self._combines(claim, shown):
                        del left[claim.start]
            if len(left) in (0, before):
                break
        self._earlier = (self._earlier + [c for c in numbers if c.start not in left])[-_MAX_ANSWER_NUMBERS:]
        return list(left.values())

    def _is_derived(self, claim: Claim, shown: Sequence[Claim]) -> bool:
        """Say whether it is a count, total, mean or share of the evidence, or follows from the numbers `shown`."""
        value, places = claim.readings[0]
        if not (claim.money or claim.percent or places) and value <= self._longest_list:
            return True
        if claim.label:
            return False
        if value in self._totals or (claim.money and not value):
            return True
        exact = self._shares if claim.percent else self._means
        if exact and _is_near(claim, exact):
            return True
        if places > 2:
            return _is_product(claim, shown, self._counts_in_words)
        target = _cents(value)
        if not claim.unit and _is_sum_or_difference(target, self._evidence_cents):
            return True
        if not shown:
            return False
        alike = [_cents(other.readings[0][0]) for other in shown if _are_alike(claim, other)]
        return (
            _is_total(target, alike)
            or _is_sum_or_difference(target, set(alike))
            or _is_product(claim, shown, self._counts_in_words)
        )

    def _combines(self, claim: Claim, shown: Sequence[Claim]) -> bool:
        given = self._sources[0].quantities
        if claim.label or len(given) > _MAX_EVIDENCE_NUMBERS:
            return False
        return _is_combination(
            claim, {*given, *self._counts_in_words, *(c.readings[0][0] for c in shown if not c.label)}
        )

    @cached_property
    def _totals(self) -> frozenset[float]:
        return frozenset().union(*[source.totals for source in self._sources])

    @cached_property
    def _columns(self) -> list[list[float]]:
        """The columns of the latest source that has any, if they are few."""
        found = next(filter(None, ([c for c in s.columns if len(c) > 1] for s in self._sources)), [])
        return found if len(found) <= _FEW else []

    @cached_property
    def _means(self) -> list[float]:
        return [sum(column) / len(column) for column in self._columns] if self._mentions_mean else []

    @cached_property
    def _shares(self) -> list[float]:
        """Each cell as a percentage of its column."""
        if sum(map(len, self._columns)) > _FEW:
            return []
        return [100 * cell / total for column in self._columns if (total := sum(column)) for cell in column]

    @cached_property
    def _evidence_cents(self) -> set[int]:
        """The numbers of the latest sources, in hundredths, up to a limit."""
        found: set[int] = set()
        for source in self._sources:
            if len(found) + len(source.quantities) <= _MAX_EVIDENCE_NUMBERS:
                found.update(map(_cents, source.quantities))
        # Among many, drop the small whole numbers: adding them would explain any number that is slightly wrong.
        return found if len(found) <= _FEW else {cents for cents in found if cents % 100 or cents > 100 * _MAX_COUNT}


def _are_alike(claim: Claim, other: Claim) -> bool:
    return other.money == claim.money and other.unit == claim.unit and not other.label


def _is_near(claim: Claim, exact: Sequence[float]) -> bool:
    """Say whether the claim is one of these values, rounded."""
    value, places = claim.readings[0]
    return any(abs(other - value) <= 0.5 * 10.0**-places for other in exact)


def _cents(value: float) -> int:
    return round(value * 100)


def _is_sum_or_difference(target: int, known: Set[int]) -> bool:
    # Numbers are unsigned, so one test covers sums and differences.
    for term in known:  # noqa: SIM110
        if abs(target - term) in known:
            return True
    return False


def _is_total(target: int, terms: Sequence[int]) -> bool:
    """Say whether some terms in a row add up to the target."""
    total = 0
    running = {0}
    for term in terms:
        total += term
        if total - target in running:
            return True
        running.add(total)
    return False


def _is_product(claim: Claim, shown: Sequence[Claim], counts: Set[float]) -> bool:
    """Say whether it is an amount times or over a count, a percentage of one, or one as a percentage of another."""
    value, places = claim.readings[0]
    nearest = shown[-_MAX_ANSWER_NUMBERS:]
    amounts = {other.readings[0][0] for other in nearest if claim.percent or _are_alike(claim, other)} - {0}
    if claim.percent:
        margin = 0.5 * 10.0**-places
        return any(
            abs(share - value) <= margin
            for a in amounts
            for b in amounts
            for share in (100 * a / b, abs(100 * a / b - 100))
        )
    factors = set(counts)
    for other in nearest:
        factor = other.readings[0][0]
        if other.percent:
            factors.update((factor / 100, 1 + factor / 100, 1 - factor / 100))
        elif factor and not (other.money or other.label or other.unit.strip("x")):
            factors.update((factor, 1 / factor))
    margin = min(0.005, 0.5 * 10.0**-places) * 1.001
    return any(abs(amount * factor - value) <= margin for amount in amounts for factor in factors)


def _is_combination(claim: Claim, known: Set[float]) -> bool:
    """Say whether two to four known numbers give it, and a wrong number would be unlikely to hit such a result."""
    terms = sorted(known - {0})
    if len(terms) > _MAX_TERMS_FOR_PAIRS:
        return False
    if _is_significant_match(claim, set(_percentages(terms) if claim.percent else _results_of_two(terms))):
        return True
    return (
        len(terms) <= _MAX_TERMS_FOR_TRIPLES
        and not claim.percent
        and _is_significant_match(claim, set(_results_of_more(terms)))
    )


def _is_significant_match(claim: Claim, results: Set[float]) -> bool:
    """Say whether the claim is one of the results, and they are too sparse for that to be chance."""
    value, margin = claim.readings[0][0], margin_of(claim)
    near = [result for result in results if value / _NEIGHBOURHOOD < result < value * _NEIGHBOURHOOD]
    # Try whole results on their own: they are few, so an exact match can be significant where a rounded one is not.
    whole = [result for result in near if math.isclose(result, round(result))]
    for candidates, allowed in ((near, margin), (whole, 1e-6)):
        if any(abs(result - value) <= allowed for result in candidates):
            covered = len(candidates) * 2 * margin / value
            if covered / math.log(_NEIGHBOURHOOD**2) <= _MAX_COINCIDENCE_RATE:
                return True
    return False


def _results_of_two(terms: Sequence[float]) -> Iterator[float]:
    for small, large in combinations(terms, 2):
        yield from (small + large, large - small, small * large, large / small, small / large)
    for amount, percentage in permutations(terms, 2):
        if percentage < 100:
            part = amount * percentage / 100
            yield from (part, amount + part, amount - part)


def _percentages(terms: Sequence[float]) -> Iterator[float]:
    for part, whole in permutations(terms, 2):
        yield from (100 * part / whole, abs(100 * part / whole - 100))


def _results_of_more(terms: Sequence[float]) -> Iterator[float]:
    for size in (3, 4):
        yield from map(sum, combinations(terms, size))
    for first, second in combinations(terms, 2):
        for third in terms:
            if third not in (first, second):
                yield from (first * second / third, first * second + third, (first + second) * third)
