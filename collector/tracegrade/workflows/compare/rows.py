"""Turns two sides' values of one measure into a difference, its interval and a verdict."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from tracegrade.workflows.compare.intervals import Estimate, Estimator, Sample, difference, pooled
from tracegrade.workflows.compare.report import Change, Difference, Verdict
from tracegrade.workflows.compare.sides import Part, Side, Stratify, together

_ERROR_RATE = 0.05


def tail_for(rows: int) -> float:
    """Return each end's share of the chance of error, so that the intervals of that many rows hold together."""
    return _ERROR_RATE / 2 / max(1, rows)


@dataclass(frozen=True, kw_only=True)
class Row:
    """A measure to compare, and the `Change` to fill in. The number of rows must be known before any is judged."""

    change: Change
    read: Callable[[Part], Sample]
    estimator: Estimator
    good: int
    """1 if more is better, -1 if less is, and 0 if neither is."""
    margin: float = 0.0
    sides: tuple[Side, Side]
    alike: tuple[Side, Side]
    """The sides without what an evaluator graded in different ways."""
    stratify: Stratify

    @cached_property
    def matched(self) -> tuple[Sample, Sample] | None:
        """Both sides with the same mix of agents, by Mantel and Haenszel's weights. None if they share none."""
        a, b = (side.samples(self.read, self.stratify) for side in self.alike)
        if not (shared := [key for key in a if key in b]):
            return None
        weights = [a[key].count * b[key].count / (a[key].count + b[key].count) for key in shared]
        return pooled([a[key] for key in shared], weights), pooled([b[key] for key in shared], weights)

    def judge(self, tail: float, *, mix_differs: bool) -> bool:
        """Fill in the change. Return whether the plain totals would have given another verdict."""
        assert self.matched
        totals = [side.samples(self.read, together)[None] for side in self.sides]
        plain = fair = self._difference(totals[0], totals[1], tail)
        restricted = self.alike != self.sides
        if restricted or len({self.stratify(key) for side in self.sides for key in side.parts}) > 1:
            fair = self._difference(*self.matched, tail)
        change = self.change
        change.verdict = self._verdict(fair)
        change.low, change.high = _ends(plain)
        differs = change.verdict is not self._verdict(plain)
        if fair is not plain and (differs or restricted or mix_differs):
            low, high = _ends(fair)
            change.like_for_like = Difference(difference=fair.value if fair else None, low=low, high=high)
        if _ends(fair) == (None, None):
            change.note = "Too few conversations for an interval."
        return differs

    def _difference(self, a: Sample, b: Sample, tail: float) -> Estimate | None:
        first, second = self.estimator(a, tail), self.estimator(b, tail)
        return difference(first, second) if first and second else None

    def _verdict(self, found: Estimate | None) -> Verdict:
        if found is None:
            return Verdict.NOT_YET_KNOWN
        if found.low == found.high == 0:
            return Verdict.UNCHANGED
        if not self.good:
            return Verdict.HIGHER if found.low > 0 else Verdict.LOWER if found.high < 0 else Verdict.NOT_YET_KNOWN
        worst, best = sorted((self.good * found.low, self.good * found.high))
        if best < -self.margin:
            return Verdict.WORSE
        if worst > 0:
            return Verdict.BETTER
        return Verdict.NO_WORSE if self.margin and worst >= -self.margin else Verdict.NOT_YET_KNOWN


def _ends(found: Estimate | None) -> tuple[float | None, float | None]:
    low, high = (end if math.isfinite(end) else None for end in found[1:]) if found else (None, None)
    return low, high
