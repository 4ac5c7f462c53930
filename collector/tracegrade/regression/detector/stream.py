"""The service's detector, for one stream of scores."""

from __future__ import annotations

from tracegrade.regression.detector.moments import Batch
from tracegrade.regression.detector.series import Parameters, Series
from tracegrade.store.regression_records import Measure

# There is no clock here, so each score counts as a second.
_PARAMETERS = Parameters(min_drop=0.0, false_alarms_per_second=1e-6)
_MAX_RUN = 64


class Detector:
    """Learns the level of a stream of scores and notices a fall, with about one false alarm in a million scores."""

    __slots__ = ("_count", "_perfect", "_series")

    def __init__(self) -> None:
        self._series = Series(measure=Measure.MEAN_SCORE)
        self._count = self._perfect = 0

    def observe(self, score: float) -> bool:
        """Take one score from 0 to 1, higher being better, and say whether a regression is active."""
        if not 0 <= score <= 1:
            raise ValueError(f"a score must be a number from 0 to 1, not {score!r}")
        # A perfect score cannot raise an alarm, so a run of them is tested as one batch.
        if score == 1 and self._series.regression is None and self._perfect < min(_MAX_RUN, self._count // 32):
            self._perfect += 1
            return False
        if self._perfect:
            self._update(1.0, self._perfect)
            self._perfect = 0
        self._update(float(score), 1)
        return self._series.regression is not None

    def _update(self, score: float, count: int) -> None:
        self._count += count
        self._series.observe_adjusted(Batch({score: count}, count, self._count), {}, _PARAMETERS)
