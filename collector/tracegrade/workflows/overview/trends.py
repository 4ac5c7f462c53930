"""The points of each row's small plot: the share of turns with no failure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tracegrade.regression.trends import TrendPoint
from tracegrade.store.database import Database
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.survey import latest_outcomes
from tracegrade.workflows.overview.report import Overview

_MIN_POINTS, _TURNS_PER_POINT = 3, 10
_LATEST_TURNS, _LATEST_POINTS = 3000, 20


class Trend(NamedTuple):
    """Points by the hour or the day or, for an agent too new for that, over its latest turns."""

    points: list[TrendPoint]
    by_period: bool


def trends_of(database: Database, overview: Overview) -> dict[AgentKey, Trend]:
    new = {each.key for each in overview.agents if 0 < len(each.no_failure.trend) < _MIN_POINTS}
    latest = latest_outcomes(database, overview.since.timestamp(), _LATEST_TURNS) if new else {}
    trends = {}
    for agent in overview.agents:
        turns = latest.get(agent.key, []) if agent.key in new else []
        if turns and len(turns) >= min(agent.no_failure.count, _MIN_POINTS * _TURNS_PER_POINT):
            points = [TrendPoint(at, float(not failed), 1) for at, failed in turns]
            trends[agent.key] = Trend(_joined(points, len(points) // _LATEST_POINTS), by_period=False)
        else:
            points = [TrendPoint(each.start.timestamp(), each.pass_rate, each.count) for each in agent.no_failure.trend]
            trends[agent.key] = Trend(_joined(points, 0), by_period=True)
    return trends


def _joined(points: Sequence[TrendPoint], least: int) -> list[TrendPoint]:
    """Join neighbours, from the latest back, until each has enough turns that one failure moves it little."""
    least = max(least, min(_TURNS_PER_POINT, sum(each.size for each in points) // _MIN_POINTS))
    runs: list[list[TrendPoint]] = []
    size = least
    for point in reversed(points):
        if size >= least:
            runs.append([])
            size = 0
        runs[-1].append(point)
        size += point.size
    if size < least and len(runs) > 1:
        runs[-2:] = [runs[-2] + runs[-1]]
    sizes = [sum(each.size for each in run) for run in runs]
    return [
        TrendPoint(run[0].at, sum(each.value * each.size for each in run) / size, size)
        for run, size in zip(reversed(runs), reversed(sizes), strict=True)
    ]
