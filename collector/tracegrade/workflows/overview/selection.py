"""Filters and sorts the overview's rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

from msgspec.structs import replace
from pydantic import BaseModel, ConfigDict

from tracegrade.text import UNKNOWN
from tracegrade.workflows.overview.figures import Window
from tracegrade.workflows.overview.report import AgentOverview, Overview, Period, State

Column = Literal[
    "state", "agent", "turns", "no_failure", "trend", "weakest", "feedback", "latency", "cost", "release"
]  # fmt: skip
Order = Literal["asc", "desc"]


class OverviewQuery(BaseModel):
    """The parameters of the overview."""

    model_config = ConfigDict(extra="forbid")

    window: Window = "24h"
    text: str | None = None
    """Words that must each be part of the agent's name, service, environment or current releases."""
    service: str | None = None
    environment: str | None = None
    state: State | None = None
    sort: Column = "state"
    order: Order | None = None

    @property
    def direction(self) -> Order:
        """By default, the worst or the largest comes first."""
        return self.order or ("desc" if self.sort in ("turns", "latency", "cost") else "asc")

    @property
    def filters(self) -> dict[str, str]:
        return self.model_dump(mode="json", include={"text", "service", "environment", "state"}, exclude_none=True)


def _change(trend: Sequence[Period]) -> float | None:
    """Return the rate in the later half of the periods less that in the earlier."""
    if len(trend) < 2:
        return None
    earlier, later = (
        sum(each.pass_rate * each.count for each in half) / sum(each.count for each in half)
        for half in (trend[: len(trend) // 2], trend[len(trend) // 2 :])
    )
    return later - earlier


def _weakest(agent: AgentOverview) -> float | None:
    if agent.weakest:
        return agent.weakest.pass_rate
    return 1.0 if any(not each.outside for each in agent.scores) else None


_VALUES: dict[Column, Callable[[AgentOverview], Any]] = {
    "agent": lambda agent: (agent.agent or agent.service or UNKNOWN).casefold(),
    "turns": lambda agent: agent.invocations,
    "no_failure": lambda agent: agent.no_failure.pass_rate,
    "trend": lambda agent: _change(agent.no_failure.trend),
    "weakest": _weakest,
    "feedback": lambda agent: agent.feedback and agent.feedback.pass_rate,
    "latency": lambda agent: agent.p95_seconds,
    "cost": lambda agent: agent.cost_per_turn_usd,
    "release": lambda agent: next(iter(agent.releases), None),
}


def selected(overview: Overview, query: OverviewQuery) -> Overview:
    """Return the agents that match, with their regressions. Those that lack the sorted figure come last."""
    agents = [each for each in overview.agents if _matches(each, query)]
    descending = query.direction == "desc"
    if value := _VALUES.get(query.sort):
        known = sorted((each for each in agents if value(each) is not None), key=value, reverse=descending)
        agents = known + [each for each in agents if value(each) is None]
    elif descending:
        agents.reverse()
    shown = {each for agent in agents for each in agent.regressions}
    regressions = [each for each in overview.regressions if each.id in shown or not query.filters]
    return replace(overview, agents=agents, regressions=regressions)


def _matches(agent: AgentOverview, query: OverviewQuery) -> bool:
    names = " ".join(filter(None, (agent.agent, agent.service or UNKNOWN, agent.environment, *agent.releases)))
    return (
        query.service in (None, agent.service or UNKNOWN)
        and query.environment in (None, agent.environment or UNKNOWN)
        and query.state in (None, *agent.states)
        and all(word in names.casefold() for word in (query.text or "").casefold().split())
    )
