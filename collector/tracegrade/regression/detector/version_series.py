"""The baselines of one evaluator version: the shared ones, and those of releases that have their own."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping

import msgspec

from tracegrade.regression.detector.moments import Batch, Moments
from tracegrade.regression.detector.series import Parameters, Series
from tracegrade.regression.detector.stated_level import POLICY_HOLDS
from tracegrade.store.behaviours import rises
from tracegrade.store.regression_records import Ending, Measure

Batches = Mapping[Measure, Batch]

_MAX_OWN_BASELINES = 3
_ALONE_COUNT = 50
_KNOWN_COUNT, _KNOWN_WEIGHT = 20, 10


class VersionSeries(msgspec.Struct, omit_defaults=True):
    """The series of one evaluator version. Scores of different versions are not comparable."""

    name: str | None = None
    series: list[Series] = []
    live: bool = False
    """False for one that has only been seeded."""
    own: dict[str, list[Series]] = {}
    """The series of releases with a baseline of their own, such as an accepted canary. `series` omits their values."""
    alone: tuple[str, int] = ("", 0)
    """Which of those has had all the latest values, and how many."""
    shared_by: str = ""
    """The busiest release in the latest values of `series`."""
    earlier: dict[Measure, Moments] = {}
    """The previous version's baselines, until this one's level is known."""

    def every_series(self) -> Iterator[tuple[str | None, Series]]:
        """Yield each series, with its release if it is one release's own."""
        yield from ((None, series) for series in self.series)
        yield from ((release, series) for release, own in self.own.items() for series in own)

    def baselines(self) -> dict[Measure, Moments]:
        """Return the shared baselines that are ready."""
        return {series.measure: series.baseline for series in self.series if series.warmup == 1}

    def series_for(self, batches: Batches) -> list[Series]:
        return _series_for(self.series, batches)

    def observe(self, batches: Batches, by_release: Mapping[str, Batches], parameters: Parameters) -> Ending | None:
        """Test the values against their baselines. Return how a regression ended, if one did."""
        ending = None
        if self.own:
            ending = self._observe_own(batches, by_release, parameters)
            apart = [own for release, own in by_release.items() if release in self.own]
            by_release = {release: own for release, own in by_release.items() if release not in self.own}
            for own in apart:
                batches = {measure: batch - own[measure] for measure, batch in batches.items()}
            if not _count(batches):
                self._share_lone_baseline()
                return ending
            self.shared_by = max(by_release, key=lambda release: _count(by_release[release]), default="")
        for series in _to_test(self.series_for(batches)):
            parts = {release: own[series.measure] for release, own in by_release.items()}
            ending = series.observe(batches[series.measure], parts, parameters) or ending
        if self.earlier:
            self._state_level_if_known()
        return ending

    def set_own(self, release: str, series: list[Series]) -> None:
        self.own.pop(release, None)
        self.own[release] = series
        if len(self.own) > _MAX_OWN_BASELINES:
            del self.own[next(iter(self.own))]

    def expect_to_hold(self) -> None:
        """Expect a policy to hold, unless its history is long enough to speak for itself."""
        for series in self.series:
            if series.seen.count < POLICY_HOLDS.until_count:
                series.stated, self.earlier = POLICY_HOLDS, {}

    def relearn(self, earlier: dict[Measure, Moments]) -> None:
        """Learn the level anew, and report the earlier one until then."""
        self.series = [Series(measure=series.measure, timeline=series.timeline) for series in self.series]
        self.own, self.earlier = {}, earlier

    def _observe_own(
        self, batches: Batches, by_release: Mapping[str, Batches], parameters: Parameters
    ) -> Ending | None:
        ending, (lone, lone_count), self.alone = None, self.alone, ("", 0)
        for release, every in self.own.items():
            own = by_release.get(release)
            if own and _count(own) == _count(batches):
                self.alone = release, _count(own) + lone_count * (lone == release)
            for series in _to_test(_series_for(every, own) if own else every):
                if series.regression:  # It needs all traffic, to see the release withdrawn.
                    parts = {release: own[series.measure]} if own else {}
                    ending = series.observe(batches[series.measure], parts, parameters) or ending
                elif own:
                    parts = {release: own[series.measure]}
                    series.observe(parts[release], parts, parameters._replace(releases=()))
                if series.regression:
                    series.regression.release = release
        return ending

    def _share_lone_baseline(self) -> None:
        """Hold later releases to the baseline of one that has taken all traffic. The one it replaced keeps its own."""
        release, count = self.alone
        if count >= _ALONE_COUNT and not any(series.regression for _, series in self.every_series()):
            replaced, self.series = self.series, self.own.pop(release)
            if self.shared_by:
                self.set_own(self.shared_by, replaced)
            self.alone, self.shared_by = ("", 0), release

    def _state_level_if_known(self) -> None:
        first = self.series[0].seen
        if first.count < _KNOWN_COUNT or first.weight < _KNOWN_WEIGHT or any(each.regression for each in self.series):
            return
        for series in self.series:
            series.restart_at(series.seen)
        self.earlier = {}


def _series_for(series: list[Series], batches: Batches) -> list[Series]:
    """Return the series to update. The mean score gets its own once it first differs from the pass rate."""
    if not series:
        series.append(Series(measure=next(iter(batches))))
    if Measure.MEAN_SCORE not in batches:
        series += [Series(measure=measure) for measure in list(batches)[len(series) :]]
    elif len(series) < len(batches) and batches[Measure.MEAN_SCORE].weights != batches[Measure.PASS_RATE].weights:
        add_mean_score(series)
    return series


def _to_test(every: list[Series]) -> list[Series]:
    """Leave out the opposite of a regressed measure. It would learn the regression, and alarm on the recovery."""
    regressed = next((series.measure for series in every if series.regression), None)
    return [series for series in every if regressed is None or rises(series.measure) == rises(regressed)]


def add_mean_score(series: list[Series]) -> None:
    """Add the series of the mean score, which has equalled the pass rate so far."""
    series.append(msgspec.structs.replace(copy.deepcopy(series[0]), measure=Measure.MEAN_SCORE))


def _count(batches: Batches) -> int:
    return next(iter(batches.values())).moments.count
