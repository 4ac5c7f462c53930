"""Keeps an agent's latest turns, so that a watch that shows no sign of a drop can test them in one large batch.

A test costs much the same for one turn as for a hundred, and an agent may have fifty watches. So an evaluator waits
while its scores are perfect, and a behaviour while a cheap CUSUM of its plain values stays low. Every value is still
tested, in order.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

import msgspec

from tracegrade.regression.detector import scale
from tracegrade.regression.detector.batching import MAX_RUN, MAX_RUN_SECONDS, Turn, amounts, watches_in
from tracegrade.regression.detector.series import WARMUP_COUNT
from tracegrade.regression.detector.watch_monitor import WatchMonitor
from tracegrade.store.behaviours import BEHAVIOURS, COUNTS
from tracegrade.store.regression_records import BEHAVIOUR, TOOL, UNFINISHED, Measure
from tracegrade.store.score_queue import Observation

Due = list[tuple[set[str], list[Turn]]]
"""Watches, with the turns that they are to test, oldest first."""

# A sum of the e-detector's rescaled values, which is worth less than a factor of e in evidence.
_SUSPICIOUS = 1.0


class _Screen(msgspec.Struct, array_like=True, gc=False):
    """The CUSUM of one measure of behaviour. Stored by position."""

    null_mean: float = 0.0
    span: float = 1.0
    cusum: float = 0.0


class _Wait(msgspec.Struct, array_like=True):
    """One watch's place in the backlog. Stored by position."""

    start: int = 0
    """The first turn that it has not tested."""
    quiet_until: int = 0
    """The turns before this one show no sign of a drop. They are tested apart, so as not to dilute the rest."""
    warmup_left: int = 0
    screens: dict[Measure, _Screen] = {}


class Backlog(msgspec.Struct, omit_defaults=True):
    """The turns that some watch has yet to test, without their words and ids."""

    turns: list[Turn] = []
    waits: dict[str, _Wait] = {}

    def has_room(self, run: list[Turn], invocations: int) -> bool:
        """Say whether the batch would still be short enough to date an onset, and small beside the history."""
        fits = len(self.turns) + len(run) <= min(MAX_RUN, invocations // 2)
        return not self.turns or (fits and abs(run[-1][0][0].at - self.turns[0][0][0].at) < MAX_RUN_SECONDS)

    def add(self, run: list[Turn], monitors: Mapping[str, WatchMonitor], *, new_tools: bool) -> Due:
        """Keep the turns, and return what cannot wait. A tool's first call cannot, if there is room for `new_tools`."""
        self.turns += [((_stripped(each), weight, failed), stratum) for (each, weight, failed), stratum in run]
        end, now = len(self.turns), run[-1][0][0].at
        urgent, whole, calls = _urgent_evaluators(run, monitors), 0.0, defaultdict[str, float](float)
        for (observation, weight, _), _ in run:
            if observation.behaviour:
                whole += weight
                for tool in observation.behaviour.tools:
                    calls[TOOL + tool] += weight
        urgent.update(calls.keys() - monitors.keys() if new_tools else ())
        values = {measure: amounts(run, measure) for measure in COUNTS}
        urgent.update({BEHAVIOURS[measure].watch for measure in COUNTS if values[measure]} - monitors.keys())
        for name, monitor in monitors.items():
            wait, highest = self._wait(name), 0.0
            for measure, screen in wait.screens.items():
                if measure in values:
                    shortfall = sum([(screen.null_mean - value) * weight for _, value, weight in values[measure]])
                else:
                    shortfall = screen.null_mean * whole - calls.get(name, 0.0)
                cusum = screen.cusum + shortfall / screen.span
                screen.cusum = cusum if cusum > 0 else 0.0
                highest = cusum if cusum > highest else highest
            if whole and name.startswith(BEHAVIOUR):
                warm = not wait.screens and end - wait.start >= wait.warmup_left
                if warm or highest >= _SUSPICIOUS or not _may_wait(monitor, now):
                    urgent.add(name)
            if not highest and name not in urgent:
                wait.quiet_until = end
        return self._take(urgent, split=True)

    def take_all(self, monitors: Mapping[str, WatchMonitor]) -> Due:
        """Return all that is untested, and empty the backlog."""
        due = self._take(watches_in(self.turns).union(monitors), split=False)
        self.turns, self.waits = [], {name: wait for name, wait in self.waits.items() if name in monitors}
        for wait in self.waits.values():
            wait.start = wait.quiet_until = 0
        return due

    def follow(self, name: str, monitor: WatchMonitor, min_drop: float) -> None:
        """Start a behaviour's screens anew from its baselines, after a test."""
        wait, first = self._wait(name), monitor.series[0]
        wait.warmup_left, wait.screens = WARMUP_COUNT - first.seen.count, {}
        for series in monitor.series if first.warmup == 1 else ():
            baseline = series.baseline
            null_mean = baseline.mean - scale.tolerance(series.measure, baseline.mean, min_drop)
            span = min(1 - null_mean, scale.clip_range(series.measure, baseline))
            wait.screens[series.measure] = _Screen(null_mean, span or 1.0)

    def _wait(self, name: str) -> _Wait:
        return self.waits.get(name) or self.waits.setdefault(name, _Wait())

    def _take(self, names: set[str], *, split: bool) -> Due:
        spans: defaultdict[tuple[int, int], set[str]] = defaultdict(set)
        for name in names - {UNFINISHED}:
            wait = self._wait(name)
            for span in _spans(wait.start, wait.quiet_until if split else wait.start, len(self.turns)):
                spans[span].add(name)
            wait.start = wait.quiet_until = len(self.turns)
        return [(spans[start, end], self.turns[start:end]) for start, end in sorted(spans)]


def _spans(start: int, middle: int, end: int) -> Iterator[tuple[int, int]]:
    return (span for span in ((start, middle), (middle, end)) if span[0] < span[1])


def _may_wait(monitor: WatchMonitor, now: float) -> bool:
    """Say whether the watch is in its usual state, and was tested lately. With little traffic nothing waits."""
    version = monitor.versions[0]
    return monitor.detected_at is None and now - monitor.at < 2 * MAX_RUN_SECONDS and not version.own


def _urgent_evaluators(run: list[Turn], monitors: Mapping[str, WatchMonitor]) -> set[str]:
    """Return the evaluators of these scores, but for settled ones whose scores are all perfect."""
    scores = [each for (observation, _, _), _ in run for each in observation.scores]
    urgent = {each.evaluator for each in scores if not each.passed or each.score != 1}
    for name, version in {(each.evaluator, each.version) for each in scores}:
        monitor = monitors.get(name)
        known = monitor and monitor.versions[0].name == version and monitor.series
        if not (monitor and known and monitor.series[0].warmup == 1 and _may_wait(monitor, run[-1][0][0].at)):
            urgent.add(name)
    return urgent


def _stripped(each: Observation) -> Observation:
    return Observation(each.at, each.agent_key, None, each.release, each.scores, each.behaviour, each.unfinished)
