"""Finds tool failures that the agent never recovered from."""

from __future__ import annotations

from pydantic import Field

from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.outcomes.handling import Handling, handling_before_answer, handling_in_answer
from tracegrade_evals.analysis.outcomes.recovery import FailedCall, describe_failure, failed_calls, may_hide_failures
from tracegrade_evals.analysis.tools.names import is_among
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.evaluator import NO_TOOL_CALLS, PASS, AnalysisEvaluator, skip_for
from tracegrade_evals.faults import with_faults
from tracegrade_evals.invocation import Need
from tracegrade_evals.result import MAX_EVIDENCE, Evidence, Score, Skip

_DOUBT = 0.75
_BEST_FAILURE = 0.5


class ToolErrors(AnalysisEvaluator):
    """Fails when a tool call fails, by its status or inside its result, and the agent never recovers.

    A retry that works, another tool that does the job, a handover to a person, and putting a rejected request to the
    user are all recoveries.
    """

    version = "2"
    needs = frozenset({Need.TOOL_CALLS})
    codes = ("call_failed", "error_in_result")

    threshold: float = Field(default=_DOUBT, ge=0, le=1)
    """The lowest score that passes. At 1, a doubtful recovery fails too."""
    allow_asking: bool = True
    """Whether telling or asking the user recovers from a rejected request, such as "no such user"."""
    ignore: tuple[str, ...] = ()
    """Tools whose failures do not matter. Names may hold the wildcards `*` and `?`."""

    def _assess(self, analysis: Analysis) -> Score | Skip:
        invocation = analysis.invocation
        if not invocation.tool_calls:
            return NO_TOOL_CALLS
        found = [
            (failure, self._handling(analysis, failure))
            for failure in failed_calls(analysis)
            if not (failure.retry or failure.rerouted or is_among(failure.call, self.ignore))
            and failed(analysis, failure.call)
        ]
        if unrecovered := [each for each in found if each[1] in (Handling.TOOL_BROKE, Handling.NOT_TOLD)]:
            share = 1 - len(unrecovered) / len(invocation.tool_calls)
            return _score_all(min(share, _BEST_FAILURE), "nothing recovered after", unrecovered)
        if any(handling is None for _, handling in found):
            return skip_for(Need.RESPONSE)
        if may_hide_failures(analysis):
            return skip_for(Need.TOOL_RESULTS)
        if doubtful := [each for each in found if each[1] is Handling.LEFT_OPEN]:
            return _score_all(_DOUBT, "the agent answered without another try after", doubtful)
        return Score(1.0, details={"rule": str(found[-1][1])}) if found else PASS

    def _handling(self, analysis: Analysis, failure: FailedCall) -> Handling | None:
        """Return None if it depends on an answer that was not recorded."""
        if handling := handling_before_answer(analysis, failure):
            return handling
        invocation = analysis.invocation
        if not self.allow_asking or invocation.error:
            return Handling.NOT_TOLD
        return None if invocation.lacks(Need.RESPONSE) else handling_in_answer(analysis, failure.call)


def _score_all(value: float, lead: str, found: list[tuple[FailedCall, Handling | None]]) -> Score:
    whole = _score(value, lead, found)
    return with_faults(whole, (_score(value, lead, [each]) for each in found)) if len(found) > 1 else whole


def _score(value: float, lead: str, found: list[tuple[FailedCall, Handling | None]]) -> Score:
    last, handling = found[-1]
    others = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
    return Score(
        value,
        f"{lead} {describe_failure(last.call)}{others}",
        code="call_failed" if last.call.error else "error_in_result",
        evidence=tuple(
            Evidence("tool_result" if failure.call.has_result else "tool_call", index=failure.position)
            for failure, _ in found[-MAX_EVIDENCE:]
        ),
        details={"rule": str(handling)},
    )
