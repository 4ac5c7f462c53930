"""Divides one agent's time into the steps that its plots have a point for."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from tracegrade.assembly.observation import observation_of
from tracegrade.durations import DAY, HOUR
from tracegrade.store.agent_invocations import AgentInvocations, Outline
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations
from tracegrade.store.regression_records import STEPS, USUAL_TOOLS, AgentKey
from tracegrade.store.rollups import Period
from tracegrade.store.sums import Sum, Sums, sums_of, total_of

_STEP_SECONDS, _MAX_STEPS = (HOUR, 6 * HOUR), 36
_MAX_OUTLINES, _MAX_RUNS, _MIN_PER_RUN = 3000, 20, 10
_MAX_RECORDS, _MAX_STORED_BYTES = 400, 1 << 20


class Step(NamedTuple):
    """The sums of the turns from `since` to just before `until`."""

    since: float
    until: float
    sums: Sums


def by_time(periods: Sequence[Period], now: float) -> list[Step]:
    """Join hours or days, given oldest first, into steps of one length: the shortest of which there are few enough."""
    if not periods:
        return []
    first = periods[0]
    fitting = (each for each in _STEP_SECONDS if each >= first.seconds and now - first.start <= _MAX_STEPS * each)
    seconds = next(fitting, DAY)
    steps = groupby(periods, lambda period: period.start // seconds * seconds)
    return [Step(start, start + seconds, total_of(each.sums for each in own)) for start, own in steps]


def by_run(database: Database, agent_key: AgentKey, since: float) -> list[Step]:
    """Divide the latest invocations into runs of about equal length, for an agent that has too few hours to plot.

    Counts come from the columns. Latency, tokens and cost are only in the records, of which a sample is read.
    """
    outlines = AgentInvocations(database, agent_key).outlines(since, _MAX_OUTLINES)
    records = Invocations(database).light_with_ids(_sample(outlines))
    runs: dict[int, list[Outline]] = defaultdict(list)
    count, seen = min(_MAX_RUNS, math.ceil(len(outlines) / _MIN_PER_RUN)), 0
    # Those that arrived together stay together, as no link could tell them apart.
    for _, together in groupby(outlines, lambda each: round(each.at, 3)):
        own = list(together)
        runs[seen * count // len(outlines)] += own
        seen += len(own)
    steps = []
    for run in runs.values():
        sums, _ = sums_of([observation_of(records[each.id], (), first=True) for each in run if each.id in records])
        _count(sums, run)
        steps.append(Step(run[0].at, run[-1].at + 1e-5, sums))
    return steps


def _sample(outlines: Sequence[Outline]) -> list[str]:
    stride = max(1, len(outlines) / _MAX_RECORDS, sum(each.size for each in outlines) / _MAX_STORED_BYTES)
    chosen, left = [], 2 * _MAX_STORED_BYTES
    for each in outlines[:: math.ceil(stride)]:
        if each.size <= left:
            chosen.append(each.id)
            left -= each.size
    return chosen


def _count(sums: Sums, run: Sequence[Outline]) -> None:
    sums.measures[STEPS] = Sum(len(run))
    for each in run:
        sums.outcomes.add(bool(each.passed), bool(each.passed) and all(each.passed.values()), 1)
        # The passes of `usual_tools` are not stored.
        for evaluator, passed in ({USUAL_TOOLS: True} | each.passed).items():
            sums.measures.setdefault(evaluator, Sum()).add(1, passed, 0)
