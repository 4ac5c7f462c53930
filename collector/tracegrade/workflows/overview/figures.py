"""Works out each agent's row from the rollups and the detectors' statuses. It reads no invocation's record."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec

from tracegrade.config.scores import OUTSIDE_VERSION
from tracegrade.durations import DAY, HOUR
from tracegrade.regression.report import RegressionReport, regression_reports, utc_datetime
from tracegrade.store import rollups
from tracegrade.store.database import Database
from tracegrade.store.regression_records import BEHAVIOUR, COST, AgentKey, AgentStatus, Measure, WatchStatus
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.sums import Sum, Sums, total_of
from tracegrade.store.survey import outside_score_names
from tracegrade.store.verdicts import on_reviewed
from tracegrade.workflows.overview.report import AgentOverview, EvaluatorOverview, Overview, Period, Rate
from tracegrade.workflows.overview.states import at_best, rank, states_of
from tracegrade.workflows.reviews.precision import precisions

Window = Literal["24h", "7d", "30d"]
PERIODS: dict[Window, tuple[int, int]] = {"24h": (24, HOUR), "7d": (7, DAY), "30d": (30, DAY)}
"""How many, and the length of each. The last is the one under way."""
_GAPS_UNTIL_GONE, _MIN_SECONDS_UNTIL_GONE = 5, 60


def start_of(window: Window, now: float) -> float:
    count, seconds = PERIODS[window]
    return (now // seconds - count + 1) * seconds


def is_outside(name: str, watch: WatchStatus | None, outside: Collection[str]) -> bool:
    """Say whether the scores come from outside: by their version or, if they have none, by their name."""
    return watch.version.startswith(f"{OUTSIDE_VERSION}:") if watch and watch.version else name in outside


def read_overview(database: Database, window: Window, declared_scores: Collection[str], now: float) -> Overview:
    """Return every watched agent, worst first, without precisions or findings."""
    since, seconds = start_of(window, now), PERIODS[window][1]
    periods = defaultdict(list)
    for period in rollups.Rollups(database).periods(seconds, since, {}):
        periods[period.agent_key].append(period)
    store = RegressionStore(database)
    reports = regression_reports(database, store.regressions(active=True))
    active = defaultdict(list)
    for report in sorted(reports, key=lambda each: each.evaluator.startswith(BEHAVIOUR)):
        active[AgentKey(report.service, report.environment, report.agent)].append(report)
    outside = {*declared_scores, *outside_score_names(database)}
    agents = []
    for status in store.statuses():
        agent = _agent(status, periods[status.agent_key], active[status.agent_key], outside)
        agent.states = states_of(agent, status, active[status.agent_key], since, now)
        agents.append(agent)
    agents.sort(key=lambda each: (each.service or "", each.agent or "", each.environment or ""))
    agents.sort(key=lambda each: rank(each, active[each.key], now))
    return Overview(since=utc_datetime(since), agents=agents, regressions=reports)


def add_precisions(database: Database, agents: Iterable[AgentOverview]) -> None:
    notes = defaultdict(list)
    for note in on_reviewed(database):
        notes[note.agent_key].append(note)
    for agent in agents:
        by_evaluator = precisions(notes[agent.key])
        for each in agent.evaluators:
            each.precision = by_evaluator.get(each.evaluator)


def serving(periods: Iterable[rollups.Period]) -> list[str | None]:
    """Return the release of the latest turn, and those that still serve beside it, the busiest first."""
    spans: dict[str | None, tuple[float, float, int]] = {}
    for each in periods:
        if turns := each.sums.turns:
            first, last = each.times
            known = spans.get(each.release, (first, last, 0))
            spans[each.release] = min(first, known[0]), max(last, known[1]), turns + known[2]
    if not spans:
        return []
    latest_began, end, _ = max(spans.values(), key=lambda span: span[1])

    def serves(first: float, last: float, turns: int) -> bool:
        patience = _GAPS_UNTIL_GONE * (last - first) / (turns - 1) if turns > 1 else HOUR
        return last == end or (last > latest_began and end - last <= max(patience, _MIN_SECONDS_UNTIL_GONE))

    return sorted((name for name, span in spans.items() if serves(*span)), key=lambda name: -spans[name][2])


def _agent(
    status: AgentStatus, periods: Sequence[rollups.Period], active: Sequence[RegressionReport], outside: Collection[str]
) -> AgentOverview:
    parts = defaultdict(list)
    for period in periods:
        parts[period.start].append(period.sums)
    by_start = {utc_datetime(start): own[0] if len(own) == 1 else total_of(own) for start, own in parts.items()}
    total = total_of(by_start.values())
    regressed = {each.evaluator: each.id for each in active}
    names = {*regressed, *(name for name, each in total.measures.items() if each.count > 0)}
    evaluators = [
        _evaluator(name, status, by_start, regressed.get(name), outside)
        for name in names
        if not name.startswith(BEHAVIOUR)
    ]
    evaluators.sort(key=lambda each: (not each.regression, each.pass_rate or 0, each.evaluator))
    agent = AgentOverview(
        **msgspec.structs.asdict(status.agent_key),
        regressions=[each.id for each in active],
        seen_at=utc_datetime(status.seen_at),
        invocations=total.turns,
        unfinished=total.unfinished,
        no_failure=Rate(**_rate({start: sums.outcomes for start, sums in by_start.items()})),
        p95_seconds=total.latency(0.95),
        cost_per_turn_usd=total.measure(COST).mean,
        priced=total.measure(COST).count,
        releases=serving(periods),
        evaluators=evaluators,
    )
    agent.weakest = min((each for each in agent.scores if each.failed and not each.outside), key=at_best, default=None)
    agent.feedback = min((each for each in agent.scores if each.outside), key=at_best, default=None)
    return agent


def _evaluator(
    name: str, status: AgentStatus, by_start: Mapping[datetime, Sums], regression: str | None, outside: Collection[str]
) -> EvaluatorOverview:
    watch = next((each for each in status.watches if each.name == name), None)
    return EvaluatorOverview(
        **_rate({start: sums.measure(name) for start, sums in by_start.items()}),
        evaluator=name,
        outside=is_outside(name, watch, outside),
        baseline=watch.baselines.get(Measure.PASS_RATE) if watch else None,
        warmup=watch.warmup if watch else None,
        regression=regression,
    )


def _rate(by_start: Mapping[datetime, Sum]) -> dict[str, Any]:
    """Return the fields of a `Rate`."""
    scored = {start: each for start, each in by_start.items() if each.count > 0}
    total = Sum(sum(each.count for each in scored.values()), sum(each.passed for each in scored.values()))
    trend = [Period(start, each.pass_rate or 0.0, each.count) for start, each in scored.items()]
    return {"count": total.count, "failed": total.failed, "pass_rate": total.pass_rate, "trend": trend}
