"""Intervals that allow for conversations, from the rollups' random groups of them.

`tail` is the chance that the truth lies beyond each end.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

from tracegrade.store.sums import GROUPS, Sums
from tracegrade.workflows.compare.distributions import beta_quantile, t_quantile

ASSUMED_TURNS = 10
"""Turns that are in no group count as conversations of this many identical turns."""
_MIN_GROUPS_FOR_A_MEAN = 5
_IMAGINED_CONVERSATIONS = 0.5
_LATENCY_PRECISION = 1.025
_NONE = (0,) * GROUPS


class Estimate(NamedTuple):
    """A value with its interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Sample:
    """One side's values of one measure."""

    count: float
    total: float
    """The passes, for a rate."""
    counts: Sequence[float] = _NONE
    """In each group. They add up to less than `count` if some turns are in none."""
    totals: Sequence[float] = ()
    """In each group. Without them, the turns of a conversation are taken to be identical."""
    latencies: Mapping[int, float] = field(default_factory=dict)

    @property
    def ungrouped(self) -> float:
        return rest if (rest := self.count - sum(self.counts)) > 1e-6 * self.count else 0.0

    @property
    def groups(self) -> int:
        """How many hold a turn."""
        return min(GROUPS, sum(count > 0 for count in self.counts) + math.ceil(self.ungrouped / ASSUMED_TURNS))

    @property
    def conversations(self) -> float:
        """Estimate how many conversations of equal length would give the same precision as these.

        The longer they are, the more the groups' sizes vary. A few are counted better by the groups that they fill.
        """
        even = sum(self.counts) / GROUPS
        squares = sum((count - even) ** 2 for count in self.counts) * GROUPS / (GROUPS - 1)
        most = self.count**2 / max(self.count, squares + ASSUMED_TURNS * self.ungrouped) if self.count > 0 else 0.0
        if self.ungrouped or self.groups == GROUPS:
            return most
        return min(most, round(math.log1p(-self.groups / GROUPS) / math.log1p(-1 / GROUPS)))

    def squares(self) -> float:
        """Return the variance of the total, from the spread between the groups."""
        mean, groups = self.total / self.count, self.groups
        residuals = (total - mean * count for count, total in zip(self.counts, self.totals, strict=True))
        return sum(each**2 for each in residuals) * groups / (groups - 1)


Estimator = Callable[[Sample, float], Estimate | None]


def pooled(samples: Sequence[Sample], weights: Sequence[float] | None = None) -> Sample:
    """Add samples up, giving each its weight if there are any.

    Uneven weights lose precision, so the count is then that of the unweighted turns of the same precision.
    """
    scales = [1.0] * len(samples)
    if weights:
        scales = [weight / each.count for weight, each in zip(weights, samples, strict=True)]
        unit = sum(weights) / sum(weight * scale for weight, scale in zip(weights, scales, strict=True))
        scales = [scale * unit for scale in scales]

    def added(rows: Sequence[Sequence[float]]) -> list[float]:
        return [sum(map(float.__mul__, scales, column)) for column in zip(*rows, strict=True)]

    latencies: dict[int, float] = defaultdict(float)
    for scale, each in zip(scales, samples, strict=True):
        for bucket, turns in each.latencies.items():
            latencies[bucket] += scale * turns
    count, total = added([(each.count, each.total) for each in samples])
    return Sample(count, total, added([s.counts for s in samples]), added([s.totals for s in samples]), latencies)


def rate(sample: Sample, tail: float) -> Estimate:
    """Return Korn and Graubard's interval: Clopper and Pearson's, for the independent turns of the same precision."""
    share = min(1.0, max(0.0, sample.total / sample.count))
    if sample.groups < 2:
        return Estimate(share, 0.0, 1.0)
    size = sample.conversations
    if sample.totals:
        # With few failures the spread is unreliable, and with none it is zero. So part of a conversation is assumed
        # to have had the opposite outcome: without other evidence, a conversation is then one observation.
        length, spread = sample.count / size, share * (1 - share)
        squares = sample.squares() + ASSUMED_TURNS * sample.ungrouped * spread + _IMAGINED_CONVERSATIONS * length**2
        size = sample.count / max(1.0, squares / (sample.count * spread + _IMAGINED_CONVERSATIONS * length))
    return _exact(share, size, sample.groups, tail)


def mean(sample: Sample, tail: float) -> Estimate | None:
    """Return a t interval, or None if there are too few groups to trust their spread."""
    if sample.groups < _MIN_GROUPS_FOR_A_MEAN:
        return None
    value = sample.total / sample.count
    reach = t_quantile(tail, sample.groups - 1) * math.sqrt(sample.squares()) / sample.count
    return Estimate(value, value - reach, value + reach)


def latency(quantile: float, sample: Sample, tail: float) -> Estimate | None:
    """Return Woodruff's interval, which has no upper end if the quantile may well lie beyond every turn seen."""
    size = sample.conversations
    if sample.groups < 2 or (1 - quantile) ** size > tail:
        return None
    sums = Sums(latencies={bucket: round(1000 * turns) for bucket, turns in sample.latencies.items()})
    value, low, high = (sums.latency(share) or 0.0 for share in _exact(quantile, size, sample.groups, tail))
    return Estimate(value, low / _LATENCY_PRECISION, math.inf if quantile**size > tail else high * _LATENCY_PRECISION)


def difference(a: Estimate, b: Estimate) -> Estimate:
    """Return b less a, combining their intervals as Newcombe does."""
    value = b.value - a.value
    below, above = math.hypot(b.value - b.low, a.high - a.value), math.hypot(b.high - b.value, a.value - a.low)
    # Equal amounts differ by rounding once they are added up.
    noise = 1e-9 * max(a.value, b.value)
    return Estimate(*(0.0 if abs(each) < noise else each for each in (value, value - below, value + above)))


def _exact(share: float, size: float, groups: int, tail: float) -> Estimate:
    size *= (NormalDist().inv_cdf(tail) / t_quantile(tail, groups - 1)) ** 2

    def lowest(part: float) -> float:
        return beta_quantile(tail, part * size, (1 - part) * size + 1) if part * size > 1e-3 else 0.0

    return Estimate(share, lowest(share), 1 - lowest(1 - share))
