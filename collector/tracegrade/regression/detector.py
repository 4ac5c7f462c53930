"""The service's detector, for one stream of scores."""

from __future__ import annotations

from tracegrade.regression.model import Measure
from tracegrade.regression.series import Series, Terms
from tracegrade.regression.tally import Batch

# There is no clock here, so each score counts as a second.
_TERMS = Terms(min_drop=0.0, false_alarms_per_second=1e-6)


class Detector:
    """Learns the level of a stream of scores and notices a fall, with about one false alarm in a million scores."""

    __slots__ = ("_count", "_series")

    def __init__(self) -> None:
        self._series = Series(measure=Measure.MEAN_SCORE)
        self._count = 0

    def observe(self, score: float) -> bool:
        """Take one score from 0 to 1, higher being better, and say whether a regression is active."""
        if not 0 <= score <= 1:
            raise ValueError(f"a score must be a number from 0 to 1, not {score!r}")
        self._count += 1
        self._series.observe(Batch({float(score): 1.0}, 1, self._count), {}, _TERMS)
        return self._series.slump is not None
