"""What is kept for one watch: a baseline for each evaluator version, and the one drop that its measures share."""

from __future__ import annotations

import copy
from collections.abc import Mapping

import msgspec

from tracegrade.regression.detector import scale
from tracegrade.regression.detector.series import Series, Terms
from tracegrade.regression.detector.tally import Batch
from tracegrade.store.regression_records import Drop, Ending, Measure, WatchStatus

_MOST_VERSIONS = 4
# An earlier version is back for good, and not just interleaved by a restart, once it has been alone this long.
_ALONE_SECONDS, _ALONE_SCORES = 600, 10


class Version(msgspec.Struct, omit_defaults=True):
    name: str | None = None
    series: list[Series] = []
    live: bool = False
    """False for one that has only been seeded."""

    def match(self, batches: Mapping[Measure, Batch]) -> list[Series]:
        """Return the series to feed. The mean gets its own once it parts from the pass rate."""
        if not self.series:
            self.series = [Series(measure=next(iter(batches)))]
        if len(self.series) < len(batches) and batches[Measure.MEAN_SCORE] is not batches[Measure.PASS_RATE]:
            self.series.append(msgspec.structs.replace(copy.deepcopy(self.series[0]), measure=Measure.MEAN_SCORE))
        return self.series


class Track(msgspec.Struct, omit_defaults=True):
    versions: list[Version] = []
    """The current one first."""
    at: float = 0.0
    """When the current version last scored."""
    passed_over: int = 0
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
        terms: Terms,
        now: float,
    ) -> None:
        if not self._admit(version, next(iter(batches.values())).tally.count, now):
            return
        ending = None
        for series in self.versions[0].match(batches):
            parts = {release: own[series.measure] for release, own in by_release.items()}
            ending = series.observe(batches[series.measure], parts, terms) or ending
        fallen = [series.measure for series in self.series if series.slump]
        if fallen:
            self.detected_at = now if self.detected_at is None else self.detected_at
            self.measure = self.measure if self.measure in fallen else fallen[0]
        elif ending:
            self.end(ending)

    def seed(self, version: Version, now: float) -> None:
        if self.versions and self.versions[0].name == version.name:
            self.end(Ending.SUPERSEDED)
            version.live = self.versions[0].live
        waits = bool(self.versions) and self.versions[0].live and not version.live
        self._place(version, int(waits))
        self.at = max(self.at, now)

    def accept(self) -> None:
        """Measures that have not fallen yet would only raise the same change again, so all move to its level."""
        if self.detected_at is None:
            return
        self.versions[0].series = [each if each.slump else Series(measure=each.measure) for each in self.series]
        for series in self.series:
            series.accept()
        self.end(Ending.ACCEPTED)

    def end(self, ending: Ending) -> None:
        if self.detected_at is not None:
            for series in self.series:
                series.end_slump()
            self.detected_at, self.measure, self.ending = None, None, ending

    def watch(self, name: str) -> WatchStatus:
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
            if series.measure is self.measure and series.slump and self.detected_at is not None:
                return Drop(
                    measure=series.measure,
                    began_at=min(series.slump.began_at, self.detected_at),
                    detected_at=self.detected_at,
                    before=scale.level(series.measure, series.slump.before),
                    after=scale.level(series.measure, series.slump.after),
                    release=series.slump.release,
                )
        return None

    def _admit(self, name: str | None, count: int, now: float) -> bool:
        """A version new to live traffic takes over at once."""
        if not self.versions or self.versions[0].name != name:
            version = next((each for each in self.versions if each.name == name), Version(name))
            self.passed_over += count
            if version.live and (self.passed_over < _ALONE_SCORES or now - self.at < _ALONE_SECONDS):
                return False
            self.end(Ending.SUPERSEDED)
            self._place(version, 0)
        self.versions[0].live, self.at, self.passed_over = True, max(self.at, now), 0
        return True

    def _place(self, version: Version, index: int) -> None:
        self.versions = [each for each in self.versions if each.name != version.name]
        self.versions.insert(index, version)
        if len(self.versions) > _MOST_VERSIONS:
            retired = [each for each in self.versions[2:] if each.live]
            self.versions.remove(retired[-1] if retired else self.versions[-1])
