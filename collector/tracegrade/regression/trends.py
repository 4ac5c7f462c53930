"""A measure's course, as points to plot: by period from the rollups, or close up from stored invocations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import sqlalchemy as sa

from tracegrade.assembly.observation import observation_of
from tracegrade.regression.explain.cases import behaviour_value, harm_of, value_of
from tracegrade.store.database import Database
from tracegrade.store.record import decode
from tracegrade.store.regression_records import AgentKey, Measure
from tracegrade.store.rollups import Rollup
from tracegrade.store.schema import invocations as table
from tracegrade.store.score_queue import Observation
from tracegrade.store.search import label_matches, service_keys_for
from tracegrade.text import UNKNOWN

_LEAST_IN_A_POINT = 10


class TrendPoint(NamedTuple):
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


def by_arrival(observations: Sequence[Observation], name: str, measure: Measure, most: int) -> list[TrendPoint]:
    """Split into runs of equal length, which suits a trickle of traffic as well as a flood."""
    read = [(each.at, value) for each in observations if (value := _reading(each, name, measure)) is not None]
    runs = min(most, -(-len(read) // _LEAST_IN_A_POINT))
    points = []
    for index in range(runs):
        run = read[index * len(read) // runs : (index + 1) * len(read) // runs]
        level = value_of(measure, fmean(harm_of(measure, value) for _, value in run))
        points.append(TrendPoint(run[0][0], level, len(run)))
    return points


def stored_observations(
    database: Database, agent_key: AgentKey, start: float, end: float, most: int, *, latest: bool
) -> list[Observation]:
    """Return the first or the latest of an agent's invocations that arrived in that time, oldest first."""
    query = sa.select(table.c.record).where(
        table.c.service_key.in_(service_keys_for(agent_key.service or UNKNOWN)),
        label_matches(table.c.environment, agent_key.environment or UNKNOWN),
        label_matches(table.c.agent, agent_key.agent or UNKNOWN),
        table.c.received_at >= start,
        table.c.received_at < end,
    )
    query = query.order_by(table.c.received_at.desc() if latest else table.c.received_at).limit(most)
    with database.reading() as connection:
        rows = connection.execute(query).scalars().all()
    records = map(decode, rows[::-1] if latest else rows)
    return [observation_of(r.invocation, r.received_at, r.results, first=True) for r in records if r.counted_whole]


def _reading(observation: Observation, name: str, measure: Measure) -> float | None:
    if measure in (Measure.PASS_RATE, Measure.MEAN_SCORE):
        for scored in observation.scores:
            if scored.evaluator == name:
                return scored.passed if measure is Measure.PASS_RATE else scored.score
        return None
    return behaviour_value(observation.behaviour, name, measure) if observation.behaviour else None
