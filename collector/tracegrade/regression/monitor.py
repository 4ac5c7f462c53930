"""Everything that is watched of one agent, under one budget for false alarms."""

from __future__ import annotations

import math
import zlib
from collections import defaultdict
from fnmatch import fnmatchcase

import msgspec

from tracegrade.config.model import Regressions
from tracegrade.regression.detector.conversations import Conversations, Weighed
from tracegrade.regression.detector.readings import Key, read, runs
from tracegrade.regression.detector.series import Terms
from tracegrade.regression.detector.track import Track, Version
from tracegrade.store.regression_records import TOOL, Ending, WatchStatus
from tracegrade.store.score_queue import Observation

_DAY = 86_400
# Half of what is promised, as real traffic is less tidy than the theory.
_FALSE_ALARMS_PER_SECOND = 1 / (60 * _DAY)
_OPENING_CHANCE = 0.05
_SILENCE_TO_END, SILENCE_TO_FORGET = 7 * _DAY, 90 * _DAY
_MOST_TOOLS = 32
_RELEASES_COMPARED, _RELEASES_COUNTED = 4, 16
_RELEASE_MEMORY, _RELEASE_FORGOTTEN = 500, 0.001


class _State(msgspec.Struct, omit_defaults=True):
    """Stored, with all that it holds: fields may be added, with defaults, but not renamed."""

    tracks: dict[str, Track] = {}
    conversations: Conversations = msgspec.field(default_factory=Conversations)
    releases: dict[str, float] = {}
    """A fading count of each one's invocations. Those that name no release are under the empty name."""


class AgentMonitor:
    def __init__(self, settings: Regressions, state: bytes | None = None) -> None:
        self._settings = settings
        self._state = msgspec.msgpack.decode(zlib.decompress(state), type=_State) if state else _State()
        self._state.tracks = {name: track for name, track in self._state.tracks.items() if not self._ignores(name)}
        self._tracks = self._state.tracks

    def observe(self, observations: list[Observation]) -> None:
        conversations = self._state.conversations
        for run in runs(observations, conversations.invocations):
            self._observe_run([conversations.weigh(each) for each in run])

    def seed(self, observations: list[Observation]) -> None:
        """Learn anew, from history given oldest first, the baselines of what it holds."""
        conversations = Conversations()
        learned: dict[Key, Version] = {}
        tools: list[str] = []
        for run in runs(observations, 0):
            weighed = [conversations.weigh(each) for each in run]
            for key, batches in read(weighed, tools, conversations.worth).items():
                name, version = key
                if key not in learned:
                    if self._ignores(name) or (name.startswith(TOOL) and len(tools) >= 4 * _MOST_TOOLS):
                        continue
                    learned[key] = Version(version)
                    tools += [name] if name.startswith(TOOL) else []
                for series in learned[key].match(batches):
                    series.learn(batches[series.measure], self._settings.min_drop)
        # The busiest tools get the room there is, and of two versions the later leads.
        for (name, _), each in sorted(learned.items(), key=lambda item: _seeding_order(item[0][0], item[1])):
            if track := self._track(name):
                track.seed(each, observations[-1].at)

    def accept(self, watch_name: str) -> None:
        if watch_name in self._tracks:
            self._tracks[watch_name].accept()

    def expire(self, now: float) -> None:
        for name, track in list(self._tracks.items()):
            if now - track.at > SILENCE_TO_FORGET and all(version.live for version in track.versions):
                del self._tracks[name]
            elif now - track.at > _SILENCE_TO_END:
                track.end(Ending.SUPERSEDED)

    def watches(self) -> list[WatchStatus]:
        return [track.watch(name) for name, track in sorted(self._tracks.items())]

    def state(self) -> bytes:
        return zlib.compress(msgspec.msgpack.encode(self._state), 1)

    def _observe_run(self, run: list[Weighed]) -> None:
        by_release: defaultdict[str, list[Weighed]] = defaultdict(list)
        for each in run:
            by_release[each[0].release or ""].append(each)
        compared = self._compared_releases(by_release, len(run))
        every_series = [series for track in self._tracks.values() for series in track.series]
        blamed = {series.slump.release for series in every_series if series.slump}
        tests = max(1, len(every_series)) * (1 + len(compared))
        terms = Terms(self._settings.min_drop, _FALSE_ALARMS_PER_SECOND / tests, _OPENING_CHANCE / tests, compared)

        tools = [name for name in self._tracks if name.startswith(TOOL)]
        worth = self._state.conversations.worth
        readings = read(run, tools, worth)
        parts = {
            release: readings if len(own) == len(run) else read(own, tools, worth)
            for release, own in by_release.items()
            if release in compared or release in blamed
        }
        now = run[-1][0].at
        for key, batches in readings.items():
            name, version = key
            if track := self._track(name):
                own_parts = {release: part[key] for release, part in parts.items() if key in part}
                track.observe(version, batches, own_parts, terms, now)

    def _compared_releases(self, by_release: dict[str, list[Weighed]], count: int) -> list[str]:
        """The busiest of late, when there is more than one."""
        fade = math.exp(-count / _RELEASE_MEMORY)
        recent = {name: seen * fade for name, seen in self._state.releases.items() if seen > _RELEASE_FORGOTTEN}
        for name, own in by_release.items():
            recent[name] = recent.get(name, 0.0) + len(own)
        busiest = sorted(recent, key=recent.__getitem__, reverse=True)[:_RELEASES_COUNTED]
        self._state.releases = {name: recent[name] for name in busiest}
        return [name for name in busiest if name][:_RELEASES_COMPARED] if len(busiest) > 1 else []

    def _track(self, name: str) -> Track | None:
        if name in self._tracks:
            return self._tracks[name]
        if self._ignores(name) or (name.startswith(TOOL) and not self._make_room_for_tool()):
            return None
        return self._tracks.setdefault(name, Track())

    def _make_room_for_tool(self) -> bool:
        """A tool too rare for its absence to be a regression gives way."""
        tools = {name: track.series[0] for name, track in self._tracks.items() if name.startswith(TOOL)}
        if len(tools) < _MOST_TOOLS:
            return True
        for name, series in tools.items():
            if series.warmup == 1 and not series.slump and series.baseline.mean <= self._settings.min_drop:
                del self._tracks[name]
                return True
        return False

    def _ignores(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._settings.ignore)


def _seeding_order(name: str, version: Version) -> float:
    series = version.series[0]
    return -series.seen.total if name.startswith(TOOL) else series.at
