"""All-or-nothing comparison of tool calls with a reference."""

from __future__ import annotations

from pydantic import model_validator

from tracegrade_evals.reference.adk_options import MatchType, without_interim_option
from tracegrade_evals.reference.alignment import align_calls
from tracegrade_evals.reference.call_comparison import CallComparison, ComparedCalls
from tracegrade_evals.reference.differences import CODES, differences_in, explained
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
        return explained(float(not differences), differences, calls)
