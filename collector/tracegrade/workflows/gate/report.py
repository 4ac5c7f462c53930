"""The gate's findings. As JSON they are also the baseline: fields may be added, with defaults, but never renamed."""

from __future__ import annotations

from typing import Any, Literal

import msgspec

Status = Literal["passed", "failed", "not_run", "not_scored"]
MetricOutcome = Literal["pass", "fail", "skipped", "error"]


class Metric(msgspec.Struct, frozen=True, kw_only=True):
    """One evaluator's score on a case. It can fail the case only if it is `gating`."""

    name: str
    score: float | None
    """The mean over turns and runs."""
    threshold: float
    outcome: MetricOutcome
    gating: bool
    reason: str | None = None


class Call(msgspec.Struct, frozen=True, kw_only=True):
    """A tool call, as the report shows it."""

    name: str
    args: Any


class Step(msgspec.Struct, frozen=True, kw_only=True):
    """One position in the alignment of expected and actual tool calls."""

    kind: Literal["same", "other_arguments", "missing", "extra"]
    expected: Call | None
    actual: Call | None


class TurnReport(msgspec.Struct, frozen=True, kw_only=True):
    """What one turn expected, and what the agent said and did."""

    turn: int
    prompt: str | None
    expected: str | None
    ran: bool = False
    actual: str | None = None
    trajectory: list[Step] = []
    trace_id: str | None = None


class CaseReport(msgspec.Struct, frozen=True, kw_only=True):
    """The verdict on one case, over all its runs."""

    id: str
    file: str | None
    status: Status
    score: float
    runs: int
    problems: list[str]
    metrics: list[Metric]
    turns: list[TurnReport]
    """Those of the worst run."""


class Change(msgspec.Struct, frozen=True, kw_only=True):
    """A score that is worse than in the baseline."""

    case: str
    metric: str | None
    """None for a case that no longer passes."""
    before: float
    after: float | None


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """The differences from a baseline report."""

    score: float
    worse: list[Change]
    added: list[str]
    removed: list[str]


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """The verdict, with the fields of the JSON report. It is true when the release may ship."""

    format: int = 1
    passed: bool
    score: float
    problems: list[str]
    cases: list[CaseReport]
    baseline: Comparison | None = None

    def assert_passed(self) -> None:
        """Raise an AssertionError that shows each failing case, unless the release may ship."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(f"{'; '.join(self.problems)}\n\n{self}")

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"<Report: {'; '.join(self.problems) or 'passed'}>"

    def __str__(self) -> str:
        from tracegrade.workflows.gate.text import as_text

        return as_text(self)
