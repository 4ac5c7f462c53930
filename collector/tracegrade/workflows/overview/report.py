"""What the overview reports. This is also the JSON of `/api/v1/overview`."""

from __future__ import annotations

from datetime import datetime
from enum import StrEnum

import msgspec

from tracegrade.regression.report import RegressionReport
from tracegrade.store.regression_records import USUAL_TOOLS, AgentKey
from tracegrade.workflows.reviews.precision import Precision


class State(StrEnum):
    """An agent's state, the most urgent first. Several can hold at once."""

    REGRESSED = "regressed"
    POOR = "poor"
    CHANGED = "changed"
    """It has a regression in behaviour."""
    MAYBE_POOR = "maybe_poor"
    SILENT = "silent"
    UNGRADED = "ungraded"
    FAIR = "fair"
    WARMING_UP = "warming_up"
    STEADY = "steady"


class Period(msgspec.Struct):
    """One hour or day of a trend."""

    start: datetime
    pass_rate: float
    count: int


class Rate(msgspec.Struct, kw_only=True):
    """How many turns were scored and how many failed, in all and in each period."""

    count: int
    failed: int
    pass_rate: float | None
    trend: list[Period]


class EvaluatorOverview(Rate, kw_only=True):
    """The figures of one evaluator or outside score for one agent."""

    evaluator: str
    outside: bool
    baseline: float | None
    warmup: float | None
    regression: str | None
    precision: Precision | None = None
    """From the marks on all of this agent's stored verdicts, whatever the window."""


class AgentOverview(msgspec.Struct, kw_only=True):
    """One agent's row. None stands for a figure that is not known."""

    service: str | None
    environment: str | None
    agent: str | None
    states: list[State] = []
    regressions: list[str]
    seen_at: datetime
    invocations: int
    unfinished: int
    no_failure: Rate
    weakest: EvaluatorOverview | None = None
    """None if no evaluator failed a turn."""
    feedback: EvaluatorOverview | None = None
    """The weakest outside score."""
    p95_seconds: float | None
    cost_per_turn_usd: float | None
    priced: int
    """The turns that the cost rests on."""
    releases: list[str | None]
    """Those that serve now, the busiest first."""
    evaluators: list[EvaluatorOverview]

    @property
    def key(self) -> AgentKey:
        return AgentKey(self.service, self.environment, self.agent)

    @property
    def scores(self) -> list[EvaluatorOverview]:
        """The evaluators and outside scores that graded a turn. `usual_tools` is a watch, and grades none."""
        return [each for each in self.evaluators if each.count and each.evaluator != USUAL_TOOLS]


class ServiceFinding(msgspec.Struct, kw_only=True):
    """A finding of `doctor`, with the service that it is about."""

    service: str | None
    code: str
    severity: str
    summary: str
    fix: str
    skipping: list[str]


class Overview(msgspec.Struct, kw_only=True):
    """The reply of `/api/v1/overview`."""

    since: datetime
    agents: list[AgentOverview]
    regressions: list[RegressionReport]
    findings: list[ServiceFinding] = []
    findings_at: datetime | None = None
    """None until the first examination has ended."""
