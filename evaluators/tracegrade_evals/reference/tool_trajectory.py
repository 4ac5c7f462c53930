"""Compares the sequence of tool calls with a reference: all or nothing, or with partial credit."""

from __future__ import annotations

from typing import Self

from pydantic import Field, model_validator

from tracegrade_evals.reference.adk_options import MatchType, without_interim_option
from tracegrade_evals.reference.alignment import align_calls, is_same
from tracegrade_evals.reference.call_comparison import CallComparison, ComparedCalls
from tracegrade_evals.reference.differences import CODES, differences_in, score_with_reason
from tracegrade_evals.result import Score


class ToolTrajectoryAvgScore(CallComparison):
    """Scores 1 if the agent made the tool calls that the test case expects, else 0, as Google ADK does."""

    codes = CODES

    match_type: MatchType = "EXACT"
    """EXACT allows no other calls. IN_ORDER allows others between them. ANY_ORDER also allows any order."""
    ignore_args: bool = False
    """Compare only the tools' names."""

    _adk_config = model_validator(mode="before")(staticmethod(without_interim_option))

    def _reads_args(self) -> bool:
        return not self.ignore_args

    def _compare(self, calls: ComparedCalls) -> Score:
        in_order = self.match_type != "ANY_ORDER"
        steps = align_calls(calls.expected, calls.actual, in_order=in_order, ignore_args=self.ignore_args)
        differences = differences_in(steps, ignore_args=self.ignore_args, allow_extra=self.match_type != "EXACT")
        return score_with_reason(float(not differences), differences, calls)


class TrajectoryOverlap(CallComparison):
    """Gives partial credit for calling the tools that the test case expects, and few others."""

    codes = CODES

    threshold: float = Field(default=0.8, ge=0, le=1)
    """The lowest score that passes."""
    match_type: MatchType = "IN_ORDER"
    """IN_ORDER and ANY_ORDER weigh coverage and precision. EXACT gives the share of positions that match."""
    ignore_args: bool = True
    """Compare only the tools' names."""
    coverage_weight: float = Field(default=0.7, ge=0)
    """The weight of the share of expected calls that were made."""
    precision_weight: float = Field(default=0.3, ge=0)
    """The weight of the share of calls made that were expected."""

    @model_validator(mode="after")
    def _weighs_something(self) -> Self:
        if not self.coverage_weight + self.precision_weight:
            raise ValueError("coverage_weight and precision_weight are both 0")
        return self

    def _reads_args(self) -> bool:
        return not self.ignore_args

    def _compare(self, calls: ComparedCalls) -> Score:
        expected, actual, _ = calls
        if not expected and not actual:
            return Score(1.0)
        steps = align_calls(expected, actual, in_order=self.match_type != "ANY_ORDER", ignore_args=self.ignore_args)
        if self.match_type == "EXACT":
            matches = sum(is_same(*pair, self.ignore_args) for pair in zip(expected, actual, strict=False))
            score = matches / max(len(expected), len(actual))
        else:
            matches = sum(step.kind == "same" for step in steps)
            coverage = matches / len(expected) if expected else 1.0
            precision = matches / len(actual) if actual else 0.0
            weighted = self.coverage_weight * coverage + self.precision_weight * precision
            # Rounded, or 0.7 + 0.3 / 3 would fall short of a threshold of 0.8.
            score = round(weighted / (self.coverage_weight + self.precision_weight), 12)
        return score_with_reason(score, differences_in(steps, ignore_args=self.ignore_args) if score < 1 else (), calls)
