"""Regressions and baselines as the API gives them. Keys may be added, but never removed or renamed."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from tracegrade.regression.explain.kinds import explanation_with_kinds
from tracegrade.store.database import Database
from tracegrade.store.regression_records import (
    AgentStatus,
    Effect,
    Ending,
    Finding,
    KindDrop,
    Level,
    Measure,
    Reason,
    Regression,
    Suspect,
)
from tracegrade.store.verdicts import dismissed_among


class PeriodReport(msgspec.Struct, kw_only=True):
    """One row of a regression's timeline: a time for which one release served at one level."""

    release: str | None
    first_at: datetime
    last_at: datetime
    level: Level
    effect: Effect | None
    compared_with: str | None


class RegressionReport(msgspec.Struct, kw_only=True):
    """One regression, with its levels and its explanation."""

    id: str
    service: str | None
    environment: str | None
    agent: str | None
    evaluator: str
    active: bool
    measure: Measure
    release: str | None
    began_at: datetime
    detected_at: datetime
    ended_at: datetime | None
    ending: Ending | None
    before: Level
    after: Level
    now: Level
    now_release: str | None
    timeline: list[PeriodReport]
    kinds: tuple[KindDrop, ...]
    dropped_tools: tuple[str, ...]
    finding: Finding
    summary: str
    suspects: tuple[Suspect, ...]
    reasons: tuple[Reason, ...]
    examples: list[str]
    example_invocations: tuple[str, ...]


class BaselineReport(msgspec.Struct, kw_only=True):
    """The baseline of one watch of one agent."""

    service: str | None
    environment: str | None
    agent: str | None
    evaluator: str
    warmup: float
    levels: dict[Measure, float]


class RegressionList(msgspec.Struct):
    """The reply of `GET /api/v1/regressions`."""

    regressions: list[RegressionReport]


class BaselineList(msgspec.Struct):
    """The reply of `GET /api/v1/baselines`."""

    baselines: list[BaselineReport]


def without_dismissed(database: Database, regressions: Sequence[Regression]) -> list[Regression]:
    """Leave out the examples whose failure is dismissed. They stay stored, so that they can come back."""
    dismissed = dismissed_among(database, {each for one in regressions for each in one.explanation.examples})

    def without(regression: Regression) -> Regression:
        kept = tuple(each for each in regression.explanation.examples if (each, regression.measured) not in dismissed)
        return replace(regression, explanation=replace(regression.explanation, examples=kept))

    return list(map(without, regressions))


def regression_reports(database: Database, regressions: Sequence[Regression]) -> list[RegressionReport]:
    return list(map(regression_report, without_dismissed(database, regressions)))


def regression_report(regression: Regression) -> RegressionReport:
    drop, explanation = regression.drop, explanation_with_kinds(regression)
    return RegressionReport(
        id=regression.id,
        **msgspec.structs.asdict(regression.agent_key),
        evaluator=regression.evaluator,
        active=regression.active,
        measure=drop.measure,
        release=drop.release,
        began_at=utc_datetime(drop.began_at),
        detected_at=utc_datetime(drop.detected_at),
        ended_at=None if regression.ended_at is None else utc_datetime(regression.ended_at),
        ending=regression.ending,
        before=drop.before,
        after=drop.after,
        now=drop.now or drop.after,
        now_release=drop.now_release,
        timeline=[
            PeriodReport(
                release=period.release,
                first_at=utc_datetime(period.first_at),
                last_at=utc_datetime(period.last_at),
                level=period.level,
                effect=period.effect,
                compared_with=period.compared_with,
            )
            for period in drop.timeline
        ],
        dropped_tools=drop.dropped_tools,
        finding=explanation.finding,
        kinds=drop.kinds,
        summary=explanation.summary,
        suspects=explanation.suspects,
        reasons=explanation.reasons,
        examples=list(dict.fromkeys(invocation_id[:32] for invocation_id in explanation.examples)),
        example_invocations=explanation.examples,
    )


def baseline_reports(status: AgentStatus) -> list[BaselineReport]:
    agent_key = msgspec.structs.asdict(status.agent_key)
    return [
        BaselineReport(**agent_key, evaluator=watch.name, warmup=watch.warmup, levels=watch.baselines)
        for watch in status.watches
    ]


def utc_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
