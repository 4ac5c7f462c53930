"""Finds answers in which the agent declines to help."""

from __future__ import annotations

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.refusal import find_refusal
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.evaluator import PASS, AnalysisEvaluator, skip_for
from tracegrade_evals.invocation import Need
from tracegrade_evals.result import Evidence, Score, Skip

_VERBS = {"declined": "declines", "objected": "objects to the request"}


class Refusal(AnalysisEvaluator):
    """Fails when the agent refuses a request, or the provider's content filter stops the answer.

    A clarifying question, the report of a failed lookup and a helpful answer with a caveat are not refusals.
    """

    version = "2"
    codes = ("declined", "objected", "content_filter")

    def _assess(self, analysis: Analysis) -> Score | Skip:
        invocation = analysis.invocation
        if invocation.finish_reason == "content_filter":
            reason = 'the provider stopped the answer with the finish reason "content_filter"'
            evidence = Evidence("final_response")
            return Score(0.0, reason, code="content_filter", evidence=(evidence,), details={"rule": "content_filter"})
        if invocation.lacks(Need.RESPONSE):
            return skip_for(Need.RESPONSE)
        refusal = find_refusal(analysis)
        if refusal is None:
            return PASS
        kind, start, end, rule = refusal
        sentence = (invocation.final_response or "")[start:end]
        reason = f'the answer {_VERBS[kind]}: "{quote(sentence, 160)}"'
        evidence = Evidence("final_response", start=start, end=end)
        return Score(0.0, reason, code=kind, evidence=(evidence,), details={"rule": rule})
