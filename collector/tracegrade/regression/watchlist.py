"""Every agent's monitor, and the regressions that follow from what the monitors see."""

from __future__ import annotations

import logging
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from tracegrade.config import Config
from tracegrade.errors import OWN_FAULTS, place_of
from tracegrade.regression.explain.explanation import explain
from tracegrade.regression.model import Ending, Regression, Standing, Watch
from tracegrade.regression.monitor import SILENCE_TO_FORGET, AgentMonitor
from tracegrade.regression.observation import Observation, Subject
from tracegrade.store.database import Database
from tracegrade.store.regressions import Ledger

log = logging.getLogger(__name__)

_DAY = 86_400
_EXPLAIN_AGAIN_SECONDS = 600
# Past this many invocations, more would add nothing to an explanation but cost.
_ENOUGH_TO_EXPLAIN = 2000


@dataclass
class Changes:
    monitors: list[tuple[Standing, bytes]] = field(default_factory=list)
    forgotten: list[Subject] = field(default_factory=list)
    regressions: list[Regression] = field(default_factory=list)
    events: list[str] = field(default_factory=list)
    """For the log."""


class Watchlist:
    def __init__(self, database: Database, config: Config) -> None:
        self._database, self._settings, self._most = database, config.regressions, config.limits.label_sets
        self._ledger = Ledger(database)
        self._standings = {standing.subject: standing for standing in self._ledger.standings()}
        self._active = {(each.subject, each.evaluator): each for each in self._ledger.regressions(active=True)}
        self._monitors: dict[Subject, AgentMonitor] = {}
        self._touched: set[Subject] = set()
        self._changes = Changes()

    def observe(self, observations: Iterable[Observation]) -> list[Observation]:
        """Return those whose agent is watched."""
        return self._each_agent(observations, AgentMonitor.observe)

    def seed(self, observations: Iterable[Observation]) -> None:
        self._each_agent(observations, AgentMonitor.seed)

    def accept(self, regression_id: str) -> None:
        for (subject, name), regression in self._active.items():
            if regression.id == regression_id:
                self._monitor(subject).accept(name)

    def sweep(self, now: float) -> None:
        """Let time pass, also for agents that have gone quiet."""
        troubled = {subject for subject, _ in self._active}
        for subject, standing in list(self._standings.items()):
            if subject in troubled or subject in self._touched:
                self._monitor(subject).expire(now)
            elif now - standing.seen_at > SILENCE_TO_FORGET:
                self._forget(subject)

    def settle(self, now: float, keep_alive: Callable[[], None]) -> Changes:
        """Bring the regressions into line with the monitors, and return all that is to be stored."""
        for subject in self._touched:
            monitor = self._monitors[subject]
            standing = self._standings[subject] = replace(self._standings[subject], watches=tuple(monitor.watches()))
            self._changes.monitors.append((standing, monitor.state()))
            watches = {watch.name: watch for watch in standing.watches}
            for name in [name for owner, name in self._active if owner == subject]:
                self._end_if_over(self._active[subject, name], watches.get(name), now)
            for watch in standing.watches:
                if watch.drop:
                    keep_alive()
                    self._follow(subject, watch, now)
        changes, self._changes, self._touched = self._changes, Changes(), set()
        return changes

    def _each_agent(
        self, observations: Iterable[Observation], action: Callable[[AgentMonitor, list[Observation]], None]
    ) -> list[Observation]:
        by_subject = defaultdict(list)
        for observation in observations:
            by_subject[observation.subject].append(observation)
        taken = []
        for subject, own in by_subject.items():
            seen_at = max(each.at for each in own)
            if subject not in self._standings and not self._make_room(subject, seen_at):
                continue
            standing = self._standings.get(subject, Standing(subject, seen_at, ()))
            self._standings[subject] = replace(standing, seen_at=max(seen_at, standing.seen_at))
            taken += own
            try:
                action(self._monitor(subject), own)
            except OWN_FAULTS as error:  # It would fail again, and stop every other agent's detection.
                log.error("the detectors passed over %d invocations: %s", len(own), place_of(error))
        return taken

    def _monitor(self, subject: Subject) -> AgentMonitor:
        if subject not in self._monitors:
            self._monitors[subject] = AgentMonitor(self._settings, self._ledger.state(subject))
        self._touched.add(subject)
        return self._monitors[subject]

    def _make_room(self, subject: Subject, now: float) -> bool:
        """As in the metrics, one service may fill a quarter of the list. An agent silent for a day gives way."""
        rivals: Iterable[Subject] = self._standings
        if Counter(each.service for each in rivals)[subject.service] >= max(1, self._most // 4):
            rivals = [each for each in rivals if each.service == subject.service]
        elif len(self._standings) < self._most:
            return True
        busy = self._touched | {owner for owner, _ in self._active}
        idle = min(
            (self._standings[each] for each in rivals if each not in busy), key=lambda s: s.seen_at, default=None
        )
        if idle is None or now - idle.seen_at < _DAY:
            return False
        self._forget(idle.subject)
        return True

    def _forget(self, subject: Subject) -> None:
        del self._standings[subject]
        self._monitors.pop(subject, None)
        self._changes.forgotten.append(subject)

    def _end_if_over(self, regression: Regression, watch: Watch | None, now: float) -> None:
        if watch and watch.drop and watch.drop.detected_at == regression.drop.detected_at:
            return
        ending = (watch and watch.ending) or Ending.SUPERSEDED
        del self._active[regression.subject, regression.evaluator]
        self._changes.regressions.append(replace(regression, ended_at=now, ending=ending))
        self._changes.events.append(f"regression {regression.id} has ended: {ending}")

    def _follow(self, subject: Subject, watch: Watch, now: float) -> None:
        assert watch.drop is not None
        known = self._active.get((subject, watch.name))
        if known:
            regression = replace(known, drop=watch.drop)
        else:
            regression = Regression(
                id=secrets.token_hex(5),
                subject=subject,
                evaluator=watch.name,
                evaluator_version=watch.version,
                drop=watch.drop,
            )
            self._changes.events.append(f"regression {regression.id} found in {watch.name!r} of {subject.service!r}")
        if not known or _deserves_another_look(regression, now):
            regression = replace(regression, explained_at=now, explained_count=watch.drop.after.count)
            try:
                regression = replace(regression, explanation=explain(self._database, regression, self._settings))
            except OWN_FAULTS as error:  # The alert matters more than its explanation.
                log.error("regression %s could not be explained: %s", regression.id, place_of(error))
        if regression != known:
            self._active[subject, watch.name] = regression
            self._changes.regressions.append(regression)


def _deserves_another_look(regression: Regression, now: float) -> bool:
    count, earlier = regression.drop.after.count, regression.explained_count
    if earlier >= _ENOUGH_TO_EXPLAIN:
        return False
    return count >= 2 * earlier or (count > earlier and now - regression.explained_at >= _EXPLAIN_AGAIN_SECONDS)
