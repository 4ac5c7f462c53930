"""Decides whether a number follows from known ones by a simple calculation."""

from __future__ import annotations

from collections.abc import Sequence, Set
from functools import cached_property

from tracegrade_evals.analysis.values.claim import Claim
from tracegrade_evals.analysis.values.combinations import is_combination
from tracegrade_evals.analysis.values.source import Source

# Among many numbers, nearly any value is the sum or difference of some pair, so the search is kept narrow.
_MOST_GIVEN = 30
_MOST_SHOWN = 16
_FEW = 10
_LARGEST_COUNT = 12


class Calculator:
    """Follows the arithmetic of a conversation's answers, oldest first."""

    def __init__(
        self, sources: Sequence[Source], longest_list: int, spelt_counts: Set[float], speaks_of_means: bool
    ) -> None:
        self._speaks_of_means = speaks_of_means
        self._sources = sources
        self._longest_list = longest_list
        self._spelt_counts = spelt_counts
        self._earlier: list[Claim] = []

    def unexplained(self, numbers: Sequence[Claim], unstated: Sequence[Claim]) -> list[Claim]:
        """Return those of an answer's `unstated` numbers that nothing gives. The rest become known."""
        left = {claim.start: claim for claim in unstated}
        # Twice, because a total may come before the subtotals that it rests on.
        for _ in range(2):
            before = len(left)
            for at, claim in enumerate(numbers):
                if claim.start in left:
                    near = numbers[max(0, at - _MOST_SHOWN) : at + _MOST_SHOWN // 2]
                    shown = self._earlier + [c for c in near if c.start not in left]
                    if self._gives(claim, shown) or self._combines(claim, shown):
                        del left[claim.start]
            if len(left) in (0, before):
                break
        self._earlier = (self._earlier + [c for c in numbers if c.start not in left])[-_MOST_SHOWN:]
        return list(left.values())

    def _gives(self, claim: Claim, shown: Sequence[Claim]) -> bool:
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
            return _is_product(claim, shown, self._spelt_counts)
        target = _cents(value)
        if not claim.unit and _is_sum_or_difference(target, self._given):
            return True
        if not shown:
            return False
        alike = [_cents(other.readings[0][0]) for other in shown if _are_alike(claim, other)]
        return (
            _is_total(target, alike)
            or _is_sum_or_difference(target, set(alike))
            or _is_product(claim, shown, self._spelt_counts)
        )

    def _combines(self, claim: Claim, shown: Sequence[Claim]) -> bool:
        given = self._sources[0].quantities
        if claim.label or len(given) > _MOST_GIVEN:
            return False
        return is_combination(claim, {*given, *self._spelt_counts, *(c.readings[0][0] for c in shown if not c.label)})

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
        return [sum(column) / len(column) for column in self._columns] if self._speaks_of_means else []

    @cached_property
    def _shares(self) -> list[float]:
        """Each cell as a percentage of its column."""
        if sum(map(len, self._columns)) > _FEW:
            return []
        return [100 * cell / total for column in self._columns if (total := sum(column)) for cell in column]

    @cached_property
    def _given(self) -> set[int]:
        """The numbers of the latest sources, as far as they are few."""
        found: set[int] = set()
        for source in self._sources:
            if len(found) + len(source.quantities) <= _MOST_GIVEN:
                found.update(map(_cents, source.quantities))
        # Small whole numbers are mostly counts, and would bring every near miss within reach.
        return (
            found if len(found) <= _FEW else {cents for cents in found if cents % 100 or cents > 100 * _LARGEST_COUNT}
        )


def _are_alike(claim: Claim, other: Claim) -> bool:
    return other.money == claim.money and other.unit == claim.unit and not other.label


def _is_near(claim: Claim, exact: Sequence[float]) -> bool:
    """Say whether the claim is one of these values, rounded."""
    value, places = claim.readings[0]
    return any(abs(other - value) <= 0.5 * 10.0**-places for other in exact)


def _cents(value: float) -> int:
    return round(value * 100)


def _is_sum_or_difference(target: int, known: Set[int]) -> bool:
    # No number has a sign, so one test covers both.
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
    nearest = shown[-_MOST_SHOWN:]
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
