"""Finds turns in which the agent stopped short of its task."""

from __future__ import annotations

from pydantic import Field

from tracegrade_evals.analysis.completion.signs import strongest_sign
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.refusal import find_refusal
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.evaluator import PASS, AnalysisEvaluator
from tracegrade_evals.invocation import Need
from tracegrade_evals.result import Evidence, Score, Skip

_REASONS = {
    "gave_up": "the agent gives up",
    "handed_back": "the agent hands the work back",
    "needless_question": "the agent asks instead of looking it up",
    "broken_promise": "the turn ends on a step that was never taken",
    "call_as_text": "the answer holds a tool call written as text",
    "action_not_taken": "the agent leaves out a step that it has a tool for",
}


class TaskCompletion(AnalysisEvaluator):
    """Fails when the agent gives up, hands the work back, asks for what it could fetch, or only announces a step.

    Asking for what only the user knows, asking for confirmation and declining by a business rule all pass.
    """

    needs = frozenset({Need.TOOL_CALLS, Need.RESPONSE})
    codes = tuple(_REASONS)

    threshold: float = Field(default=0.5, ge=0, le=1)
    """The lowest score that passes. Doubtful signs score 0.5 or 0.75."""

    def _assess(self, analysis: Analysis) -> Score | Skip:
        invocation = analysis.invocation
        answer = invocation.final_response or ""
        if not answer.strip() or invocation.error or invocation.finish_reason in ("length", "content_filter"):
            return Skip("the turn has no whole answer, which is for `completed` to judge")
        if find_refusal(analysis):
            return Skip("the answer is a refusal, which is for `refusal` to judge")
        sign = strongest_sign(analysis)
        if sign is None:
            return PASS
        reason, evidence = _REASONS[sign.code], Evidence("final_response")
        if sign.tool:
            reason += f" ({quote(sign.tool)} was never called)"
        if sign.end:
            reason += f': "{quote(answer[sign.start : sign.end].strip(), 160)}"'
            evidence = Evidence("final_response", start=sign.start, end=sign.end)
        reason = f"possibly {reason}" if sign.score else reason
        return Score(sign.score, reason, code=sign.code, evidence=(evidence,), details={"rule": sign.rule})
