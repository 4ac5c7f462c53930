"""Learns the baseline of one measure, and tests all traffic and each release against it."""

from __future__ import annotations

from collections.abc import Collection, Container, Mapping, Sequence
from typing import NamedTuple

import msgspec

from tracegrade.durations import DAY, HOUR, WEEK
from tracegrade.regression.detector import scale
from tracegrade.regression.detector.active_regression import ActiveRegression
from tracegrade.regression.detector.adjustment import Adjustment, Part, adjusted, parts_within
from tracegrade.regression.detector.e_detector import EDetector, one_time_budget_share
from tracegrade.regression.detector.kind_levels import KindLevels
from tracegrade.regression.detector.moments import Batch, Moments, Stratum
from tracegrade.regression.detector.stated_level import StatedLevel
from tracegrade.regression.detector.timeline import Timeline
from tracegrade.regression.detector.topic_tests import TESTED, TopicTests
from tracegrade.store.regression_records import Ending, Measure

WARMUP_COUNT, _WARMUP_WEIGHT = 50, 15
_MIN_WEIGHT_OF_A_WEEK = 200
# Half of a one-time budget goes to this many values. A release is likeliest to be bad from its start.
_ONE_TIME_BUDGET_SPAN, _NEW_RELEASE_BUDGET_SPAN = 1000, 10
# A longer pause adds no more false-alarm budget, or the first failure after it would count for too much.
_MAX_PAUSE_SECONDS = HOUR
_TOPICS_SHARE_OF_BUDGET = 0.2
# A release with no more traffic than this beside it speaks for the whole agent.
_MAX_OTHERS_IN_A_ROLLOUT = 0.1


class Parameters(NamedTuple):
    """The smallest drop that matters, and the false-alarm budget of each test."""

    min_drop: float
    false_alarms_per_second: float
    one_time_budget: float = 0.0
    """Further false alarms, spent mostly on the first values. A new, busy agent has had no time to build a budget."""
    releases: Collection[str] = ()
    """The releases that get a test of their own."""
    kinds: Container[int] = ()
    """The kinds of request that are still known."""
    new_release: bool = False
    """Whether a release has just begun to serve. A fall is then not put down to the hour."""


class ReleaseComparison(msgspec.Struct, omit_defaults=True):
    """The test of one release, with its values and those of the releases that served at the same time."""

    own: Moments = Moments()
    others: Moments = Moments()
    at: float = 0.0
    e_detector: EDetector = msgspec.field(default_factory=EDetector, name="evidence")


class Series(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One measure of one agent: its baseline, its tests, and its regression while it has one."""

    measure: Measure
    seen: Moments = Moments()
    """All values since the last restart, less those that came during a regression."""
    fixed_baseline: Moments | None = msgspec.field(default=None, name="anchor")
    """Set once the baseline is precise enough to stop learning, so that a slow slide cannot move it."""
    at: float = 0.0
    week_began_at: float = 0.0
    before_week: Moments = Moments()
    """`seen` when this week began."""
    e_detector: EDetector = msgspec.field(default_factory=EDetector, name="evidence")
    """The test of all traffic."""
    comparisons: dict[str, ReleaseComparison] = msgspec.field(default_factory=dict, name="trials")
    regression: ActiveRegression | None = msgspec.field(default=None, name="slump")
    timeline: Timeline = msgspec.field(default_factory=Timeline)
    stated: StatedLevel | None = None
    adjustment: Adjustment = msgspec.field(default_factory=Adjustment)
    topics: TopicTests = msgspec.field(default_factory=TopicTests)

    @property
    def baseline(self) -> Moments:
        return self.regression.before if self.regression else self._baseline_from(self.seen)

    @property
    def warmup(self) -> float:
        """How much of the history that testing needs has been seen, from 0 to 1."""
        if self.regression or self.stated:
            return 1.0
        return min(1.0, self.seen.count / WARMUP_COUNT, self.seen.weight / _WARMUP_WEIGHT)

    def seed(self, batch: Batch, min_drop: float) -> None:
        """Learn from the batch, without testing it."""
        parts = self.adjustment.parts(batch, self.baseline)
        self.adjustment.learn(batch, parts, healthy=True)
        if parts:
            self._learn(adjusted(parts, self.measure), min_drop)

    def _learn(self, batch: Batch, min_drop: float) -> None:
        if not self.seen.count:
            self.week_began_at = batch.at
        self.seen += batch.moments
        self.at = max(self.at, batch.at)
        if self.stated and self.seen.count >= self.stated.until_count and self.seen.weight >= _WARMUP_WEIGHT:
            self.stated = None
        # Wait a day before fixing the baseline, so that it holds every hour.
        if self.fixed_baseline is None and self.at - self.week_began_at >= DAY:
            tolerance = scale.tolerance(self.measure, self.seen.mean, min_drop)
            if self._is_precise(self.seen, tolerance):
                self.fixed_baseline = self.seen
        if self.at - self.week_began_at >= WEEK:
            self._close_week(min_drop)

    def observe(self, batch: Batch, by_release: Mapping[str, Batch], parameters: Parameters) -> Ending | None:
        """Adjust the batch for its kinds of request and its hour, and test it. Return how a regression ended."""
        adjustment, ending, healthy = self.adjustment, None, self.regression is None
        if parts := adjustment.parts(batch, self.baseline):
            whole = adjusted(parts, self.measure)
            by_release = {
                name: whole if own is batch else adjusted(own_parts, self.measure)
                for name, own in by_release.items()
                if (own_parts := parts if own is batch else parts_within(own, parts))
            }
            ending = self.observe_adjusted(whole, by_release, parameters, parts)
        adjustment.learn(batch, parts, healthy=healthy and self.regression is None)
        adjustment.kinds.keep(parameters.kinds)
        if ending:
            adjustment.cycles.release(learn=ending is Ending.RECOVERED and not parameters.new_release)
        return ending

    def observe_adjusted(
        self, batch: Batch, by_release: Mapping[str, Batch], parameters: Parameters, parts: Sequence[Part] = ()
    ) -> Ending | None:
        """Test the batch for a drop, or for recovery during a regression. Return how one ended, if it did."""
        tolerance = scale.tolerance(self.measure, self.baseline.mean, parameters.min_drop)
        self.timeline.add(batch, by_release, self.regression, tolerance)
        if self.regression:
            self.topics.follow(parts)
            return self._test_for_end(self.regression, batch, by_release, parameters)
        if self.warmup == 1:
            self.regression = self._test_for_drop(batch, by_release, parameters, parts)
        if self.regression:
            if self.measure in TESTED:
                self.topics.begin(self.adjustment.kinds, parts, batch.at)
            self.e_detector, self.comparisons, self.at = EDetector(), {}, max(self.at, batch.at)
        else:
            self._learn(batch, parameters.min_drop)
        return None

    def restart_at(self, level: Moments, by_kind: Mapping[Stratum, Moments] | None = None, errors: float = 2) -> None:
        """Take this level as the baseline, with no warm-up, and each kind's if known. That ends any regression."""
        self._restart(level)
        self.adjustment.restart(level.mean)
        self.stated = StatedLevel.measured(self.measure, level, errors)
        if by_kind:
            self.adjustment.kinds = KindLevels.around(level.mean, by_kind)

    def end_regression(self) -> None:
        """Go back to the baseline. Nothing seen during the regression enters it."""
        if self.regression:
            fixed = self.fixed_baseline
            self._restart(self.regression.before)
            self.fixed_baseline = fixed

    def _restart(self, baseline: Moments) -> None:
        self.seen = self.before_week = baseline
        self.fixed_baseline = self.regression = None
        self.e_detector, self.comparisons, self.week_began_at = EDetector(), {}, self.at
        self.topics = TopicTests()

    def _baseline_from(self, learned: Moments) -> Moments:
        return self.fixed_baseline or (self.stated.or_learned(learned) if self.stated else learned)

    def _close_week(self, min_drop: float) -> None:
        """Raise the baseline after a clearly better week; never lower it. A whole week holds every hour and weekday."""
        week = self.seen - self.before_week
        if week.weight < _MIN_WEIGHT_OF_A_WEEK:
            return
        tolerance = scale.tolerance(self.measure, self.baseline.mean, min_drop)
        if better := week.clearly_above(self.fixed_baseline or self.before_week, tolerance):
            self._restart(week)
        self.adjustment.kinds.close_week(drop_earlier=better)
        self.before_week, self.week_began_at = self.seen, self.at

    def _is_precise(self, baseline: Moments, tolerance: float) -> bool:
        """Say whether the standard error, plus the effect of one extreme value, is small beside the tolerance."""
        return baseline.error + scale.clip_range(self.measure, baseline) / baseline.weight < tolerance / 4

    def _expected_mean(self, batch: Moments) -> float:
        """Estimate the healthy mean. Until it is fixed it includes the values under test, to allow for its error."""
        if self.fixed_baseline:
            return self.fixed_baseline.mean
        part = (batch.count - 1) / (2 * batch.count)  # The share of the batch that precedes its average value.
        total, weight = self.seen.total + part * batch.total, self.seen.weight + part * batch.weight
        # Add half a failure, as a clean record does not prove that failure is impossible.
        return total / (weight + scale.clip_range(self.measure, self.seen) / 2)

    def _test_for_drop(
        self, batch: Batch, by_release: Mapping[str, Batch], parameters: Parameters, parts: Sequence[Part]
    ) -> ActiveRegression | None:
        """Test whether the mean is within the tolerance of the baseline: by release, overall and by topic."""
        expected = self._expected_mean(batch.moments)
        tolerance = scale.tolerance(self.measure, expected, parameters.min_drop)
        earlier = self.e_detector.totals_at_earliest_onset() if self.fixed_baseline is None else ()
        if earlier and earlier[0].weight and self._is_precise(earlier[0], tolerance):
            # Prefer the history from before a possible onset, so that a small drop cannot drag the baseline down.
            expected = max(expected, earlier[0].mean - 2 * earlier[0].error)
        if self.stated and self.fixed_baseline is None:
            expected = max(expected, self.stated.floor)
        if not parameters.new_release:
            expected -= self.adjustment.swing(self.measure, tolerance, self.seen)
        null_mean = min(1.0, expected) - tolerance
        if null_mean <= 0:
            return None
        bound = min(1.0, null_mean + scale.clip_range(self.measure, self.fixed_baseline or self.seen))
        seen = self.seen + batch.moments
        if self.comparisons:
            self.comparisons = {name: each for name, each in self.comparisons.items() if name in parameters.releases}
        for name in parameters.releases:
            comparison = self.comparisons.get(name) or self.comparisons.setdefault(name, ReleaseComparison(at=self.at))
            totals = (comparison.own, comparison.others)
            if (own := by_release.get(name)) is None:
                comparison.others += batch.moments
                continue
            span = _NEW_RELEASE_BUDGET_SPAN if parameters.new_release else _ONE_TIME_BUDGET_SPAN
            budget = _budget(parameters, own, comparison.at, comparison.own, span)
            comparison.own += own.moments
            comparison.others += batch.moments - own.moments
            comparison.at = max(comparison.at, own.at)
            if alarm := comparison.e_detector.update(own, null_mean, bound, budget, totals):
                after, others = comparison.own - alarm.totals_at_onset[0], comparison.others - alarm.totals_at_onset[1]
                if others.clearly_above(after, tolerance):  # Otherwise the drop is not this release's alone.
                    regression = self._new_regression(alarm.onset, seen, after)
                    regression.release, regression.release_seen_at, regression.others = name, own.at, others
                    return regression
                if others.weight <= after.weight * _MAX_OTHERS_IN_A_ROLLOUT:
                    return self._new_regression(alarm.onset, seen, after + others)
        budget, levels, topic = _budget(parameters, batch, self.at, self.seen), self.adjustment.kinds, None
        if self.measure in TESTED and len(levels.topics) > 1:
            topic = self.topics.update(
                parts, levels, (expected, tolerance), budget * _TOPICS_SHARE_OF_BUDGET, self.seen
            )
            budget *= 1 - _TOPICS_SHARE_OF_BUDGET
        if alarm := self.e_detector.update(batch, null_mean, bound, budget, (self.seen,)):
            return self._new_regression(alarm.onset, seen, seen - alarm.totals_at_onset[0])
        if topic:
            return self._new_regression(topic.onset, seen, seen - topic.seen)
        return None

    def _new_regression(self, began_at: float, seen: Moments, after: Moments) -> ActiveRegression:
        before = self._baseline_from(seen - after)
        return ActiveRegression(began_at=began_at, before=before, after=after, current_level=after)

    def _test_for_end(
        self, regression: ActiveRegression, batch: Batch, by_release: Mapping[str, Batch], parameters: Parameters
    ) -> Ending | None:
        tolerance = scale.tolerance(self.measure, regression.before.mean, parameters.min_drop)
        own = batch if regression.release is None else by_release.get(regression.release)
        if own is None:
            ending = regression.observe_other_releases(batch.moments, batch.at, tolerance)
        else:
            regression.others += batch.moments - own.moments
            budget = _time_budget(parameters, batch, self.at)
            ending = regression.observe(own, tolerance, scale.clip_range(self.measure, regression.before), budget)
        self.at = max(self.at, batch.at)
        if ending is Ending.RECOVERED and self.topics.still_down(self.at):
            return None
        ending = ending or (Ending.RECOVERED if self.topics.are_back() else None)
        if ending:
            self.end_regression()
        return ending


def _time_budget(parameters: Parameters, batch: Batch, last_at: float) -> float:
    """Return the false-alarm budget for the time since the last batch."""
    return parameters.false_alarms_per_second * min(_MAX_PAUSE_SECONDS, max(0.0, batch.at - last_at))


def _budget(
    parameters: Parameters, batch: Batch, last_at: float, seen: Moments, span: float = _ONE_TIME_BUDGET_SPAN
) -> float:
    """Return a batch's whole false-alarm budget."""
    share = one_time_budget_share(parameters.one_time_budget, span, seen.weight, batch.moments.weight)
    return _time_budget(parameters, batch, last_at) + share
