"""A measure over time, as points to plot: by period from the rollups, or in detail from stored invocations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from tracegrade.assembly.observation import observation_of
from tracegrade.regression.dropped_tools import results_of
from tracegrade.regression.explain.samples import behaviour_value, loss_of, value_of
from tracegrade.store.agent_invocations import AgentInvocations
from tracegrade.store.database import Database
from tracegrade.store.regression_records import AgentKey, Measure
from tracegrade.store.rollups import Rollup
from tracegrade.store.score_queue import Observation

_MIN_PER_POINT = 10


class TrendPoint(NamedTuple):
    """The level of a measure at one time."""

    at: float
    value: float
    size: int
    """How many invocations it rests on."""


def by_period(rollups: Iterable[Rollup], measure: Measure) -> list[TrendPoint]:
    """Add up the releases of each period."""
    periods = defaultdict(list)
    for rollup in rollups:
        periods[rollup.start].append(rollup)
    points = []
    for start, group in sorted(periods.items()):
        count = sum(each.count for each in group)
        total = sum(each.passed if measure is Measure.PASS_RATE else each.total for each in group)
        points.append(TrendPoint(start, total / count, count))
    return points


def by_arrival(observations: Sequence[Observation], name: str, measure: Measure, max_points: int) -> list[TrendPoint]:
    """Return a point for each of some runs of equal length, which suits both light and heavy traffic."""
    values = [(each.at, value) for each in observations if (value := _value(each, name, measure)) is not None]
    runs = min(max_points, -(-len(values) // _MIN_PER_POINT))
    points = []
    for index in range(runs):
        run = values[index * len(values) // runs : (index + 1) * len(values) // runs]
        level = value_of(measure, fmean(loss_of(measure, value) for _, value in run))
        points.append(TrendPoint(run[0][0], level, len(run)))
    return points


def stored_observations(
    database: Database, agent_key: AgentKey, start: float, end: float, limit: int, *, latest: bool
) -> list[Observation]:
    """Return the first or the latest of an agent's invocations that arrived in that time, oldest first."""
    records = AgentInvocations(database, agent_key).records(start, end, limit, latest=latest)
    if agent_key.agent:  # An unfinished turn lacks its root, which may have held the agent's name.
        unnamed = AgentInvocations(database, replace(agent_key, agent=None)).records(start, end, limit, latest=latest)
        records = sorted([*records, *(r for r in unnamed if r.invocation.partial)], key=lambda r: r.received_at)
        records = records[-limit:] if latest else records[:limit]
    return [observation_of(r, () if r.invocation.partial else results_of(r), first=True) for r in records]


def _value(observation: Observation, name: str, measure: Measure) -> float | None:
    if measure in (Measure.PASS_RATE, Measure.MEAN_SCORE):
        for scored in observation.scores:
            if scored.evaluator == name:
                return scored.passed if measure is Measure.PASS_RATE else scored.score
        return None
    return behaviour_value(observation, name, measure)
