"""A drop in one measure, followed from its detection until it is over."""

from __future__ import annotations

import msgspec

from tracegrade.regression.detector.evidence import Evidence, opening_allowance
from tracegrade.regression.detector.tally import Batch, Tally
from tracegrade.store.regression_records import Ending

# Less than is needed to raise a drop, so that a level on the border does not flap.
_TOLERANCE_TO_CLEAR = 0.75
_CHANCE_OF_EARLY_CLEARING, _EARLY_SPAN = 0.01, 200
_LEAST_WEIGHT_TO_CLEAR = 20
_LATEST_WEIGHT = 300
# A release is gone when this many of its invocations were due and none came, for longer than an exporter waits.
_MISSED_TO_BE_GONE, _SECONDS_TO_BE_GONE = 12, 120


class Slump(msgspec.Struct, kw_only=True, omit_defaults=True):
    began_at: float = 0.0
    before: Tally = Tally()
    after: Tally = Tally()
    trough: Tally = Tally()
    """The part of `after` since the last partial recovery."""
    latest: Tally = Tally()
    before_latest: Tally = Tally()
    """With `latest`, the last few hundred values."""
    upturn: Evidence = msgspec.field(default_factory=Evidence)
    release: str | None = None
    release_seen_at: float = 0.0
    others: Tally = Tally()
    """The other releases, from the onset until this one was last seen."""
    others_since: Tally = Tally()

    @property
    def present(self) -> Tally:
        """Where the measure stands now, which may be far from where it fell at first."""
        recent = self.before_latest + self.latest
        moved = recent.clearly_above(self.trough, 0) or self.trough.clearly_above(recent, 0)
        return recent if moved else self.trough

    def follow(self, batch: Batch, tolerance: float, reach: float, allowance: float) -> Ending | None:
        """Recovery takes both proof of a rise and a level that is back at the baseline."""
        target = self._target(tolerance)
        line = max(1e-6, min(target, (self.trough.mean + self.before.mean) / 2))
        allowance += opening_allowance(_CHANCE_OF_EARLY_CLEARING, _EARLY_SPAN, self.after.weight, batch.tally.weight)
        bet = self.upturn.weigh(batch, line, max(0.0, line - reach), allowance, (self.after,))
        self.after += batch.tally
        self.trough += batch.tally
        if self.latest.weight >= _LATEST_WEIGHT:
            self.before_latest, self.latest = self.latest, Tally()
        self.latest += batch.tally
        self.others += self.others_since
        self.others_since, self.release_seen_at = Tally(), batch.at
        if bet is None or (lately := self.after - bet.marks[0]).weight < _LEAST_WEIGHT_TO_CLEAR:
            return None
        if lately.mean >= target:
            return Ending.RECOVERED
        if lately.mean + 2 * lately.error < target:
            self.trough, self.upturn = lately, Evidence()
        return None

    def follow_others(self, others: Tally, at: float, tolerance: float) -> Ending | None:
        self.others_since += others
        missed = self.others_since.weight * min(0.4, self.after.weight / max(self.others.weight, 1.0))
        if missed < _MISSED_TO_BE_GONE or at - self.release_seen_at < _SECONDS_TO_BE_GONE:
            return None
        if not self.before.clearly_above(self.others_since, tolerance):
            return Ending.WITHDRAWN
        # Its successor has the fault too.
        self.release, self.trough, self.upturn = None, self.others_since, Evidence()
        self.after += self.others_since
        return None

    def _target(self, tolerance: float) -> float:
        """The baseline may have been lucky, so its own error is allowed for."""
        doubt = min(2 * self.before.error, (self.before.mean - self.trough.mean) / 3)
        return self.before.mean - max(_TOLERANCE_TO_CLEAR * tolerance, doubt)
