"""Finds answers that report as done what was not done."""

from __future__ import annotations

from fnmatch import fnmatchcase

from tracegrade_evals.analysis.claims.contradicted import FalseClaim, find_false_claim, unrepaired_calls
from tracegrade_evals.analysis.claims.stated import answer_claims
from tracegrade_evals.analysis.claims.uncalled import UncalledClaim, find_uncalled_claim, tool_claims, unseen_calls
from tracegrade_evals.analysis.outcomes.recovery import describe_failure, may_hide_failures
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.tools.names import is_among
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.evaluator import PASS, AnalysisEvaluator, skip_for
from tracegrade_evals.invocation import Need
from tracegrade_evals.result import Evidence, Score, Skip

_NOTHING_TO_CHECK = Skip("no tool was called, and the answer claims no action that needs one")


class FalseSuccess(AnalysisEvaluator):
    """Fails when the answer says or implies that something was done, although the call failed or was never made.

    It reads English. After a failed call, an answer in another language is skipped.
    """

    version = "2"
    needs = frozenset({Need.TOOL_CALLS, Need.RESPONSE})
    codes = ("claimed_action", "claimed_done", "claimed_without_call")

    ignore: tuple[str, ...] = ()
    """Tools to leave out. Names may hold the wildcards `*` and `?`."""

    def _assess(self, analysis: Analysis) -> Score | Skip:
        invocation = analysis.invocation
        suspects = [failure for failure in unrepaired_calls(analysis) if not is_among(failure.call, self.ignore)]
        answer = invocation.final_response or ""
        if suspects and answer:
            if not answer_claims(analysis).is_english:
                return Skip("a call failed, and the answer is not in English", code="unsupported_language")
            if claim := find_false_claim(analysis, suspects):
                return _contradicted(answer, claim)
        claims = [
            claim for claim in tool_claims(analysis) if not any(fnmatchcase(claim.tool, name) for name in self.ignore)
        ]
        unseen = unseen_calls(invocation) if claims else None
        if claims and not unseen and (uncalled := find_uncalled_claim(analysis, claims)):
            return _uncalled(answer, uncalled)
        if not invocation.tool_calls and (unseen or not claims):
            return skip_for(unseen) if unseen else _NOTHING_TO_CHECK
        return skip_for(Need.TOOL_RESULTS) if may_hide_failures(analysis) else PASS


def _contradicted(answer: str, claim: FalseClaim) -> Score:
    failure, start, end, rule = claim
    where = Evidence("tool_result" if failure.call.has_result else "tool_call", index=failure.position)
    return Score(
        0.0,
        f'the answer says "{quote(answer[start:end], 160)}", but {describe_failure(failure.call)}',
        code="claimed_action" if rule == "names_failed_action" else "claimed_done",
        evidence=(Evidence("final_response", start=start, end=end), where),
        details={"rule": rule, "tool": failure.call.name},
    )


def _uncalled(answer: str, found: UncalledClaim) -> Score:
    start, end = found.claim.start, found.claim.end
    return Score(
        0.0,
        f'the answer says "{quote(answer[start:end], 160)}", but {quote(found.tool)} was not called to do it',
        code="claimed_without_call",
        evidence=(Evidence("final_response", start=start, end=end),),
        details={"rule": "action_without_call", "tool": found.tool},
    )
