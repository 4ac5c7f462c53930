"""The sequential test: a mixture of Shiryaev-Roberts e-detectors for the mean of bounded values.

Each value x is rescaled to y = (null_mean - x) / (bound - null_mean), which is at least -1. Under the null hypothesis
the mean of y is at most 0, so 1 + lambda * y has a mean of at most 1, whatever the distribution. Each component of the
mixture has its own lambda, and updates its e-value as

    e = (e + its share of the false-alarm budget) * (1 + lambda * y)

The test alarms when the e-values add up to 1. They start at 0, so the expected number of false alarms is at most the
budget added so far. See Shin, Ramdas and Rinaldo, "E-detectors" (2023).
"""

from __future__ import annotations

import math
from collections import defaultdict

import msgspec

from tracegrade.regression.detector.moments import Batch, Moments

# For passes and failures, each lambda gives the likelihood ratio test for losing that share of the passes.
# Components are stored in this order.
_LAMBDAS = (0.003, 0.007, 0.016, 0.036, 0.08, 0.18, 0.4, 0.8)
_MAX_E_VALUE = 1e6
_MAX_LOG = 200.0


class Component(msgspec.Struct, omit_defaults=True, gc=False):
    """The e-detector for one lambda, with a CUSUM that dates the change."""

    e_value: float = msgspec.field(default=0.0, name="wealth")
    cusum: float = msgspec.field(default=0.0, name="streak")
    """The CUSUM of the log increments."""
    onset: float = msgspec.field(default=0.0, name="since")
    """When the CUSUM last left zero, which is the likeliest time of the change."""
    totals_at_onset: tuple[Moments, ...] = msgspec.field(default=(), name="marks")
    """The caller's running totals at that time. Subtracting them leaves the values since the onset."""


class EDetector(msgspec.Struct, omit_defaults=True):
    """A one-sided test for a change in the mean. Small lambdas find small changes, and large ones act fast."""

    components: list[Component] = msgspec.field(default_factory=list, name="bets")

    def totals_at_earliest_onset(self) -> tuple[Moments, ...]:
        """Return the totals kept for the smallest lambda, whose CUSUM is the last to return to zero."""
        return self.components[0].totals_at_onset if self.components else ()

    def update(
        self, batch: Batch, null_mean: float, bound: float, budget: float, totals: tuple[Moments, ...]
    ) -> Component | None:
        """Take a batch, and return the component with the highest CUSUM while the test alarms.

        Values are clipped at `bound`. A bound above `null_mean` tests for a fall, and one below it for a rise.
        `budget` is the false-alarm budget to add, and `totals` are the caller's running totals before the batch.
        """
        if not self.components:
            self.components = [Component() for _ in _LAMBDAS]
        values = rescaled(batch, null_mean, bound)
        share, e_value, log1p = budget / len(_LAMBDAS), 0.0, math.log1p
        for lambda_, each in zip(_LAMBDAS, self.components, strict=False):
            increment = 0.0
            for y, weight in values:
                increment += weight * log1p(lambda_ * y)
            grown = (each.e_value + share) * math.exp(increment if increment < _MAX_LOG else _MAX_LOG)
            each.e_value = grown if grown < _MAX_E_VALUE else _MAX_E_VALUE
            e_value += each.e_value
            if each.cusum + increment <= 0:
                each.cusum, each.onset, each.totals_at_onset = 0.0, 0.0, ()
            elif each.cusum:
                each.cusum += increment
            else:
                each.cusum, each.onset, each.totals_at_onset = increment, batch.at, totals
        if e_value < 1:
            return None
        best = max(self.components, key=lambda each: each.cusum)
        return best if best.cusum else None


def rescaled(batch: Batch, null_mean: float, bound: float) -> list[tuple[float, float]]:
    """Return each value's y, with its weight.

    A shift in the values' favour would take y under -1, so it counts as that much further weight at -1.
    """
    span = bound - null_mean
    if batch.shifts is None:
        return [(max(-1.0, (null_mean - value) / span), weight) for value, weight in batch.weights.items()]
    merged: defaultdict[float, float] = defaultdict(float)
    for value, shift, weight in batch.shifts:
        y, moved = (null_mean - value) / span, -shift / span
        y = y if y > -1 else -1.0
        if moved < 0:
            merged[y] += weight
            merged[-1.0] -= moved * weight
        else:
            merged[y + moved] += weight
    return list(merged.items())


def one_time_budget_share(total: float, span: float, weight_seen: float, weight: float) -> float:
    """Return a batch's share of a budget that must last a whole stream. The first `span` values get half of it."""
    return total * span * weight / ((span + weight_seen) * (span + weight_seen + weight))
