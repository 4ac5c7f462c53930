"""A level that a series is held to from its first value, in place of a warm-up."""

from __future__ import annotations

import msgspec

from tracegrade.regression.detector import scale
from tracegrade.regression.detector.moments import Moments
from tracegrade.store.regression_records import Measure

_HOLDS_FOR_COUNT = 500


class StatedLevel(msgspec.Struct, frozen=True):
    """An accepted or carried-over level, or the expectation that a policy holds.

    A short history would absorb a drop before proving it, so for a while the expected mean cannot go under `floor`.
    """

    level: Moments
    floor: float
    until_count: int
    """It holds until the series has this many values."""

    @classmethod
    def measured(cls, measure: Measure, level: Moments, errors: float) -> StatedLevel:
        """State a measured level, allowing for about that many standard errors."""
        # Scores get a rate's interval, which keeps a width when the few that were seen are equal.
        as_rate = Measure.PASS_RATE if measure is Measure.MEAN_SCORE else measure
        low, _ = scale.interval(as_rate, level.mean, level.error, level.weight)
        return cls(level, level.mean - errors / 2 * (level.mean - low), level.count + _HOLDS_FOR_COUNT)

    def or_learned(self, learned: Moments) -> Moments:
        """Return the level that a drop is measured from: the learned one, unless that is empty or under the floor."""
        return learned if learned.count >= max(1, self.level.count) and learned.mean >= self.floor else self.level


POLICY_HOLDS = StatedLevel(Moments(0, 50.0, 50.0, 50.0), floor=0.98, until_count=200)
