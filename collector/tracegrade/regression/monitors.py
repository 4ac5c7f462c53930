"""Holds every agent's monitor, and opens, updates and ends regressions to match what they detect."""

from __future__ import annotations

import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from tracegrade.config import Config
from tracegrade.config.scores import OUTSIDE_VERSION
from tracegrade.durations import DAY
from tracegrade.errors import PROGRAMMING_ERRORS, describe_error
from tracegrade.heartbeat import heartbeat
from tracegrade.regression.agent_monitor import SILENCE_TO_FORGET, AgentMonitor
from tracegrade.regression.explain.explanation import explain
from tracegrade.regression.explain.releases import blamed, with_current_levels
from tracegrade.regression.places import Places
from tracegrade.regression.rescoring import Evaluators, Rescoring, is_switched_off
from tracegrade.store.database import Database
from tracegrade.store.mute_set import MuteSet, split_version
from tracegrade.store.regression_records import (
    COST,
    STEPS,
    TOOL,
    Activity,
    AgentKey,
    AgentStatus,
    Ending,
    Regression,
    WatchStatus,
)
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.score_queue import Observation

log = logging.getLogger(__name__)

# For an agent that was stored before its activity was.
_ASSUMED_COUNT, _ASSUMED_PAUSE = 100, DAY / 2
_EXPLAIN_AGAIN_SECONDS = 600
# Past this many invocations, more would add nothing to an explanation but cost.
_ENOUGH_TO_EXPLAIN = 2000
# Once a step has spent this much CPU time, the regressions that have an explanation keep it until a later step.
_EXPLAINING_SECONDS = 1.0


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

    def __init__(self, database: Database, config: Config, evaluators: Evaluators | None = None) -> None:
        self._evaluators, self._retention = evaluators, config.retention
        self._rescoring: Rescoring | None = None
        self._mutes: MuteSet | None = None
        self._carried_over: dict[tuple[AgentKey, str], str] = {}
        self._database, self._settings = database, config.regressions
        self._idle_seconds = config.traces.idle_seconds
        self._regression_store = RegressionStore(database)
        self._statuses = {status.agent_key: status for status in self._regression_store.all_statuses()}
        self._places = Places(config.limits.label_sets)
        for agent_key, status in self._statuses.items():
            count = _ASSUMED_COUNT * max((watch.warmup for watch in status.watches), default=0.0)
            activity = status.activity or Activity(count, status.seen_at, _ASSUMED_PAUSE)
            self._places.restore(agent_key, activity, held=status.watched)
        self._active = {
            (each.agent_key, each.evaluator): each for each in self._regression_store.regressions(active=True)
        }
        self._monitors: dict[AgentKey, AgentMonitor] = {}
        self._changed: set[AgentKey] = set()
        self._changed_unwatched: set[AgentKey] = set()
        self._restored: dict[tuple[AgentKey, str], Regression] = {}
        self._changes = MonitorChanges()

    def observe(self, observations: Iterable[Observation]) -> list[Observation]:
        """Pass the live observations to their agents' monitors. Return all those whose agent is monitored."""
        return self._each_agent(observations, _observe)

    def seed(self, observations: Iterable[Observation]) -> None:
        self._each_agent(observations, AgentMonitor.seed)

    def accept(self, regression_id: str) -> None:
        for (agent_key, name), regression in self._active.items():
            if regression.id == regression_id:
                self._monitor(agent_key).accept(name)

    def undo_accept(self, regression_id: str) -> None:
        regression = self._regression_store.regression(regression_id)
        if regression is None or regression.agent_key not in self._statuses:
            return
        key, detected_at = (regression.agent_key, regression.evaluator), regression.drop.detected_at
        monitor = self._monitor(regression.agent_key)
        monitor.undo_accept(regression.evaluator, detected_at)
        watch = monitor.watch_monitors.get(regression.evaluator)
        if watch and watch.detected_at == detected_at:
            self._restored[key] = replace(regression, ended_at=None, ending=None)

    def sweep(self, now: float) -> None:
        """Expire regressions and monitors, also for agents that have gone silent."""
        regressed = {agent_key for agent_key, _ in self._active}
        for agent_key, status in list(self._statuses.items()):
            if agent_key in regressed or agent_key in self._changed:
                heartbeat()
                self._monitor(agent_key).expire(now)
            elif now - status.seen_at > SILENCE_TO_FORGET:
                self._forget(agent_key)
        for (agent_key, name), regression in self._active.items():
            # `evaluators` in the config cannot switch off a behaviour, or a score from outside.
            if regression.evaluator == COST or (regression.evaluator_version or "").startswith(OUTSIDE_VERSION):
                continue
            if not (self._evaluators and regression.evaluator_version and agent_key in self._statuses):
                continue
            watch = self._monitor(agent_key).watch_monitors.get(name)
            if watch and is_switched_off(self._database, self._evaluators, agent_key, name):
                watch.end(Ending.SUPERSEDED)

    def take_changes(self, now: float) -> MonitorChanges:
        """Update the regressions from the monitors, and return all that has changed since the last call."""
        deadline = time.thread_time() + _EXPLAINING_SECONDS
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
                    self._open_or_update(agent_key, watch, now, hurried=time.thread_time() > deadline)
        self._changes.monitors += [(self._statuses[agent_key], b"") for agent_key in self._changed_unwatched]
        self._changed_unwatched = set()
        changes, self._changes, self._changed = self._changes, MonitorChanges(), set()
        self._restored, self._rescoring, self._mutes = {}, None, None
        return changes

    def _each_agent(
        self, observations: Iterable[Observation], action: Callable[[AgentMonitor, list[Observation]], None]
    ) -> list[Observation]:
        by_agent_key = defaultdict(list)
        for observation in observations:
            placed = observation if observation.unfinished is None else self._with_owner(observation)
            by_agent_key[placed.agent_key].append(placed)
        taken = []
        for agent_key, own in by_agent_key.items():
            if not self._find_place(agent_key, own):
                continue
            taken += own
            heartbeat()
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
        if self._evaluators:
            self._follow_config(agent_key, self._monitors[agent_key], self._evaluators)
        return self._monitors[agent_key]

    def _follow_config(self, agent_key: AgentKey, monitor: AgentMonitor, evaluators: Evaluators) -> None:
        """Carry each watch over to its configured version and mutes. What does not fit in this step waits."""
        monitor.configured, monitor.policies = evaluators.versions, evaluators.policies
        # They are read after the messages, so no score is of mutes that are newer than these.
        mutes = self._mutes = self._mutes or evaluators.mutes.in_force()
        for name, current in monitor.versions().items():
            if name == COST or (current is None and name not in evaluators.versions):
                continue
            own, old_mutes = split_version(current or "")
            version = mutes.version(agent_key, name, evaluators.versions.get(name, own))
            if version in (current, self._carried_over.get((agent_key, name))):
                continue
            self._rescoring = self._rescoring or Rescoring(self._database, evaluators, self._retention)
            if self._rescoring.out_of_time:
                return
            self._carried_over[agent_key, name] = version  # Once, lest replicas with two configs take turns.
            try:
                watch = monitor.watch_monitors[name]
                rescored = self._rescoring.samples(self._statuses[agent_key], name, watch, version, monitor.kind_of)
                watch.note_mutes(old_mutes, split_version(version)[1])
                watch.change_version(version, rescored, self._settings.min_drop, policy=name in evaluators.policies)
            except PROGRAMMING_ERRORS as error:  # Its scores then make the change, without rescoring.
                log.error("stored traffic could not be rescored with %r: %s", name, describe_error(error))

    def _with_owner(self, unfinished: Observation) -> Observation:
        """Give an unfinished turn to the agent that it most likely belongs to, as the root that names it is missing.

        Under a name that never finishes a turn, such as a sub-agent's or none, nothing would seem to change.
        """
        key, tools = unfinished.agent_key, {TOOL + tool for tool in unfinished.unfinished or ()}
        if key in self._statuses and any(watch.name == STEPS for watch in self._statuses[key].watches):
            return unfinished
        fits = {}
        for other, activity in self._places.held.items():
            if (other.service, other.environment) == (key.service, key.environment):
                names = {watch.name for watch in self._statuses[other].watches}
                if STEPS in names and (key.agent is None or tools & names):
                    fits[other] = len(tools & names), activity.count
        return replace(unfinished, agent_key=max(fits, key=fits.__getitem__, default=key))

    def _find_place(self, agent_key: AgentKey, observations: list[Observation]) -> bool:
        """Note an agent's traffic, and say whether it is watched. An agent with a regression keeps its place."""
        now, places = max(each.at for each in observations), self._places
        invocations = sum(each.behaviour is not None or each.unfinished is not None for each in observations)
        for other in places.count(agent_key, invocations, now, {owner for owner, _ in self._active}):
            if other in places.waiting:
                self._statuses[other] = replace(self._statuses[other], watches=(), watched=False)
                self._monitors[other] = AgentMonitor(self._settings, None, self._idle_seconds)
                self._changed.discard(other)
                self._changed_unwatched.add(other)
            elif other in self._statuses:
                self._forget(other)
        watched = agent_key in places.held
        activity = (places.held if watched else places.waiting)[agent_key]
        status = self._statuses.get(agent_key, AgentStatus(agent_key, now, ()))
        self._statuses[agent_key] = replace(
            status, seen_at=activity.at, activity=activity, watched=watched, missed_at=None if watched else activity.at
        )
        (self._changed_unwatched.discard if watched else self._changed_unwatched.add)(agent_key)
        return watched

    def _forget(self, agent_key: AgentKey) -> None:
        del self._statuses[agent_key]
        self._monitors.pop(agent_key, None)
        self._places.remove(agent_key)
        self._changed.discard(agent_key)
        self._changed_unwatched.discard(agent_key)
        self._changes.forgotten.append(agent_key)

    def _end_if_over(self, regression: Regression, watch: WatchStatus | None, now: float) -> None:
        if watch and watch.drop and watch.drop.detected_at == regression.drop.detected_at:
            return
        ending = (watch and watch.ending) or Ending.SUPERSEDED
        del self._active[regression.agent_key, regression.evaluator]
        self._changes.regressions.append(replace(regression, ended_at=now, ending=ending))
        self._changes.events.append(f"regression {regression.id} has ended: {ending}")

    def _open_or_update(self, agent_key: AgentKey, watch: WatchStatus, now: float, *, hurried: bool) -> None:
        assert watch.drop is not None
        known = self._active.get((agent_key, watch.name))
        if known:
            regression = replace(known, drop=watch.drop)
        elif restored := self._restored.get((agent_key, watch.name)):
            regression = replace(restored, drop=watch.drop)
            self._changes.events.append(f"regression {regression.id} is active again")
        else:
            regression = Regression(
                id=secrets.token_hex(5),
                agent_key=agent_key,
                evaluator=watch.name,
                evaluator_version=watch.version,
                drop=watch.drop,
            )
            self._changes.events.append(f"regression {regression.id} found in {watch.name!r} of {agent_key.service!r}")
        if not known or (not hurried and _needs_new_explanation(regression, now)):
            regression = replace(regression, explained_at=now, explained_count=watch.drop.count)
            try:
                kind_of = self._monitors[agent_key].kind_of
                found = explain(self._database, regression, self._settings, lambda each: kind_of(each).topic)
                regression = replace(regression, explanation=found)
            except PROGRAMMING_ERRORS as error:  # Raise the regression without an explanation.
                log.error("regression %s could not be explained: %s", regression.id, describe_error(error))
        regression = replace(regression, explanation=with_current_levels(regression.explanation, watch.drop))
        if regression != known:
            self._active[agent_key, watch.name] = regression
            self._changes.regressions.append(regression)


def _observe(monitor: AgentMonitor, observations: list[Observation]) -> None:
    """Test the live ones. The rest only need their topics, for the rollups."""
    monitor.observe([each for each in observations if not each.backfill])
    for each in observations:
        if each.topic is None:
            each.topic = monitor.kind_of(replace(each, behaviour=None)).topic


def _needs_new_explanation(regression: Regression, now: float) -> bool:
    """Say whether other releases or kinds are to blame, or the invocations have doubled, or grown while it aged."""
    if blamed(regression.drop).keys() != {each.release for each in regression.explanation.suspects} - {None}:
        return True
    if {kind.id for kind in regression.drop.kinds} != regression.explanation.kinds:
        return True
    count, earlier = regression.drop.count, regression.explained_count
    if earlier >= _ENOUGH_TO_EXPLAIN:
        return False
    return count >= 2 * earlier or (count > earlier and now - regression.explained_at >= _EXPLAIN_AGAIN_SECONDS)
