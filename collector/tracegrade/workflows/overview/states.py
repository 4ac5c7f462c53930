"""Decides an agent's states, and which agent is worse, allowing for small counts."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tracegrade.durations import DAY, HOUR
from tracegrade.regression.detector.scale import interval
from tracegrade.regression.report import RegressionReport
from tracegrade.store.regression_records import BEHAVIOUR, AgentStatus, Measure
from tracegrade.workflows.overview.report import AgentOverview, Rate, State

POOR, FAIR = 0.8, 0.9
_MIN_FAILURES = 5
# The turns of a conversation tend to fail together, so this many count as one.
_TURNS_ALIKE = 1.5
_RETIRED_SECONDS = 7 * DAY


def at_best(rate: Rate) -> float:
    """Return the upper end of the rate's 95% Wilson interval."""
    if rate.pass_rate is None or not rate.failed:
        return 1.0
    share, weight = rate.pass_rate, rate.count / _TURNS_ALIKE
    return interval(Measure.PASS_RATE, share, math.sqrt(share * (1 - share) / weight), weight)[1]


def is_poor(rate: Rate) -> bool:
    return rate.failed >= _MIN_FAILURES and at_best(rate) < POOR


def level_of(rate: Rate) -> State | None:
    """Return None for a rate that is good, or not known."""
    if is_poor(rate):
        return State.POOR
    share = 1.0 if rate.pass_rate is None else rate.pass_rate
    return State.MAYBE_POOR if share < POOR else State.FAIR if share < FAIR else None


def states_of(
    agent: AgentOverview, status: AgentStatus, active: Sequence[RegressionReport], since: float, now: float
) -> list[State]:
    pause = status.activity.pause if status.activity else DAY
    silent = status.seen_at < since or now - status.seen_at > max(HOUR, 2 * pause)
    level = _level_state(agent)
    holds = {
        State.REGRESSED: any(not each.evaluator.startswith(BEHAVIOUR) for each in active),
        State.CHANGED: any(each.evaluator.startswith(BEHAVIOUR) for each in active),
        State.SILENT: silent,
        State.UNGRADED: not agent.scores and bool(agent.invocations or not silent),
    }
    if states := [state for state in State if holds.get(state) or state is level]:
        return states
    # A rule that seldom applies warms up slowly, and must not keep the whole agent in warm-up.
    warmup = max((each.warmup for each in agent.scores if each.warmup is not None), default=1.0)
    return [State.WARMING_UP if warmup < 1 else State.STEADY]


def rank(agent: AgentOverview, active: Sequence[RegressionReport], now: float) -> tuple[int, float]:
    """Return a key that puts the worst first. Regressed and poor agents are ordered together, by their level."""
    state = State.POOR if agent.states[0] is State.REGRESSED else agent.states[0]
    if state is State.SILENT and now - agent.seen_at.timestamp() > _RETIRED_SECONDS:
        return len(State), 1.0
    # A recent fall hardly shows in the window's own rates.
    fallen = [each.now.high for each in active if each.measure is Measure.PASS_RATE]
    return list(State).index(state), min([*map(at_best, _telling_rates(agent)), *fallen])


def _telling_rates(agent: AgentOverview) -> list[Rate]:
    """A sampled judge or an outside score can be poor and hardly move the share of all turns, so each counts too."""
    return [agent.no_failure, *(each for each in agent.scores if each.failed >= _MIN_FAILURES)]


def _level_state(agent: AgentOverview) -> State | None:
    return min(filter(None, map(level_of, _telling_rates(agent))), key=list(State).index, default=None)
