"""Shares a limited number of places among agents, whose names senders choose. Monitors and metrics both use it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container

from tracegrade.durations import DAY, WEEK
from tracegrade.store.regression_records import Activity, AgentKey

_MIN_IDLE_SECONDS = 600
# It takes this many recent invocations to replace an agent that was busier, and has been idle for less than a day.
_BUSY = 20


class Places:
    """The agents that hold a place, and as many that wait for one.

    One service may hold a quarter, so that endless names cannot use up the rest. When none is free, an agent takes the
    place of one that is idle or less than half as busy. Agents that are alike never take turns, which would lose both
    their baselines.
    """

    def __init__(self, limit: int) -> None:
        self._limit, self._max_per_service = limit, max(1, limit // 4)
        self._per_service: Counter[str | None] = Counter()
        self.held: dict[AgentKey, Activity] = {}
        self.waiting: dict[AgentKey, Activity] = {}

    def restore(self, agent_key: AgentKey, activity: Activity, *, held: bool) -> None:
        (self.held if held else self.waiting)[agent_key] = activity
        self._per_service[agent_key.service] += held

    def remove(self, agent_key: AgentKey) -> None:
        self.waiting.pop(agent_key, None)
        if self.held.pop(agent_key, None):
            self._per_service -= Counter([agent_key.service])

    def count(
        self, agent_key: AgentKey, invocations: int, now: float, keep: Container[AgentKey] = ()
    ) -> list[AgentKey]:
        """Count an agent's invocations, and give it a place if it has earned one. Those in `keep` keep theirs.

        Return the other agents that were moved to `waiting`, or dropped from it.
        """
        last = self.held.get(agent_key) or self.waiting.pop(agent_key, None) or Activity(0.0, now, 0.0)
        pause = max(now - last.at, last.pause * _decay(now - last.at, WEEK))
        activity = Activity(_recent(last, now) + invocations, max(now, last.at), pause)
        if agent_key in self.held:
            self.held[agent_key] = activity
            return []
        service_is_full = self._per_service[agent_key.service] >= self._max_per_service
        held, moved = not service_is_full and len(self.held) < self._limit, []
        if not held:
            rivals = [
                key
                for key, each in self.held.items()
                if (key.service == agent_key.service or not service_is_full) and _gives_way(each, activity, now)
                if key not in keep
            ]
            if held := bool(rivals):
                moved.append(quietest := min(rivals, key=lambda key: _recent(self.held[key], now)))
                former = self.held[quietest]
                self.remove(quietest)
                self.restore(quietest, former, held=False)
        if len(self.waiting) + (not held) > self._limit:
            moved.append(quietest := min(self.waiting, key=lambda key: _recent(self.waiting[key], now)))
            self.remove(quietest)
        self.restore(agent_key, activity, held=held)
        return moved


def _gives_way(holder: Activity, newcomer: Activity, now: float) -> bool:
    silence = now - holder.at
    idle = silence > max(_MIN_IDLE_SECONDS, 2 * holder.pause)
    if idle and (newcomer.count >= _BUSY or silence > DAY):
        return True
    return newcomer.count > 2 and newcomer.count > 2 * _recent(holder, now) + 2


def _recent(activity: Activity, now: float) -> float:
    return activity.count * _decay(now - activity.at, DAY)


def _decay(seconds: float, half_life: float) -> float:
    return float(0.5 ** (max(0.0, seconds) / half_life))
