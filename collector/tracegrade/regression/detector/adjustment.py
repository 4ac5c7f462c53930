"""Adjusts values for the kind of request and the hour, so that neither a changed mix nor a cycle looks like a drop."""

from __future__ import annotations

import math
from collections.abc import Sequence

import msgspec

from tracegrade.regression.detector import scale
from tracegrade.regression.detector.coverage import Coverage
from tracegrade.regression.detector.cycles import Cycles
from tracegrade.regression.detector.kind_levels import KindLevels
from tracegrade.regression.detector.moments import Batch, Moments, Stratum
from tracegrade.store.behaviours import COUNTS
from tracegrade.store.regression_records import Measure

# How many times its tolerance a measure may swing in an hour like none before: a score, and a count.
_SCORE_SWING, _COUNT_SWING = 5, 2
_MAX_SWING = 0.1
# With less history than this, no cycle could raise an alarm before it is learned.
_MIN_WEIGHT_FOR_A_SWING = 300


Part = tuple[Stratum, Batch, float]
"""One kind's values, and what to add to them."""


class Adjustment(msgspec.Struct, omit_defaults=True):
    """What is expected of one measure for each kind of request and, beyond that, for each hour."""

    kinds: KindLevels = msgspec.field(default_factory=KindLevels)
    cycles: Cycles = msgspec.field(default_factory=Cycles)
    coverage: Coverage = msgspec.field(default_factory=Coverage)

    def parts(self, batch: Batch, baseline: Moments) -> list[Part]:
        """Return the parts that can be judged, leaving out a kind that is too new."""
        self.cycles.move_to(batch.at, self.kinds.variance, baseline)
        values, hourly = list(batch.by_kind()), self.cycles.shift
        shifts = self.kinds.shifts_of(values)
        if self.coverage.topics:
            shifts = [self.coverage.allow(own[0].topic, shift) for own, shift in zip(values, shifts, strict=True)]
        pairs = zip(values, shifts, strict=True)
        return [(stratum, own, shift + hourly) for (stratum, own), shift in pairs if shift is not None]

    def learn(self, batch: Batch, parts: list[Part], *, healthy: bool) -> None:
        """Add a batch to the history, given its `parts`. During a regression, only what has no history is learned."""
        learned: list[tuple[Stratum, Moments, float | None]] = []
        weight = total = shifted = 0.0
        hourly = self.cycles.shift
        for stratum, values, shift in parts:
            moments = values.moments
            weight += moments.weight
            total += moments.total
            shifted += (shift - hourly) * moments.weight
            if healthy:
                learned.append((stratum, moments, shift - hourly))
        if len(parts) < len(every := batch.by_kind()):
            judged = {stratum for stratum, _, _ in parts}
            learned += [(stratum, values.moments, None) for stratum, values in every if stratum not in judged]
        self.kinds.learn(learned, batch.at)
        self.kinds.follow(shifted / weight if weight > 0 else 0.0, weight)
        if healthy:
            self.cycles.current += Moments(0, weight, total + shifted)
        else:
            self.cycles.hold(Moments(0, weight, total + shifted))

    def restart(self, level: float) -> None:
        """Go on from a new baseline. Each kind's level is learned anew, as they may not all have moved alike."""
        self.kinds, self.coverage = KindLevels(recent_shift=self.kinds.recent_shift), Coverage()
        self.cycles.release(learn=False)
        self.cycles.move_level(level)

    def swing(self, measure: Measure, tolerance: float, history: Moments) -> float:
        """Return how much further a measure may fall in this hour, because no hour like it has been seen."""
        if self.cycles.familiar or history.weight < _MIN_WEIGHT_FOR_A_SWING or measure is Measure.CALL_RATE:
            return 0.0
        most = min(_MAX_SWING, tolerance * (_COUNT_SWING if measure in COUNTS else _SCORE_SWING))
        if measure not in COUNTS:  # A score that hardly varies has no cycle to speak of.
            most = min(most, math.sqrt(history.variance) / 2)
        fallen = history.mean - self.cycles.waiting[-1][1].mean if self.cycles.waiting else 0.0
        return min(most, most / 2 + max(0.0, fallen))  # Cycles are gradual, so only half may come within one hour.


def parts_within(batch: Batch, whole: Sequence[Part]) -> list[Part]:
    """Return the parts of a batch that is a subset of the one that had these."""
    shifts = {stratum: shift for stratum, _, shift in whole}
    return [(stratum, values, shifts[stratum]) for stratum, values in batch.by_kind() if stratum in shifts]


def adjusted(parts: Sequence[Part], measure: Measure, less: float = 0.0) -> Batch:
    """Join parts, of which there must be one at least, into a batch of shifted values. `less` comes off each shift."""
    if len(parts) == 1 and abs(parts[0][2] - less) < 1e-9:
        return parts[0][1]
    weights: dict[float, float] = {}
    shifts, count = [], 0
    # A tool's tolerance is a share of its level, so the least tolerated level moves by only the rest of the shift.
    share = 1 - scale.tolerance(measure, 1.0, 0.0)
    for _, values, shift in parts:
        count += values.moments.count
        net = shift - less
        for value, weight in values.weights.items():
            if weight:
                weights[value + net] = weights.get(value + net, 0.0) + weight
                shifts.append((value, net * share, weight))
    batch = Batch(weights, count, parts[0][1].at)
    batch.shifts = None if measure in COUNTS else shifts
    return batch
