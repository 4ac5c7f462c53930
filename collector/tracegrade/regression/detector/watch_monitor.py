"""Monitors one watch: an evaluator, or a kind of behaviour."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Set

import msgspec

from tracegrade.regression.detector import scale
from tracegrade.regression.detector.conversion import Rescored, convert_version
from tracegrade.regression.detector.moments import Batch, Moments
from tracegrade.regression.detector.present import lone_bad_release, present_level
from tracegrade.regression.detector.series import Parameters, Series
from tracegrade.regression.detector.stated_level import POLICY_HOLDS
from tracegrade.regression.detector.version_series import VersionSeries
from tracegrade.store.behaviours import rises
from tracegrade.store.regression_records import Drop, Ending, Measure, WatchStatus

_MAX_VERSIONS = 4
# An earlier version becomes current again once it has scored alone for this long. During a restart, two interleave.
_ALONE_SECONDS, _ALONE_SCORES = 600, 10


class _Accepted(msgspec.Struct):
    """A watch as it was before its regression was accepted, so that this can be undone."""

    version: VersionSeries
    detected_at: float
    measure: Measure | None
    level_since: float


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
    accepted: _Accepted | None = None
    level_since: float = 0.0
    """Earlier traffic is no sample of the baseline, as it was at another level."""
    converted_at: float = 0.0
    """Earlier scores are of a version that scored differently."""
    muted_at: dict[str, float] = {}
    """By a mute's id, the end of the healthy traffic that was watched without it."""

    @property
    def series(self) -> list[Series]:
        return self.versions[0].series

    @property
    def onset(self) -> float:
        """When the regression began, or infinity if there is none."""
        every = self.versions[0].every_series()
        return min((series.regression.began_at for _, series in every if series.regression), default=math.inf)

    @classmethod
    def of_policy(cls, version: str | None) -> WatchMonitor:
        """Return the monitor of a new policy, which is expected to hold."""
        return cls([VersionSeries(version, [Series(measure=Measure.PASS_RATE, stated=POLICY_HOLDS)], live=True)])

    def observe(
        self,
        version: str | None,
        batches: Mapping[Measure, Batch],
        by_release: Mapping[str, Mapping[Measure, Batch]],
        parameters: Parameters,
        now: float,
        *,
        await_rescoring: bool = False,
    ) -> None:
        """Test the values. With `await_rescoring`, a new version is left to `change_version` for a while."""
        if self._select_version(version, next(iter(batches.values())).moments.count, now, await_rescoring):
            self._follow_series(self.versions[0].observe(batches, by_release, parameters), now)

    def change_version(self, name: str | None, rescored: Rescored, min_drop: float, *, policy: bool = False) -> None:
        """Carry the baselines and the regression over to another version of the evaluator.

        Rescored traffic converts them at once. Without it the old ones stand until the new level is known.
        """
        old, known = self.versions[0], next((each for each in self.versions if each.name == name), None)
        if known and not known.live:  # Seeded for this change.
            self.end(Ending.SUPERSEDED)
            self._insert(known, 0)
            self.accepted = None
            return
        new = msgspec.structs.replace(copy.deepcopy(old), name=name)
        converted = convert_version(new, rescored, self._since, min_drop)
        if converted is None and self.detected_at is not None:
            new.earlier = new.earlier or new.baselines()
        elif converted is None and known and known.series:
            new = known
        elif converted is None:
            new.relearn(new.earlier or new.baselines())
        if policy and self.detected_at is None and rescored.never_fails:
            new.expect_to_hold()
        if converted is not True:
            self.accepted, self.converted_at = None, self.at
        elif self.accepted:
            self.accepted.version.name = name
        for _, series in old.every_series():
            series.end_regression()
        self._insert(new, 0)
        self._follow_series(Ending.SUPERSEDED, self.at)

    def note_mutes(self, before: Set[str], after: Set[str]) -> None:
        """Note which mutes are in force from now on. Call it before the change of version that they make."""
        now = min(self.onset, math.nextafter(self.at, math.inf))
        kept = {mute: at for mute, at in self.muted_at.items() if mute in after}
        self.muted_at = kept | dict.fromkeys(after - before, now)

    def seed(self, version: VersionSeries, now: float) -> None:
        """Take baselines learned from history. A version that has not scored live yet does not become current."""
        if self.versions and self.versions[0].name == version.name:
            self.end(Ending.SUPERSEDED)
            version.live, self.accepted = self.versions[0].live, None
        after_current = bool(self.versions) and self.versions[0].live and not version.live
        self._insert(version, int(after_current))
        self.at = max(self.at, now)

    def accept(self, *, keep_baseline: bool = False) -> None:
        """Take the present level of every measure as its baseline: for a canary alone, if only that fell."""
        regressed, version = self._regressed(), self.versions[0]
        if regressed is None or self.detected_at is None:
            return
        self.accepted = _Accepted(copy.deepcopy(version), self.detected_at, self.measure, self.level_since)
        if keep_baseline:
            self.end(Ending.ACCEPTED)
            return
        owner, release, since = regressed[0], self._release_to_accept(*regressed), self._since
        accepted = copy.deepcopy(version.series if owner is None else version.own[owner])
        for index, series in enumerate(accepted):
            opposite = rises(series.measure) != rises(regressed[1].measure)
            if level := present_level(regressed[1] if opposite else series, since, release):
                by_kind = series.topics.present_levels(series.adjustment.kinds) if release is None else None
                # Values that raised an alarm tend to lie under their true level, so one error is allowance enough.
                series.restart_at(level.mirrored() if opposite else level, by_kind, errors=1)
            else:  # It would alarm on the accepted change too, so it learns anew.
                accepted[index] = Series(measure=series.measure, timeline=series.timeline)
        version.earlier = {}
        self.end(Ending.ACCEPTED)
        if release is None:
            version.series, self.level_since = accepted, self.at
        else:
            version.set_own(release, accepted)
        for earlier in self.versions[1:]:
            earlier.series = [] if earlier.live else earlier.series

    def undo_accept(self, detected_at: float) -> bool:
        """Restore the baselines, and the accepted regression that was detected then. It replaces any later one."""
        if self.accepted and self.accepted.detected_at == detected_at:
            was, self.accepted = self.accepted, None
            # Keep the timelines of the traffic since, so that the level now is not that of when it was accepted.
            for restored, series in zip(was.version.series, self.series, strict=False):
                restored.timeline = series.timeline
            self.versions[0], self.measure, self.level_since = was.version, was.measure, was.level_since
            self.detected_at, self.ending = was.detected_at, Ending.SUPERSEDED
            return True
        return False

    def end(self, ending: Ending) -> None:
        """End the regression in every measure, if there is one."""
        if self.detected_at is None:
            return
        version = self.versions[0]
        for _, series in version.every_series():
            series.end_regression()
        if version.earlier:  # The baselines are still an earlier version's.
            version.relearn(version.earlier)
        self.detected_at, self.measure, self.ending = None, None, ending

    def status(self, name: str) -> WatchStatus:
        version = self.versions[0]
        return WatchStatus(
            name=name,
            version=version.name,
            warmup=max(series.warmup for series in self.series),
            baselines={
                measure: scale.in_own_units(measure, baseline.mean)
                for measure, baseline in (version.earlier | version.baselines()).items()
            },
            drop=self._drop(),
            ending=self.ending,
            undoable=self.accepted.detected_at if self.accepted else None,
        )

    @property
    def _since(self) -> float:
        return max(self.onset, self.converted_at)

    def _regressed(self) -> tuple[str | None, Series] | None:
        """Return the series that the drop is reported in, with its release if it is one release's own."""
        every = self.versions[0].every_series()
        return next((each for each in every if each[1].measure is self.measure and each[1].regression), None)

    def _release_to_accept(self, owner: str | None, series: Series) -> str | None:
        return lone_bad_release(series, self._since) if owner is None else owner

    def _follow_series(self, ending: Ending | None, now: float) -> None:
        """Open or end the shared regression, to match the series."""
        dropped = [series.measure for _, series in self.versions[0].every_series() if series.regression]
        if dropped:
            self.detected_at = now if self.detected_at is None else self.detected_at
            self.measure = self.measure if self.measure in dropped else dropped[0]
        elif ending:
            self.end(ending)

    def _drop(self) -> Drop | None:
        if self.detected_at is None or (regressed := self._regressed()) is None:
            return None
        series, release = regressed[1], self._release_to_accept(*regressed)
        assert series.regression is not None
        now = scale.level(series.measure, present_level(series, self._since, release) or Moments())
        return Drop(
            measure=series.measure,
            began_at=min(series.regression.began_at, self.detected_at),
            detected_at=self.detected_at,
            before=scale.level(series.measure, series.regression.before),
            after=scale.level(series.measure, series.timeline.fell_to(series.regression)),
            now=now,
            now_release=release,
            count=series.regression.after.count,
            timeline=series.timeline.periods(series.measure, series.regression),
            release=series.regression.release,
            kinds=series.topics.report(series.measure),
        )

    def _select_version(self, name: str | None, count: int, now: float, await_rescoring: bool) -> bool:
        """Make this version current, or return False if its scores are to be ignored."""
        if not self.versions:
            self.versions = [VersionSeries(name)]
        elif self.versions[0].name != name:
            self.ignored_scores += count
            known = next((each for each in self.versions if each.name == name), None)
            waits = known.live if known else await_rescoring
            if waits and (self.ignored_scores < _ALONE_SCORES or now - self.at < _ALONE_SECONDS):
                return False
            self.change_version(name, Rescored(), 0.0)
        self.versions[0].live, self.at, self.ignored_scores = True, max(self.at, now), 0
        return True

    def _insert(self, version: VersionSeries, index: int) -> None:
        self.versions = [each for each in self.versions if each.name != version.name]
        self.versions.insert(index, version)
        if len(self.versions) > _MAX_VERSIONS:
            retired = [each for each in self.versions[2:] if each.live]
            self.versions.remove(retired[-1] if retired else self.versions[-1])
