"""Checks an answer's claims against the evidence."""

from __future__ import annotations

from pydantic import Field

from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.analysis.values.claim import ValueKind
from tracegrade_evals.analysis.values.support import measure_support, unsupported_reason
from tracegrade_evals.evaluator import AnalysisEvaluator, skip_if_uncheckable
from tracegrade_evals.invocation import Need
from tracegrade_evals.result import Evidence, Score, Skip

_FACTOR_PER_UNSUPPORTED_VALUE = 0.9
_MAX_MARKED_VALUES = 50


class Grounding(AnalysisEvaluator):
    """Checks that the answer's numbers, dates, identifiers, URLs, quotations and names come from its evidence.

    The evidence is the tool results, context and user's words of this turn and earlier ones, and the instructions.
    The agent's own earlier answers are not evidence. Values are compared by value, and may be rounded, converted
    or simply calculated. An answer with an unsupported value scores under 0.5 and any other over 0.5; in either
    case, the score falls as more of the wording is absent from the evidence.
    """

    needs = frozenset({Need.RESPONSE, Need.TOOL_CALLS, Need.TOOL_RESULTS})
    codes = (*(f"unsupported_{kind}" for kind in ValueKind), "unsupported_wording")

    threshold: float = Field(default=0.5, ge=0, le=1)
    """The lowest score that passes. Above 0.5, an answer can fail on its wording alone."""
    ignore: frozenset[ValueKind] = frozenset()
    """Kinds of value to leave unchecked: number, date, time, identifier, url, quotation or name."""
    allow_own_knowledge: bool = True
    """Skip rather than fail when the agent has no tools and no context. Turn it off if the prompt has all the facts."""

    def _assess(self, analysis: Analysis) -> Score | Skip:
        answer = analysis.invocation.final_response or ""
        if not answer.strip():
            return Skip("the answer is empty")
        support = measure_support(analysis)
        unsupported = [claim for claim in support.unsupported if claim.kind not in self.ignore]
        score = support.wording * 0.5 * _FACTOR_PER_UNSUPPORTED_VALUE ** len(unsupported) + (0 if unsupported else 0.5)
        if score < self.threshold:
            if skip := skip_if_uncheckable(analysis, self.allow_own_knowledge):
                return skip
            if not unsupported:
                return Score(score, "much of the wording appears in no tool result", code="unsupported_wording")
        if not unsupported:
            return Score(score)
        return Score(
            score,
            unsupported_reason(answer, unsupported),
            code=f"unsupported_{unsupported[0].kind}",
            evidence=tuple(
                [Evidence("final_response", start=c.start, end=c.end) for c in unsupported[:_MAX_MARKED_VALUES]]
            ),
        )
