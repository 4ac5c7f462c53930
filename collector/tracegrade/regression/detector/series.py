"""One measure of one agent: its baseline, and the tests of all traffic and of each release against it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec

from tracegrade.regression.detector import scale
from tracegrade.regression.detector.evidence import Evidence, opening_allowance
from tracegrade.regression.detector.slump import Slump
from tracegrade.regression.detector.tally import Batch, Tally
from tracegrade.store.regression_records import Ending, Measure

_WARM_COUNT, _WARM_WEIGHT = 50, 15
_DAY = 86_400
_WEEK = 7 * _DAY
_LEAST_WEIGHT_OF_A_WEEK = 200
_OPENING_SPAN = 1000
# Silence earns no more allowance than this, or the first failure after it would count for too much.
_LONGEST_PAUSE = 3600


class Terms(NamedTuple):
    """What each test is held to."""

    min_drop: float
    false_alarms_per_second: float
    opening_chance: float = 0.0
    """Of one more false alarm, early on. It keeps a new, busy agent from being held to a month's standard."""
    releases: Collection[str] = ()
    """Those to compare with the rest."""


class Trial(msgspec.Struct, omit_defaults=True):
    """One release, beside the others that served at the same time."""

    own: Tally = Tally()
    others: Tally = Tally()
    at: float = 0.0
    evidence: Evidence = msgspec.field(default_factory=Evidence)


class Series(msgspec.Struct, kw_only=True, omit_defaults=True):
    measure: Measure
    seen: Tally = Tally()
    anchor: Tally | None = None
    """The baseline, once it is known well enough to stop learning."""
    at: float = 0.0
    week_began_at: float = 0.0
    before_week: Tally = Tally()
    evidence: Evidence = msgspec.field(default_factory=Evidence)
    trials: dict[str, Trial] = {}
    slump: Slump | None = None

    @property
    def baseline(self) -> Tally:
        return self.slump.before if self.slump else self.anchor or self.seen

    @property
    def warmup(self) -> float:
        return 1.0 if self.slump else min(1.0, self.seen.count / _WARM_COUNT, self.seen.weight / _WARM_WEIGHT)

    def learn(self, batch: Batch, min_drop: float) -> None:
        if not self.seen.count:
            self.week_began_at = batch.at
        self.seen += batch.tally
        self.at = max(self.at, batch.at)
        if self.anchor is None and self.at - self.week_began_at >= _DAY:  # Not before it has seen every hour.
            tolerance = scale.tolerance(self.measure, self.seen.mean, min_drop)
            if self._is_precise(self.seen, tolerance):
                self.anchor = self.seen
        if self.at - self.week_began_at >= _WEEK:
            self._close_week(min_drop)

    def observe(self, batch: Batch, by_release: Mapping[str, Batch], terms: Terms) -> Ending | None:
        """Return how a slump ended, if one did."""
        if self.slump:
            return self._follow(self.slump, batch, by_release, terms)
        if self.seen.count >= _WARM_COUNT and self.seen.weight >= _WARM_WEIGHT:
            self.slump = self._test(batch, by_release, terms)
        if self.slump:
            self.evidence, self.trials, self.at = Evidence(), {}, max(self.at, batch.at)
        else:
            self.learn(batch, terms.min_drop)
        return None

    def accept(self) -> None:
        if self.slump:
            self._restart(self.slump.present)

    def end_slump(self) -> None:
        """Go back to the baseline. Nothing seen during the slump enters it."""
        if self.slump:
            anchor = self.anchor
            self._restart(self.slump.before)
            self.anchor = anchor

    def _restart(self, baseline: Tally) -> None:
        self.seen = self.before_week = baseline
        self.anchor, self.slump, self.evidence, self.trials, self.week_began_at = None, None, Evidence(), {}, self.at

    def _close_week(self, min_drop: float) -> None:
        """Whole weeks hold every hour and weekday. A better one raises the baseline; a worse one never lowers it."""
        week = self.seen - self.before_week
        if week.weight < _LEAST_WEIGHT_OF_A_WEEK:
            return
        tolerance = scale.tolerance(self.measure, self.baseline.mean, min_drop)
        if week.clearly_above(self.anchor or self.before_week, tolerance):
            self._restart(week)
        self.before_week, self.week_began_at = self.seen, self.at

    def _is_precise(self, baseline: Tally, tolerance: float) -> bool:
        return baseline.error + scale.reach(self.measure, baseline) / baseline.weight < tolerance / 4

    def _expected(self, batch: Tally) -> float:
        """While it is learned, the baseline takes in the values under test, which allows for its own error."""
        if self.anchor:
            return self.anchor.mean
        part = (batch.count - 1) / (2 * batch.count)  # What the average value in the batch has before it.
        total, weight = self.seen.total + part * batch.total, self.seen.weight + part * batch.weight
        # A clean record does not prove that failure is impossible.
        return total / (weight + scale.reach(self.measure, self.seen) / 2)

    def _test(self, batch: Batch, by_release: Mapping[str, Batch], terms: Terms) -> Slump | None:
        expected = self._expected(batch.tally)
        tolerance = scale.tolerance(self.measure, expected, terms.min_drop)
        if self.anchor is None and (marks := self.evidence.longest_streak()) and self._is_precise(marks[0], tolerance):
            # What was known before the suspect stretch is enough, and a small drop must not drag it down.
            expected = max(expected, marks[0].mean - 2 * marks[0].error)
        line = expected - tolerance
        if line <= 0:
            return None
        limit = min(1.0, line + scale.reach(self.measure, self.anchor or self.seen))
        seen = self.seen + batch.tally
        if self.trials:
            self.trials = {name: trial for name, trial in self.trials.items() if name in terms.releases}
        for name in terms.releases:
            trial = self.trials.get(name) or self.trials.setdefault(name, Trial(at=self.at))
            marks = (trial.own, trial.others)
            if (own := by_release.get(name)) is None:
                trial.others += batch.tally
                continue
            allowance = _allowance(terms, own, trial.at, trial.own)
            trial.own += own.tally
            trial.others += batch.tally - own.tally
            trial.at = max(trial.at, own.at)
            if bet := trial.evidence.weigh(own, line, limit, allowance, marks):
                after, others = trial.own - bet.marks[0], trial.others - bet.marks[1]
                if others.clearly_above(after, tolerance):
                    slump = self._slump(bet.since, seen, after)
                    slump.release, slump.release_seen_at, slump.others = name, own.at, others
                    return slump
        if bet := self.evidence.weigh(batch, line, limit, _allowance(terms, batch, self.at, self.seen), (self.seen,)):
            return self._slump(bet.since, seen, seen - bet.marks[0])
        return None

    def _slump(self, began_at: float, seen: Tally, after: Tally) -> Slump:
        return Slump(began_at=began_at, before=self.anchor or seen - after, after=after, trough=after)

    def _follow(self, slump: Slump, batch: Batch, by_release: Mapping[str, Batch], terms: Terms) -> Ending | None:
        tolerance = scale.tolerance(self.measure, slump.before.mean, terms.min_drop)
        own = batch if slump.release is None else by_release.get(slump.release)
        if own is None:
            ending = slump.follow_others(batch.tally, batch.at, tolerance)
        else:
            slump.others += batch.tally - own.tally
            allowance = _earned(terms, batch, self.at)
            ending = slump.follow(own, tolerance, scale.reach(self.measure, slump.before), allowance)
        self.at = max(self.at, batch.at)
        if ending:
            self.end_slump()
        return ending


def _earned(terms: Terms, batch: Batch, last_at: float) -> float:
    return terms.false_alarms_per_second * min(_LONGEST_PAUSE, max(0.0, batch.at - last_at))


def _allowance(terms: Terms, batch: Batch, last_at: float, spent: Tally) -> float:
    opening = opening_allowance(terms.opening_chance, _OPENING_SPAN, spent.weight, batch.tally.weight)
    return _earned(terms, batch, last_at) + opening
