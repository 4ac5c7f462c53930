"""Monitors one watch: an evaluator, or a kind of behaviour."""

from __future__ import annotations

import copy
from collections.abc import Mapping

import msgspec

from tracegrade.regression.detector import scale
from tracegrade.regression.detector.moments import Batch
from tracegrade.regression.detector.series import Parameters, Series
from tracegrade.store.behaviours import rises
from tracegrade.store.regression_records import Drop, Ending, Measure, WatchStatus

_MAX_VERSIONS = 4
# An earlier version becomes current again once it has scored alone for this long. During a restart, two interleave.
_ALONE_SECONDS, _ALONE_SCORES = 600, 10


class VersionSeries(msgspec.Struct, omit_defaults=True):
    """The series of one evaluator version. Scores of different versions are not comparable."""

    name: str | None = None
    series: list[Series] = []
    live: bool = False
    """False for one that has only been seeded."""

    def series_for(self, batches: Mapping[Measure, Batch]) -> list[Series]:
        """Return the series to update. The mean score gets its own once it first differs from the pass rate."""
        if not self.series:
            self.series = [Series(measure=next(iter(batches)))]
        if Measure.MEAN_SCORE not in batches:
            self.series += [Series(measure=measure) for measure in list(batches)[len(self.series) :]]
        elif len(self.series) < len(batches) and batches[Measure.MEAN_SCORE] is not batches[Measure.PASS_RATE]:
            self.series.append(msgspec.structs.replace(copy.deepcopy(self.series[0]), measure=Measure.MEAN_SCORE))
        return self.series


class WatchMonitor(msgspec.Struct, omit_defaults=True):
    """The baselines of each version of one watch, and the one regression that its measures share."""

    versions: list[VersionSeries] = []
    """The current one first."""
    at: float = 0.0
    """When the current version last scored."""
    ignored_scores: int = msgspec.field(default=0, name="passed_over")
    """Scores of earlier versions since then."""
    detected_at: float | None = None
    measure: Measure | None = None
    """The one that the drop is reported in."""
    ending: Ending | None = None

    @property
    def series(self) -> list[Series]:
        return self.versions[0].series

    def observe(
        self,
        version: str | None,
        batches: Mapping[Measure, Batch],
        by_release: Mapping[str, Mapping[Measure, Batch]],
        parameters: Parameters,
        now: float,
    ) -> None:
        if not self._select_version(version, next(iter(batches.values())).moments.count, now):
            return
        ending = None
        for series in self.versions[0].series_for(batches):
            if self.measure and rises(self.measure) != rises(series.measure):
                continue  # It would learn the regression as normal, and take the recovery for a change.
            parts = {release: own[series.measure] for release, own in by_release.items()}
            ending = series.observe(batches[series.measure], parts, parameters) or ending
        dropped = [series.measure for series in self.series if series.regression]
        if dropped:
            self.detected_at = now if self.detected_at is None else self.detected_at
            self.measure = self.measure if self.measure in dropped else dropped[0]
        elif ending:
            self.end(ending)

    def seed(self, version: VersionSeries, now: float) -> None:
        """Take baselines learned from history. A version that has not scored live yet does not become current."""
        if self.versions and self.versions[0].name == version.name:
            self.end(Ending.SUPERSEDED)
            version.live = self.versions[0].live
        after_current = bool(self.versions) and self.versions[0].live and not version.live
        self._insert(version, int(after_current))
        self.at = max(self.at, now)

    def accept(self) -> None:
        """Take the current level as the baseline. Other measures relearn theirs, or they would alarm on it too."""
        if self.detected_at is None:
            return
        self.versions[0].series = [each if each.regression else Series(measure=each.measure) for each in self.series]
        for series in self.series:
            series.accept()
        self.end(Ending.ACCEPTED)

    def end(self, ending: Ending) -> None:
        """End the regression in every measure, if there is one."""
        if self.detected_at is not None:
            for series in self.series:
                series.end_regression()
            self.detected_at, self.measure, self.ending = None, None, ending

    def status(self, name: str) -> WatchStatus:
        return WatchStatus(
            name=name,
            version=self.versions[0].name,
            warmup=max(series.warmup for series in self.series),
            baselines={
                series.measure: scale.in_own_units(series.measure, series.baseline.mean)
                for series in self.series
                if series.warmup == 1
            },
            drop=self._drop(),
            ending=self.ending,
        )

    def _drop(self) -> Drop | None:
        for series in self.series:
            if series.measure is self.measure and series.regression and self.detected_at is not None:
                return Drop(
                    measure=series.measure,
                    began_at=min(series.regression.began_at, self.detected_at),
                    detected_at=self.detected_at,
                    before=scale.level(series.measure, series.regression.before),
                    after=scale.level(series.measure, series.timeline.fell_to(series.regression)),
                    now=scale.level(series.measure, series.regression.level_to_accept),
                    count=series.regression.after.count,
                    timeline=series.timeline.periods(series.measure, series.regression),
                    release=series.regression.release,
                )
        return None

    def _select_version(self, name: str | None, count: int, now: float) -> bool:
        """Make this version current, or return False if its scores are to be ignored. A new one takes over at once."""
        if not self.versions or self.versions[0].name != name:
            version = next((each for each in self.versions if each.name == name), VersionSeries(name))
            self.ignored_scores += count
            if version.live and (self.ignored_scores < _ALONE_SCORES or now - self.at < _ALONE_SECONDS):
                return False
            self.end(Ending.SUPERSEDED)
            self._insert(version, 0)
        self.versions[0].live, self.at, self.ignored_scores = True, max(self.at, now), 0
        return True

    def _insert(self, version: VersionSeries, index: int) -> None:
        self.versions = [each for each in self.versions if each.name != version.name]
        self.versions.insert(index, version)
        if len(self.versions) > _MAX_VERSIONS:
            retired = [each for each in self.versions[2:] if each.live]
            self.versions.remove(retired[-1] if retired else self.versions[-1])
