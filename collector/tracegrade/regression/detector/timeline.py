"""Follows one measure through an agent's releases, and says which of them made a regression worse."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from tracegrade.regression.detector import scale
from tracegrade.regression.detector.active_regression import ActiveRegression
from tracegrade.regression.detector.moments import Batch, Moments
from tracegrade.regression.detector.phases import Segment, append, deviance, phases, splits, total
from tracegrade.store.regression_records import Effect, Level, Measure, ReleasePeriod

_MAX_DEPLOYMENTS, _MAX_DEPLOYMENTS_WHILE_HEALTHY = 20, 5
_CLEAR_DEVIANCE = 7.0
_PLAUSIBLE_ONSET = 10.6
"""The deviance that bounds a 99% confidence set for a change point (Siegmund, 1988)."""
_MIN_WEIGHT_TO_JUDGE, _MIN_WEIGHT_OF_A_REFERENCE = 3, 15
_RECENT_VALUES = 100
# A release has gone when this many of its values were due and none came.
_MISSED_IF_GONE, _MIN_ABSENCE = 12, 30


class _Deployment(msgspec.Struct, eq=False, omit_defaults=True):
    """One release from when it began to serve until it stopped. A rollback to it begins another."""

    release: str
    segments: list[Segment]
    end: int = 0
    """The position in the stream after its last value."""
    last_at: float = 0.0
    recent: float = 0.0
    """A decaying count: about how many of the hundred values up to `end` were its own."""
    reference: tuple[str, Moments] | None = None
    """The release that it is compared with and its values, once that one is no longer kept."""

    @property
    def start(self) -> int:
        return self.segments[0].position

    def serves_at(self, position: int) -> bool:
        return position - self.end <= max(_MIN_ABSENCE, _MISSED_IF_GONE * _RECENT_VALUES / self.recent)


@dataclass
class _Comparison:
    """A deployment beside the one that it replaced."""

    phases: list[Sequence[Segment]]
    earlier: _Deployment | None = None
    release: str = ""
    reference: Moments | None = None
    effect: Effect | None = None


class Timeline(msgspec.Struct, omit_defaults=True):
    """The recent deployments of one series, kept from before any alarm so that the first bad release is whole."""

    deployments: list[_Deployment] = []
    position: int = 0
    """How many values there have been."""
    since_onset: list[Segment] = []
    """The course of the regression that began at `began_at`."""
    began_at: float | None = None
    margin: float = 0.0
    """The smallest difference between two levels that is reported."""

    def add(
        self, batch: Batch, by_release: Mapping[str, Batch], regression: ActiveRegression | None, tolerance: float
    ) -> None:
        """Take a batch, before the regression has taken it."""
        self.margin = tolerance / 2
        detected = regression is not None and self._follow(regression)
        start = self.position
        self.position += batch.moments.count
        for release, own in by_release.items():
            deployment = next((each for each in reversed(self.deployments) if each.release == release), None)
            if deployment is None or not deployment.serves_at(start):
                deployment = _Deployment(release, [], start)
                self._make_room(regression)
                self.deployments.append(deployment)
            append(deployment.segments, Segment(own.at, start, own.moments), apart=detected)
            decay = math.exp((deployment.end - self.position) / _RECENT_VALUES)
            deployment.recent = deployment.recent * decay + max(1, own.moments.count)
            deployment.end, deployment.last_at = self.position, own.at

    def fell_to(self, regression: ActiveRegression) -> Moments:
        """Return the values from the onset until the level next changed."""
        current = msgspec.structs.replace(self, since_onset=list(map(copy.copy, self.since_onset)))
        current._follow(regression)
        levels = [total(each) for each in phases(current.since_onset, self.margin)]
        # An onset that was dated early leaves a first phase that had not fallen yet.
        return next((each for each in levels if self._clearly_above(regression.before, each)), regression.after)

    def periods(self, measure: Measure, regression: ActiveRegression) -> tuple[ReleasePeriod, ...]:
        """Return each release's levels since the onset, and those that they are compared with, oldest first."""
        comparisons = self._compare(regression)
        references = {each.earlier for each in comparisons.values() if each.effect}
        periods = []
        for deployment, comparison in comparisons.items():
            ends = [*(phase[0].at for phase in comparison.phases[1:]), deployment.last_at]
            for phase, end in zip(comparison.phases, ends, strict=True):
                reference = comparison.reference if comparison.effect and phase is comparison.phases[0] else None
                if reference or end >= regression.began_at or (deployment in references and end == ends[-1]):
                    period = ReleasePeriod(
                        release=deployment.release or None,
                        first_at=phase[0].at,
                        last_at=end,
                        level=scale.level(measure, total(phase)),
                        effect=comparison.effect if reference else None,
                        compared_with=comparison.release or None if reference else None,
                        compared_level=_level(measure, reference),
                        inherited=bool(reference and self._clearly_above(regression.before, reference)),
                    )
                    periods.append(period)
        return tuple(sorted(periods, key=lambda each: each.first_at)) if any(each.release for each in periods) else ()

    def _follow(self, regression: ActiveRegression) -> bool:
        """Catch up with the regression's values. Return whether it is a new one."""
        new = self.began_at != regression.began_at
        if new:
            self.began_at, self.since_onset = regression.began_at, []
        added = regression.after - total(self.since_onset)
        if added.count:
            latest = self.deployments[-1] if self.deployments else None
            released = bool(latest and self.since_onset and self.since_onset[-1].position <= latest.start)
            append(self.since_onset, Segment(0.0, self.position, added), apart=released)
        return new

    def _compare(self, regression: ActiveRegression) -> dict[_Deployment, _Comparison]:
        """Compare each deployment with its predecessor. Only those that bear on the regression get an effect."""
        found: dict[_Deployment, _Comparison] = {}
        for deployment in self.deployments:
            comparison = _Comparison(phases(deployment.segments, self.margin))
            opening = comparison.phases[0]
            if deployment.reference:
                comparison.release, comparison.reference = deployment.reference
                comparison.effect = self._effect([Segment(0.0, 0, comparison.reference)], opening)
            elif earlier := self._predecessor(deployment, found):
                closing = self._closing(earlier, deployment)
                comparison.earlier, comparison.release, comparison.reference = earlier, earlier.release, total(closing)
                comparison.effect = self._effect(closing, opening)
            if comparison.effect is Effect.WORSE and self._fell_too(comparison, deployment):
                comparison.effect = Effect.NO_CLEAR_CHANGE
            found[deployment] = comparison
        passed_on: set[_Deployment | None] = set()
        for deployment, comparison in reversed(found.items()):
            first, *later = comparison.phases
            fallen = regression.before.mean - total(first).mean > self.margin
            if (later[0][0].at if later else deployment.last_at) < regression.began_at:
                # It opened before the onset, so it counts only if the fault is one that it passed on.
                comparison.effect = comparison.effect if fallen and not later and deployment in passed_on else None
            elif not fallen and first[0].at < regression.began_at:
                comparison.effect = None
            elif not fallen and comparison.effect is Effect.WORSE:
                comparison.effect = Effect.NO_CLEAR_CHANGE
            if fallen and comparison.effect in (Effect.NO_CLEAR_CHANGE, Effect.WORSE):
                passed_on.add(comparison.earlier)
        return found

    def _predecessor(self, deployment: _Deployment, earlier: Mapping[_Deployment, _Comparison]) -> _Deployment | None:
        """Return the worst of the deployments that it replaced or, if it replaced none, the busiest beside it."""
        known = [
            each
            for each, comparison in earlier.items()
            if comparison.effect is Effect.WORSE or total(each.segments).weight >= _MIN_WEIGHT_OF_A_REFERENCE
        ]
        serving = [each for each in known if each.serves_at(deployment.start)]
        if not serving:
            return max(known, key=lambda each: each.end, default=None)
        if replaced := [each for each in serving if each.end <= (deployment.start + deployment.end) / 2]:
            return min(replaced, key=lambda each: total(self._closing(each, deployment)).mean)
        return max(serving, key=lambda each: each.recent)

    def _closing(self, earlier: _Deployment, later: _Deployment) -> Sequence[Segment]:
        """Return the phase that the earlier deployment was in when the later one began."""
        before = [each for each in earlier.segments if each.position < later.start]
        return phases(before if total(before).weight >= _MIN_WEIGHT_TO_JUDGE else earlier.segments, self.margin)[-1]

    def _effect(self, closing: Sequence[Segment], opening: Sequence[Segment]) -> Effect:
        """Say how the level changed at a release. A fall that fits another time much better is not the release's."""
        old, new = total(closing), total(opening)
        if self._clearly_above(new, old):
            return Effect.BETTER
        if not self._clearly_above(old, new):
            return Effect.NO_CLEAR_CHANGE
        best = max(deviance(early, late) for early, late in splits([*closing, *opening]))
        return Effect.WORSE if best - deviance(old, new) < _PLAUSIBLE_ONSET else Effect.NO_CLEAR_CHANGE

    def _fell_too(self, comparison: _Comparison, deployment: _Deployment) -> bool:
        """Say whether the earlier release did as badly beside this one, or after a rollback to it."""
        since = [
            segment
            for each in self.deployments
            if each.release == comparison.release
            for segment in each.segments
            if segment.position > deployment.start
        ]
        control, own = total(phases(since, self.margin)[0]), total(comparison.phases[0])
        return (
            comparison.reference is not None
            and control.weight >= _MIN_WEIGHT_OF_A_REFERENCE
            and control.mean < (comparison.reference.mean + own.mean) / 2
            and self._clearly_above(comparison.reference, control)
            and not self._clearly_above(control, own)
        )

    def _clearly_above(self, high: Moments, low: Moments) -> bool:
        enough = min(high.weight, low.weight) >= _MIN_WEIGHT_TO_JUDGE
        return enough and high.mean - low.mean > self.margin and deviance(high, low) >= _CLEAR_DEVIANCE

    def _make_room(self, regression: ActiveRegression | None) -> None:
        """Forget the deployment last seen longest ago: first one too small to judge, and last one that did harm."""
        while len(self.deployments) >= (_MAX_DEPLOYMENTS if regression else _MAX_DEPLOYMENTS_WHILE_HEALTHY):
            by_age = sorted(self.deployments, key=lambda each: each.end)
            dropped = next((each for each in by_age if total(each.segments).weight < _MIN_WEIGHT_TO_JUDGE), None)
            if dropped is None and regression:
                comparisons = self._compare(regression)
                dropped = next((each for each in by_age if comparisons[each].effect is not Effect.WORSE), by_age[1])
                for deployment, comparison in comparisons.items():
                    if comparison.earlier is dropped and comparison.reference:
                        deployment.reference = comparison.release, comparison.reference
            self.deployments.remove(dropped or by_age[0])


def _level(measure: Measure, moments: Moments | None) -> Level | None:
    return scale.level(measure, moments) if moments else None
