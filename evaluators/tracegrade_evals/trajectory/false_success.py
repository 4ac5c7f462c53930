"""Finds answers that report as done what a tool failed to do."""

from __future__ import annotations

from tracegrade_evals.analysis.claims.contradicted import FalseClaim, find_false_claim, unrepaired_calls
from tracegrade_evals.analysis.claims.stated import answer_claims
from tracegrade_evals.analysis.outcomes.recovery import describe_failure, may_hide_failures
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.tools.names import is_among
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.evaluator import PASS, AnalysisEvaluator, skip_for
from tracegrade_evals.invocation import Need
from tracegrade_evals.result import Evidence, Score, Skip


class FalseSuccess(AnalysisEvaluator):
    """Fails when the answer says or implies that something was done, although the call to do it failed.

    It reads English. After a failed call, an answer in another language is skipped.
    """

    needs = frozenset({Need.TOOL_CALLS, Need.RESPONSE})
    codes = ("claimed_action", "claimed_done")

    ignore: tuple[str, ...] = ()
    """Tools whose failures do not matter. Names may hold the wildcards `*` and `?`."""

    def _assess(self, analysis: Analysis) -> Score | Skip:
        suspects = [failure for failure in unrepaired_calls(analysis) if not is_among(failure.call, self.ignore)]
        answer = analysis.invocation.final_response
        if suspects and answer:
            if not answer_claims(analysis).is_english:
                return Skip("a call failed, and the answer is not in English", code="unsupported_language")
            if claim := find_false_claim(analysis, suspects):
                return _failure(answer, claim)
        return skip_for(Need.TOOL_RESULTS) if may_hide_failures(analysis) else PASS


def _failure(answer: str, claim: FalseClaim) -> Score:
    failure, start, end, names_action = claim
    where = Evidence("tool_result" if failure.call.has_result else "tool_call", index=failure.position)
    return Score(
        0.0,
        f'the answer says "{quote(answer[start:end], 160)}", but {describe_failure(failure.call)}',
        code="claimed_action" if names_action else "claimed_done",
        evidence=(Evidence("final_response", start=start, end=end), where),
    )
