"""Monitors every watch of one agent, under one false-alarm budget."""

from __future__ import annotations

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sized
from fnmatch import fnmatchcase

import msgspec
from msgspec.structs import replace

from tracegrade.config.model import Regressions
from tracegrade.durations import DAY, WEEK
from tracegrade.regression.detector.backlog import Backlog, Due
from tracegrade.regression.detector.batching import Batches, Turn, WatchKey, runs, to_batches, watches_in
from tracegrade.regression.detector.conversations import Conversations, WeightedTurn
from tracegrade.regression.detector.moments import Stratum
from tracegrade.regression.detector.series import Parameters
from tracegrade.regression.detector.unfinished import UnfinishedTurns
from tracegrade.regression.detector.version_series import VersionSeries
from tracegrade.regression.detector.watch_monitor import WatchMonitor
from tracegrade.regression.kinds import OTHER, Kinds
from tracegrade.regression.new_kinds import NewKinds
from tracegrade.regression.usual_tools import UsualTools
from tracegrade.store.regression_records import (
    BEHAVIOUR,
    NEW_KIND,
    TOOL,
    UNFINISHED,
    USUAL_TOOLS,
    Drop,
    Ending,
    Measure,
    WatchStatus,
)
from tracegrade.store.score_queue import Observation

# Expect at most one false page per agent in 60 days. The target is one in 30, but real scores are not independent.
_FALSE_ALARMS_PER_SECOND = 1 / (60 * DAY)
_ONE_TIME_BUDGET = 0.05
_SILENCE_TO_END, SILENCE_TO_FORGET = WEEK, 90 * DAY
_MAX_TOOLS = 32
_MAX_RELEASES_COMPARED, _MAX_RELEASES_COUNTED = 4, 16
_RELEASE_DECAY_INVOCATIONS, _MIN_RELEASE_COUNT = 500, 0.001


class _State(msgspec.Struct, omit_defaults=True):
    """What is stored of an agent's monitor. Fields may be added, with defaults; stored names must not change."""

    monitors: dict[str, WatchMonitor] = msgspec.field(default_factory=dict, name="tracks")
    conversations: Conversations = msgspec.field(default_factory=Conversations)
    releases: dict[str, float] = {}
    """A decaying count of each release's invocations. Those with no release are under the empty name."""
    unfinished: UnfinishedTurns = msgspec.field(default_factory=UnfinishedTurns)
    kinds: Kinds = msgspec.field(default_factory=Kinds)
    new_kinds: NewKinds = msgspec.field(default_factory=NewKinds)
    released_at: float = 0.0
    """When a release last began to serve beside or after another."""
    usual_tools: UsualTools = msgspec.field(default_factory=UsualTools)
    backlog: Backlog = msgspec.field(default_factory=Backlog)


class AgentMonitor:
    """The detectors of one agent. `state` is what `state()` returned earlier, to carry on from there."""

    def __init__(self, settings: Regressions, state: bytes | None = None, idle_seconds: float = 300) -> None:
        self._settings, self._idle_seconds = settings, idle_seconds
        self._state = _decode(state) if state else _State()
        self._state.monitors = {
            name: monitor for name, monitor in self._state.monitors.items() if not self._ignores(name)
        }
        self._monitors = self._state.monitors
        self.configured: Collection[str] = ()
        """The evaluators whose changes of version the caller carries over, by rescoring."""
        self.policies: Collection[str] = ()

    @property
    def kinds(self) -> Kinds:
        return self._state.kinds

    @property
    def watch_monitors(self) -> Mapping[str, WatchMonitor]:
        """The monitors, for a caller that will change them. Every turn so far is tested first."""
        self._catch_up()
        return self._monitors

    def versions(self) -> dict[str, str | None]:
        """Return each watch's current version."""
        return {name: monitor.versions[0].name for name, monitor in self._monitors.items()}

    def observe(self, observations: list[Observation]) -> None:
        conversations = self._state.conversations
        turns: list[WeightedTurn] = []
        for run in runs(conversations.rare_rules.set_apart(observations, self.policies), conversations.invocations):
            turns += (weighted := [conversations.weighted(each) for each in run])
            self._observe_run(weighted)
        self._observe_unfinished(turns, max((each.at for each in observations), default=0.0))
        if observations:
            self._look_for_new_kinds(observations[-1].at)

    def seed(self, observations: list[Observation]) -> None:
        """Relearn the baselines of the watches in this history, which is given oldest first."""
        self._catch_up()
        self._state.backlog = Backlog()
        conversations = Conversations()
        learned: dict[WatchKey, VersionSeries] = {}
        tools: list[str] = []
        if any(each.behaviour for each in observations):
            self._state.usual_tools = UsualTools()
        for run in runs(observations, 0):
            weighted = [conversations.weighted(each) for each in run]
            self._score_tools(by_kind := self._sorted(weighted), seeding=True)
            for key, batches in to_batches(
                by_kind, watches_in(by_kind).union(tools), conversations.effective_size
            ).items():
                name, version = key
                if key not in learned:
                    if self._ignores(name) or (name.startswith(TOOL) and len(tools) >= 4 * _MAX_TOOLS):
                        continue
                    learned[key] = VersionSeries(version)
                    tools += [name] if name.startswith(TOOL) else []
                for series in learned[key].series_for(batches):
                    series.seed(batches[series.measure], self._settings.min_drop)
        # Seed the busiest tools first, as their number is capped, and the latest version last, to make it current.
        for (name, _), each in sorted(learned.items(), key=lambda item: _seeding_order(item[0][0], item[1])):
            if monitor := self._monitor_for(name):
                monitor.seed(each, observations[-1].at)

    def accept(self, watch_name: str) -> None:
        if watch_name == USUAL_TOOLS and (drop := self._tools_drop()):
            self._state.usual_tools.accept(drop)  # The routes change, so the pass rate goes back to its baseline.
        if watch_name in self._monitors:
            self._monitors[watch_name].accept(keep_baseline=watch_name == USUAL_TOOLS)
        self._state.new_kinds.accept(watch_name, max((each.at for each in self._monitors.values()), default=0.0))

    def undo_accept(self, watch_name: str, detected_at: float) -> None:
        monitor = self._monitors.get(watch_name)
        if monitor and monitor.undo_accept(detected_at) and watch_name == USUAL_TOOLS:
            self._state.usual_tools.undo_accept()

    def expire(self, now: float) -> None:
        """End the regressions of watches that have gone silent, and in time forget those watches."""
        self._catch_up()
        self._observe_unfinished([], now - self._idle_seconds)
        for name, monitor in list(self._monitors.items()):
            if now - monitor.at > SILENCE_TO_FORGET and all(version.live for version in monitor.versions):
                del self._monitors[name]
            elif now - monitor.at > _SILENCE_TO_END:
                monitor.end(Ending.SUPERSEDED)
        self._look_for_new_kinds(now)

    def watches(self) -> list[WatchStatus]:
        watches = [self._state.usual_tools.named(each.status(name)) for name, each in sorted(self._monitors.items())]
        return [self._with_names_of_kinds(watch) for watch in (*watches, *self._state.new_kinds.watches())]

    def kind_of(self, observation: Observation) -> Stratum:
        """Return its kind of request. Nothing is learned from one that only has scores."""
        kind = self._state.kinds.assign(observation)
        return Stratum(self._state.kinds.topic_of(kind), kind)

    def state(self) -> bytes:
        self._state.usual_tools.keep_only(self._state.kinds)
        return msgspec.msgpack.encode(self._state)

    def _observe_run(self, run: list[WeightedTurn]) -> None:
        state, by_kind = self._state, self._sorted(run)
        for (observation, _, _), stratum in by_kind:
            observation.topic = stratum.topic
        self._score_tools(by_kind)
        by_release = _by_release(by_kind)
        released = state.releases and by_release.keys() - state.releases.keys()
        if released or not state.backlog.has_room(by_kind, state.conversations.invocations):
            self._catch_up()
        if released:
            state.released_at = run[-1][0].at
        self._count_releases(by_release, len(run))
        self._test(state.backlog.add(by_kind, self._monitors, new_tools=len(self._tools()) < _MAX_TOOLS))

    def _catch_up(self) -> None:
        self._test(self._state.backlog.take_all(self._monitors))

    def _test(self, due: Due) -> None:
        if not due:
            return
        parameters = self._parameters(due[-1][1][-1][0][0].at)
        for names, run in due:
            self._test_run(names, run, *parameters)
            for name in names & self._monitors.keys():
                if name.startswith(BEHAVIOUR):
                    self._state.backlog.follow(name, self._monitors[name], self._settings.min_drop)

    def _test_run(self, names: set[str], run: list[Turn], of_pages: Parameters, of_warnings: Parameters) -> None:
        monitors = {name: self._monitors[name] for name in names if name in self._monitors}
        by_release, now = _by_release(run), run[-1][0][0].at
        if run[-1][0][0].late:  # Its time is its turn's, and the agent's later traffic shows how late it is.
            now = max([now, *(monitor.at for monitor in self._monitors.values())])
        apart = {series.regression.release for each in monitors.values() for series in each.series if series.regression}
        apart.update(release for monitor in monitors.values() for release in monitor.versions[0].own)
        apart.update(sorted(by_release, key=lambda release: -len(by_release[release]))[:_MAX_RELEASES_COMPARED])
        effective_size = self._state.conversations.effective_size
        by_watch = to_batches(run, names, effective_size)
        parts = {
            release: by_watch if len(own) == len(run) else to_batches(own, names, effective_size)
            for release, own in by_release.items()
            if release in apart or release in of_pages.releases
        }
        self._count_coverage(monitors, run, by_watch)
        for key, batches in by_watch.items():
            name, version = key
            if name in self.policies and name not in self._monitors and not self._ignores(name):
                self._monitors[name] = WatchMonitor.of_policy(version)
            if monitor := self._monitor_for(name):
                own_parts = {release: part[key] for release, part in parts.items() if key in part}
                parameters = of_warnings if name.startswith(BEHAVIOUR) else of_pages
                monitor.observe(version, batches, own_parts, parameters, now, await_rescoring=name in self.configured)

    def _count_coverage(self, monitors: Mapping[str, WatchMonitor], by_kind: list[Turn], by_watch: Batches) -> None:
        """Count the requests that each evaluator scored, unless its scores come later than their turns."""
        evaluators = [name for name in monitors if not name.startswith(BEHAVIOUR) and name != USUAL_TOOLS]
        if not evaluators:
            return
        requests = Counter([stratum.topic for turn, stratum in by_kind if turn[0].behaviour])
        late = {s.evaluator for (each, _, _), _ in by_kind if not each.behaviour for s in each.scores}
        late.difference_update(self.policies)  # A rare one's scores are only set apart.
        for name in evaluators:
            if not (monitor := monitors[name]).versions:
                continue
            batch = by_watch.get((name, monitor.versions[0].name), {}).get(Measure.PASS_RATE)
            scores: defaultdict[int, int] = defaultdict(int)
            for stratum, own in batch.by_kind() if batch else ():
                scores[stratum.topic] += own.moments.count
            for _, series in monitor.versions[0].every_series():
                coverage = series.adjustment.coverage
                coverage.count(requests, scores, learn=series.regression is None)
                coverage.keep(self._state.kinds)
                if name in late:
                    coverage.topics.clear()

    def _score_tools(self, by_kind: list[Turn], *, seeding: bool = False) -> None:
        monitor = self._monitors.get(USUAL_TOOLS)
        regressed = not seeding and monitor is not None and monitor.detected_at is not None
        for (observation, weight, _), stratum in () if self._ignores(USUAL_TOOLS) else by_kind:
            if stratum.kind != OTHER:
                self._state.usual_tools.score(observation, weight, stratum.kind, regressed=regressed)

    def _tools_drop(self) -> Drop | None:
        return self._monitors[USUAL_TOOLS].status(USUAL_TOOLS).drop if USUAL_TOOLS in self._monitors else None

    def _observe_unfinished(self, turns: list[WeightedTurn], now: float) -> None:
        """Test the turns whose fate is known by now, and end a regression that late roots have disproved."""
        held = self._state.unfinished
        latest = held.add([(turn[0], turn[1]) for turn in turns], self._idle_seconds)
        for batch, by_release in held.take(latest, now, self._idle_seconds):
            parameters = self._parameters(now)[1]._replace(new_release=False)
            if monitor := self._monitor_for(UNFINISHED):
                parts = {release: {Measure.UNFINISHED: own} for release, own in by_release.items()}
                monitor.observe(None, {Measure.UNFINISHED: batch}, parts, parameters, max(now, batch.at))
        monitor = self._monitors.get(UNFINISHED)
        drop = monitor.status(UNFINISHED).drop if monitor and held.late_roots >= 1 else None
        rise = max(drop.after.value, (drop.now or drop.after).value) - drop.before.value if drop else 0.0
        if monitor and drop and held.takes_back(rise * drop.count):
            monitor.end(Ending.RECOVERED)

    def _parameters(self, now: float) -> tuple[Parameters, Parameters]:
        """Return those of the watches that page, and of those that warn. Warnings take nothing from the former.

        Each series tests all traffic, and each compared release.
        """
        min_drop, new_release = self._settings.min_drop, now - self._state.released_at < DAY
        releases = self._state.releases
        compared = [name for name in releases if name][:_MAX_RELEASES_COMPARED] if len(releases) > 1 else []

        def shared_by(series: int) -> Parameters:
            tests = max(1, series) * (1 + len(compared))
            budgets = _FALSE_ALARMS_PER_SECOND / tests, _ONE_TIME_BUDGET / tests
            return Parameters(min_drop, *budgets, compared, self._state.kinds, new_release)

        counts = {name: len(monitor.series) for name, monitor in self._monitors.items()}
        paging = sum(count for name, count in counts.items() if not name.startswith(BEHAVIOUR))
        return shared_by(paging), shared_by(sum(counts.values()))

    def _look_for_new_kinds(self, now: float) -> None:
        levels = {
            NEW_KIND + name: series.adjustment.kinds
            for name, monitor in self._monitors.items()
            for series in monitor.series[:1]
            if series.measure is Measure.PASS_RATE and not self._ignores(NEW_KIND + name)
        }
        self._state.new_kinds.update(levels, now)

    def _with_names_of_kinds(self, watch: WatchStatus) -> WatchStatus:
        if not (watch.drop and watch.drop.kinds):
            return watch
        kinds = tuple(replace(kind, name=self._state.kinds.topic_name(kind.id)) for kind in watch.drop.kinds)
        return replace(watch, drop=replace(watch.drop, kinds=kinds))

    def _sorted(self, run: list[WeightedTurn]) -> list[Turn]:
        """Return each turn with its kind of request."""
        kinds = self._state.kinds
        return [(turn, Stratum(kinds.topic_of(kind), kind)) for turn in run for kind in [kinds.assign(turn[0])]]

    def _count_releases(self, by_release: Mapping[str, Sized], count: int) -> None:
        """Update the releases' counts, and put the busiest first."""
        decay = math.exp(-count / _RELEASE_DECAY_INVOCATIONS)
        recent = {name: seen * decay for name, seen in self._state.releases.items() if seen > _MIN_RELEASE_COUNT}
        for name, own in by_release.items():
            recent[name] = recent.get(name, 0.0) + len(own)
        busiest = sorted(recent, key=recent.__getitem__, reverse=True)[:_MAX_RELEASES_COUNTED]
        self._state.releases = {name: recent[name] for name in busiest}

    def _monitor_for(self, name: str) -> WatchMonitor | None:
        """Return the watch's monitor, creating it unless the watch is ignored or there are too many tools."""
        if name in self._monitors:
            return self._monitors[name]
        if self._ignores(name) or (name.startswith(TOOL) and not self._make_room_for_tool()):
            return None
        return self._monitors.setdefault(name, WatchMonitor())

    def _tools(self) -> list[str]:
        return [name for name in self._monitors if name.startswith(TOOL)]

    def _make_room_for_tool(self) -> bool:
        """Say whether another tool fits, dropping one that is too rare for its absence to be a regression."""
        tools = {name: self._monitors[name].series[0] for name in self._tools()}
        if len(tools) < _MAX_TOOLS:
            return True
        for name, series in tools.items():
            if series.warmup == 1 and not series.regression and series.baseline.mean <= self._settings.min_drop:
                del self._monitors[name]
                return True
        return False

    def _ignores(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._settings.ignore)


class _OnlyKinds(msgspec.Struct):
    """The part of `_State` that names kinds of request."""

    kinds: Kinds = msgspec.field(default_factory=Kinds)


def stored_kinds(state: bytes | None) -> Kinds:
    """Read the kinds of request from a stored state, without building its detectors."""
    return msgspec.msgpack.decode(_inflated(state), type=_OnlyKinds).kinds if state else Kinds()


def _decode(state: bytes) -> _State:
    return msgspec.msgpack.decode(_inflated(state), type=_State)


def _inflated(state: bytes) -> bytes:
    """Earlier releases deflated the state, and no MessagePack map begins as a zlib stream does."""
    return zlib.decompress(state) if state.startswith(b"\x78") else state


def _by_release(run: list[Turn]) -> dict[str, list[Turn]]:
    found = defaultdict(list)
    for turn in run:
        found[turn[0][0].release or ""].append(turn)
    return found


def _seeding_order(name: str, version: VersionSeries) -> float:
    series = version.series[0]
    return -series.seen.total if name.startswith(TOOL) else series.at
