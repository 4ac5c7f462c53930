"""Finds tool failures that the agent never recovered from."""

from __future__ import annotations

from tracegrade_evals.analysis.claims.stated import asks_user_how_to_proceed
from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.outcomes.recovery import describe_failure, failed_calls, is_rejection, may_hide_failures
from tracegrade_evals.analysis.tools.names import is_among
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.evaluator import PASS, AnalysisEvaluator, skip_for
from tracegrade_evals.invocation import Need
from tracegrade_evals.result import MAX_EVIDENCE, Evidence, Score, Skip


class ToolErrors(AnalysisEvaluator):
    """Fails when a tool call fails, by its status or inside its result, and the agent never recovers.

    A retry that works, another tool that does the job, and a handover to a person are all recoveries.
    """

    needs = frozenset({Need.TOOL_CALLS})
    codes = ("call_failed", "error_in_result")

    allow_asking: bool = True
    """Whether asking the user how to go on recovers from a rejected request, such as "no such user"."""
    ignore: tuple[str, ...] = ()
    """Tools whose failures do not matter. Names may hold the wildcards `*` and `?`."""

    def _assess(self, analysis: Analysis) -> Score | Skip:
        invocation = analysis.invocation
        unrecovered = [
            failure
            for failure in failed_calls(analysis)
            if not (failure.retry or failure.rerouted or is_among(failure.call, self.ignore)) and failed(failure.call)
        ]
        if unrecovered and self.allow_asking:
            not_rejected = [failure for failure in unrecovered if not is_rejection(failure.call)]
            if not not_rejected and not invocation.error and invocation.lacks(Need.RESPONSE):
                return skip_for(Need.RESPONSE)
            if len(not_rejected) < len(unrecovered) and asks_user_how_to_proceed(analysis):
                unrecovered = not_rejected
        if not unrecovered:
            return skip_for(Need.TOOL_RESULTS) if may_hide_failures(analysis) else PASS
        call = unrecovered[-1].call
        others = f" (and {len(unrecovered) - 1} more)" if len(unrecovered) > 1 else ""
        return Score(
            1 - len(unrecovered) / len(invocation.tool_calls),
            f"nothing recovered after {describe_failure(call)}{others}",
            code="call_failed" if call.error else "error_in_result",
            evidence=tuple(
                Evidence("tool_result" if failure.call.has_result else "tool_call", index=failure.position)
                for failure in unrecovered[-MAX_EVIDENCE:]
            ),
        )
