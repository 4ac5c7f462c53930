"""Follows a drop in one measure from its detection until it is over."""

from __future__ import annotations

import msgspec

from tracegrade.regression.detector.e_detector import EDetector, one_time_budget_share
from tracegrade.regression.detector.moments import Batch, Moments
from tracegrade.store.regression_records import Ending

# The share of the tolerance that counts as recovered. It is under 1, so that a level on the border does not flap.
_RECOVERY_TOLERANCE = 0.75
_FALSE_RECOVERY_BUDGET, _FALSE_RECOVERY_SPAN = 0.01, 200
_MIN_WEIGHT_TO_RECOVER = 20
_WINDOW_WEIGHT = 300
# A release is withdrawn when this many of its invocations were due and none came, for longer than an exporter waits.
_MISSED_IF_WITHDRAWN, _SECONDS_IF_WITHDRAWN = 12, 120


class ActiveRegression(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The levels before and after a drop in one measure, and the test for its recovery."""

    began_at: float = 0.0
    before: Moments = Moments()
    after: Moments = Moments()
    current_level: Moments = msgspec.field(default=Moments(), name="trough")
    """The part of `after` since the last partial recovery."""
    window: Moments = msgspec.field(default=Moments(), name="latest")
    previous_window: Moments = msgspec.field(default=Moments(), name="before_latest")
    """With `window`, the last few hundred values."""
    recovery: EDetector = msgspec.field(default_factory=EDetector, name="upturn")
    release: str | None = None
    """Set when only this release dropped. The values above are then that release's."""
    release_seen_at: float = 0.0
    others: Moments = Moments()
    """The other releases, from the onset until this one was last seen."""
    others_since: Moments = Moments()
    """The other releases, since this one was last seen."""

    @property
    def level_to_accept(self) -> Moments:
        """The current level, or the last few hundred values if the measure has clearly moved again."""
        recent = self.previous_window + self.window
        moved = recent.clearly_above(self.current_level, 0) or self.current_level.clearly_above(recent, 0)
        return recent if moved else self.current_level

    def observe(self, batch: Batch, tolerance: float, clip_range: float, budget: float) -> Ending | None:
        """Test for recovery, which takes both an alarm for a rise and a level that is back at the baseline."""
        target = self._recovery_target(tolerance)
        null_mean = max(1e-6, min(target, (self.current_level.mean + self.before.mean) / 2))
        added = batch.moments
        budget += one_time_budget_share(_FALSE_RECOVERY_BUDGET, _FALSE_RECOVERY_SPAN, self.after.weight, added.weight)
        alarm = self.recovery.update(batch, null_mean, max(0.0, null_mean - clip_range), budget, (self.after,))
        self.after += added
        self.current_level += added
        if self.window.weight >= _WINDOW_WEIGHT:
            self.previous_window, self.window = self.window, Moments()
        self.window += added
        self.others += self.others_since
        self.others_since, self.release_seen_at = Moments(), batch.at
        if alarm is None or (since_rise := self.after - alarm.totals_at_onset[0]).weight < _MIN_WEIGHT_TO_RECOVER:
            return None
        if since_rise.mean >= target:
            return Ending.RECOVERED
        if since_rise.mean + 2 * since_rise.error < target:  # A partial recovery: test for a further rise from here.
            self.current_level, self.recovery = since_rise, EDetector()
        return None

    def observe_other_releases(self, others: Moments, at: float, tolerance: float) -> Ending | None:
        """Take a batch with nothing from the blamed release, and decide whether that release was withdrawn."""
        self.others_since += others
        missed = self.others_since.weight * min(0.4, self.after.weight / max(self.others.weight, 1.0))
        if missed < _MISSED_IF_WITHDRAWN or at - self.release_seen_at < _SECONDS_IF_WITHDRAWN:
            return None
        if not self.before.clearly_above(self.others_since, tolerance):
            return Ending.WITHDRAWN
        # The release is gone but its replacement is as bad, so follow all traffic from here.
        self.release, self.current_level, self.recovery = None, self.others_since, EDetector()
        self.after += self.others_since
        return None

    def _recovery_target(self, tolerance: float) -> float:
        """Return the level that counts as recovered. It allows for a baseline that was high by chance."""
        margin = min(2 * self.before.error, (self.before.mean - self.current_level.mean) / 3)
        return self.before.mean - max(_RECOVERY_TOLERANCE * tolerance, margin)
