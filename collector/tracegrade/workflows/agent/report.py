"""All that is known of one agent, for its page and `/api/v1/agent`. Keys may be added, but not removed or renamed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

import msgspec

from tracegrade.durations import DAY, HOUR
from tracegrade.failures.marks import kind_id
from tracegrade.regression.agent_monitor import stored_kinds
from tracegrade.regression.kinds import OTHER, Kinds
from tracegrade.regression.report import RegressionReport, regression_reports, utc_datetime
from tracegrade.store.database import Database
from tracegrade.store.failure_kinds import short
from tracegrade.store.regression_records import BEHAVIOUR, AgentKey, AgentStatus, Measure, Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.rollups import RETENTION_SECONDS, Period, Rollups
from tracegrade.store.sums import Sums, total_of
from tracegrade.store.survey import outside_score_names
from tracegrade.store.verdicts import on_reviewed
from tracegrade.text import UNKNOWN
from tracegrade.workflows.agent.figures import Figures, figures_of, level_in
from tracegrade.workflows.agent.trend import Step, by_run, by_time
from tracegrade.workflows.overview.figures import is_outside
from tracegrade.workflows.overview.report import State
from tracegrade.workflows.reviews.precision import Precision, precisions

_MIN_STEPS = 3
_MAX_ENDED, _MAX_RELEASES = 5, 50


class Point(msgspec.Struct):
    """The turns from `since` to just before `until`."""

    since: datetime
    until: datetime
    figures: Figures


class ScorePoint(msgspec.Struct):
    """One evaluator's scores from `since` to just before `until`."""

    since: datetime
    until: datetime
    count: int
    failed: int
    pass_rate: float


class EvaluatorReport(msgspec.Struct, kw_only=True):
    """An evaluator or, if `outside`, a score from outside."""

    evaluator: str
    outside: bool
    count: int
    failed: int
    pass_rate: float | None
    level: State | None
    """`poor`, `maybe_poor` or `fair` if the pass rate is low."""
    baseline: float | None
    warmup: float | None
    regression: str | None
    precision: Precision | None
    """From the marks on all of this agent's stored verdicts, whatever the window."""
    trend: list[ScorePoint]


class ReleaseReport(msgspec.Struct, kw_only=True):
    """A release that served in the window. It may have been first seen before that."""

    release: str | None
    previous: str | None
    """The last to be first seen before it."""
    first_at: datetime
    last_at: datetime
    models: list[str]
    share: float
    figures: Figures


class FailureReport(msgspec.Struct):
    """A kind of failure. `failure` is its filter."""

    failure: str
    evaluator: str
    code: str | None
    tool: str | None
    count: int
    share: float | None


class ToolReport(msgspec.Struct):
    """A tool, the turns that called it, and the failures that point to it."""

    tool: str
    turns: int
    share: float | None
    failures: list[FailureReport]


class KindReport(msgspec.Struct):
    """A kind of request. `kind` is its filter, and `name` is None if it has none, or no longer."""

    kind: int
    name: str | None
    turns: int
    share: float | None
    failed: int
    no_failure_rate: float | None


class AgentReport(msgspec.Struct, kw_only=True):
    """The reply of `/api/v1/agent`."""

    service: str | None
    environment: str | None
    agent: str | None
    since: datetime
    seen_at: datetime
    watched: bool
    figures: Figures
    level: State | None
    """As an evaluator's, for the share of turns with no failure."""
    unfinished: int
    """The turns whose spans stopped early. They are in no other figure."""
    regressions: list[RegressionReport]
    trend: list[Point]
    trend_by_run: bool
    """Whether the points are runs of the latest invocations, with latency, tokens and cost from a sample."""
    evaluators: list[EvaluatorReport]
    releases: list[ReleaseReport]
    tools: list[ToolReport]
    kinds: list[KindReport]
    failures: list[FailureReport]


def agent_report(database: Database, agent_key: AgentKey, since: float, now: float) -> AgentReport | None:
    """Report on the time from `since`, the start of an hour or, if those have expired, a day. None if it is unknown."""
    store, rollups = RegressionStore(database), Rollups(database)
    wanted = {name: value or UNKNOWN for name, value in msgspec.structs.asdict(agent_key).items()}
    status, days = store.status(agent_key), rollups.periods(DAY, 0, wanted)
    if not (status or days):
        return None
    periods = [each for each in days if each.start + DAY > since]
    if periods and max(since, periods[0].start) > now - RETENTION_SECONDS[HOUR]:
        periods = rollups.periods(HOUR, since, wanted)
    steps = by_time(periods, now)
    total = total_of(step.sums for step in steps)
    runs = by_run(database, agent_key, since) if 0 < len(steps) < _MIN_STEPS else []
    steps = max(steps, runs, key=len)
    regressions, failures = _regressions(store, agent_key, since), _failures(total)
    return AgentReport(
        **msgspec.structs.asdict(agent_key),
        since=utc_datetime(since),
        seen_at=utc_datetime(status.seen_at if status else _seen(days)[1]),
        watched=not status or status.watched,
        figures=figures_of(total),
        level=level_in(total.outcomes),
        unfinished=total.unfinished,
        regressions=regression_reports(database, regressions),
        trend=[Point(utc_datetime(start), utc_datetime(end), figures_of(sums)) for start, end, sums in steps],
        trend_by_run=bool(runs) and steps is runs,
        evaluators=_evaluators(database, status or AgentStatus(agent_key, now, ()), total, steps, regressions),
        releases=_releases(periods, days, total.turns),
        tools=_tools(total, failures),
        kinds=_kinds(total, stored_kinds(store.state(agent_key))),
        failures=failures,
    )


def _regressions(store: RegressionStore, agent_key: AgentKey, since: float) -> list[Regression]:
    """Return the active ones, and the latest that ended in the window."""
    own = [each for each in store.regressions(service=agent_key.service or UNKNOWN) if each.agent_key == agent_key]
    ended = [each for each in own if each.ended_at is not None and each.ended_at >= since]
    return [each for each in own if each.active] + ended[:_MAX_ENDED]


def _evaluators(
    database: Database, status: AgentStatus, total: Sums, steps: Sequence[Step], regressions: Sequence[Regression]
) -> list[EvaluatorReport]:
    precision = precisions(note for note in on_reviewed(database) if note.agent_key == status.agent_key)
    watches = {watch.name: watch for watch in status.watches}
    regressed = {each.evaluator: each.id for each in regressions if each.active}
    outside, found = outside_score_names(database), []
    for name in {*(name for name, each in total.measures.items() if each.count > 0), *regressed}:
        if name.startswith(BEHAVIOUR):
            continue
        scores, watch = total.measure(name), watches.get(name)
        found.append(
            EvaluatorReport(
                evaluator=name,
                outside=is_outside(name, watch, outside),
                count=scores.count,
                failed=scores.failed,
                pass_rate=scores.pass_rate,
                level=level_in(scores),
                baseline=watch.baselines.get(Measure.PASS_RATE) if watch else None,
                warmup=watch.warmup if watch else None,
                regression=regressed.get(name),
                precision=precision.get(name),
                trend=[
                    ScorePoint(utc_datetime(start), utc_datetime(end), own.count, own.failed, rate)
                    for start, end, sums in steps
                    if (rate := (own := sums.measure(name)).pass_rate) is not None
                ],
            )
        )
    return sorted(found, key=lambda each: (not each.regression, each.pass_rate or 0, each.evaluator))


def _releases(periods: Sequence[Period], days: Sequence[Period], turns: int) -> list[ReleaseReport]:
    """Return the latest of those that served in `periods`, the newest first. `days` is the agent's whole history."""
    served = _by_release(periods)
    seen = {release: _seen(own) for release, own in (served | _by_release(days)).items()}
    order = sorted(seen, key=seen.__getitem__)
    previous: dict[str | None, str] = {after: before for before, after in pairwise(filter(None, order))}
    found = []
    for release in [each for each in reversed(order) if each in served][:_MAX_RELEASES]:
        sums, models = total_of(each.sums for each in served[release]), Counter[str]()
        for each in served[release]:
            models.update({each.model: each.sums.turns} if each.model else {})
        if sums.turns:
            found.append(
                ReleaseReport(
                    release=release,
                    previous=previous.get(release),
                    first_at=utc_datetime(seen[release][0]),
                    last_at=utc_datetime(seen[release][1]),
                    models=[model for model, _ in models.most_common()],
                    share=sums.turns / turns,
                    figures=figures_of(sums),
                )
            )
    return found


def _by_release(periods: Sequence[Period]) -> dict[str | None, list[Period]]:
    found = defaultdict(list)
    for each in periods:
        found[each.release].append(each)
    return dict(found)


def _seen(periods: Sequence[Period]) -> tuple[float, float]:
    """Return the times of the first and the last turn."""
    times = [at for each in [each for each in periods if each.sums.turns] or periods for at in each.times]
    return min(times), max(times)


def _failures(total: Sums) -> list[FailureReport]:
    found = [
        FailureReport(kind_id(kind), *kind, count, _share(count, total.outcomes.count))
        for kind, count in total.failures.items()
        if count > 0
    ]
    return sorted(found, key=lambda each: (-each.count, each.failure))


def _tools(total: Sums, failures: Sequence[FailureReport]) -> list[ToolReport]:
    by_tool = defaultdict(list)
    for each in failures:
        by_tool[each.tool].append(each)
    return [
        ToolReport(tool, turns, _share(turns, total.outcomes.total), by_tool[short(tool)])
        for tool, turns in sorted(total.tools.items(), key=lambda item: (-item[1], item[0]))
        if tool
    ]


def _kinds(total: Sums, kinds: Kinds) -> list[KindReport]:
    """The rollups hold only ids. Names are read from the monitor, where `forget` and retention erase them."""
    named = {kind.topic for kind in kinds.kinds.values() if kind.name} - {OTHER}
    return [
        KindReport(
            topic,
            kinds.topic_name(topic) if topic in named else None,
            int(own.total),
            _share(own.total, total.outcomes.total),
            own.failed,
            own.pass_rate,
        )
        for topic, own in sorted(total.kinds.items(), key=lambda item: (-item[1].total, item[0]))
        if own.total > 0
    ]


def _share(part: float, whole: float) -> float | None:
    return min(1.0, part / whole) if whole > 0 else None
