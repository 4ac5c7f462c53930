"""Holds every agent's monitor, and opens, updates and ends regressions to match what they detect."""

from __future__ import annotations

import logging
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from tracegrade.config import Config
from tracegrade.errors import PROGRAMMING_ERRORS, describe_error
from tracegrade.heartbeat import heartbeat
from tracegrade.regression.agent_monitor import SILENCE_TO_FORGET, AgentMonitor
from tracegrade.regression.explain.explanation import explain
from tracegrade.store.database import Database
from tracegrade.store.regression_records import AgentKey, AgentStatus, Ending, Regression, WatchStatus
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.score_queue import Observation

log = logging.getLogger(__name__)

_DAY = 86_400
_EXPLAIN_AGAIN_SECONDS = 600
# Past this many invocations, more would add nothing to an explanation but cost.
_ENOUGH_TO_EXPLAIN = 2000


@dataclass
class MonitorChanges:
    """What one step of the monitors has to store."""

    monitors: list[tuple[AgentStatus, bytes]] = field(default_factory=list)
    forgotten: list[AgentKey] = field(default_factory=list)
    regressions: list[Regression] = field(default_factory=list)
    events: list[str] = field(default_factory=list)
    """For the log."""


class Monitors:
    """The monitors of all agents, loaded from the store as they are needed. The caller stores the changes."""

    def __init__(self, database: Database, config: Config) -> None:
        self._database, self._settings, self._max_agents = database, config.regressions, config.limits.label_sets
        self._idle_seconds = config.traces.idle_seconds
        self._regression_store = RegressionStore(database)
        self._statuses = {status.agent_key: status for status in self._regression_store.statuses()}
        self._active = {
            (each.agent_key, each.evaluator): each for each in self._regression_store.regressions(active=True)
        }
        self._monitors: dict[AgentKey, AgentMonitor] = {}
        self._changed: set[AgentKey] = set()
        self._changes = MonitorChanges()

    def observe(self, observations: Iterable[Observation]) -> list[Observation]:
        """Pass the observations to their agents' monitors. Return those whose agent is monitored."""
        return self._each_agent(observations, AgentMonitor.observe)

    def seed(self, observations: Iterable[Observation]) -> None:
        self._each_agent(observations, AgentMonitor.seed)

    def accept(self, regression_id: str) -> None:
        for (agent_key, name), regression in self._active.items():
            if regression.id == regression_id:
                self._monitor(agent_key).accept(name)

    def sweep(self, now: float) -> None:
        """Expire regressions and monitors, also for agents that have gone silent."""
        regressed = {agent_key for agent_key, _ in self._active}
        for agent_key, status in list(self._statuses.items()):
            if agent_key in regressed or agent_key in self._changed:
                self._monitor(agent_key).expire(now)
            elif now - status.seen_at > SILENCE_TO_FORGET:
                self._forget(agent_key)

    def take_changes(self, now: float) -> MonitorChanges:
        """Update the regressions from the monitors, and return all that has changed since the last call."""
        for agent_key in self._changed:
            monitor = self._monitors[agent_key]
            status = self._statuses[agent_key] = replace(self._statuses[agent_key], watches=tuple(monitor.watches()))
            self._changes.monitors.append((status, monitor.state()))
            watches = {watch.name: watch for watch in status.watches}
            for name in [name for owner, name in self._active if owner == agent_key]:
                self._end_if_over(self._active[agent_key, name], watches.get(name), now)
            for watch in status.watches:
                if watch.drop:
                    heartbeat()
                    self._open_or_update(agent_key, watch, now)
        changes, self._changes, self._changed = self._changes, MonitorChanges(), set()
        return changes

    def _each_agent(
        self, observations: Iterable[Observation], action: Callable[[AgentMonitor, list[Observation]], None]
    ) -> list[Observation]:
        by_agent_key = defaultdict(list)
        for observation in observations:
            by_agent_key[observation.agent_key].append(observation)
        taken = []
        for agent_key, own in by_agent_key.items():
            seen_at = max(each.at for each in own)
            if agent_key not in self._statuses and not self._make_room(agent_key, seen_at):
                continue
            status = self._statuses.get(agent_key, AgentStatus(agent_key, seen_at, ()))
            self._statuses[agent_key] = replace(status, seen_at=max(seen_at, status.seen_at))
            taken += own
            try:
                action(self._monitor(agent_key), own)
            except PROGRAMMING_ERRORS as error:  # Skip them: a retry would fail too, and block every other agent.
                log.error("the detectors passed over %d invocations: %s", len(own), describe_error(error))
        return taken

    def _monitor(self, agent_key: AgentKey) -> AgentMonitor:
        if agent_key not in self._monitors:
            self._monitors[agent_key] = AgentMonitor(
                self._settings, self._regression_store.state(agent_key), self._idle_seconds
            )
        self._changed.add(agent_key)
        return self._monitors[agent_key]

    def _make_room(self, agent_key: AgentKey, now: float) -> bool:
        """Say whether a new agent fits, forgetting one that has been silent for a day if need be.

        As in the metrics, one service may have a quarter of the places.
        """
        candidates: Iterable[AgentKey] = self._statuses
        if Counter(each.service for each in candidates)[agent_key.service] >= max(1, self._max_agents // 4):
            candidates = [each for each in candidates if each.service == agent_key.service]
        elif len(self._statuses) < self._max_agents:
            return True
        busy = self._changed | {owner for owner, _ in self._active}
        idle = min(
            (self._statuses[each] for each in candidates if each not in busy), key=lambda s: s.seen_at, default=None
        )
        if idle is None or now - idle.seen_at < _DAY:
            return False
        self._forget(idle.agent_key)
        return True

    def _forget(self, agent_key: AgentKey) -> None:
        del self._statuses[agent_key]
        self._monitors.pop(agent_key, None)
        self._changes.forgotten.append(agent_key)

    def _end_if_over(self, regression: Regression, watch: WatchStatus | None, now: float) -> None:
        if watch and watch.drop and watch.drop.detected_at == regression.drop.detected_at:
            return
        ending = (watch and watch.ending) or Ending.SUPERSEDED
        del self._active[regression.agent_key, regression.evaluator]
        self._changes.regressions.append(replace(regression, ended_at=now, ending=ending))
        self._changes.events.append(f"regression {regression.id} has ended: {ending}")

    def _open_or_update(self, agent_key: AgentKey, watch: WatchStatus, now: float) -> None:
        assert watch.drop is not None
        known = self._active.get((agent_key, watch.name))
        if known:
            regression = replace(known, drop=watch.drop)
        else:
            regression = Regression(
                id=secrets.token_hex(5),
                agent_key=agent_key,
                evaluator=watch.name,
                evaluator_version=watch.version,
                drop=watch.drop,
            )
            self._changes.events.append(f"regression {regression.id} found in {watch.name!r} of {agent_key.service!r}")
        if not known or _needs_new_explanation(regression, now):
            regression = replace(regression, explained_at=now, explained_count=watch.drop.after.count)
            try:
                regression = replace(regression, explanation=explain(self._database, regression, self._settings))
            except PROGRAMMING_ERRORS as error:  # Raise the regression without an explanation.
                log.error("regression %s could not be explained: %s", regression.id, describe_error(error))
        if regression != known:
            self._active[agent_key, watch.name] = regression
            self._changes.regressions.append(regression)


def _needs_new_explanation(regression: Regression, now: float) -> bool:
    """Say whether the invocations since the onset have doubled, or grown while the explanation has aged."""
    count, earlier = regression.drop.after.count, regression.explained_count
    if earlier >= _ENOUGH_TO_EXPLAIN:
        return False
    return count >= 2 * earlier or (count > earlier and now - regression.explained_at >= _EXPLAIN_AGAIN_SECONDS)
