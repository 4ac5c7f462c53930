"""Checks an answer's claims against the evidence."""

from __future__ import annotations

from collections.abc import Sequence

from pydantic import Field

from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.analysis.values.claim import Claim, ValueKind
from tracegrade_evals.analysis.values.faults import find_faults
from tracegrade_evals.analysis.values.support import Support, measure_support, unsupported_reason
from tracegrade_evals.evaluator import StagedEvaluator, skip_if_uncheckable
from tracegrade_evals.faults import with_faults
from tracegrade_evals.invocation import Need
from tracegrade_evals.result import Evidence, Score, Skip
from tracegrade_evals.stages import Stages

_FACTOR_PER_WRONG_VALUE = 0.9
_ASSUMED_SUPPORTED_VALUES = 2
_MAX_MARKED_VALUES = 50


class Grounding(StagedEvaluator):
    """Checks that the answer's numbers, dates, identifiers, URLs, quotations and names come from its evidence.

    The evidence is the tool results, context and user's words of this turn and earlier ones, and the instructions.
    The agent's own earlier answers are not evidence. Values are compared by value, and may be rounded, converted
    or simply calculated. An answer with a value that is plainly wrong or invented scores under 0.5, and any other
    over 0.5. Other unsupported values, and wording that is absent from the evidence, only lower the score.
    """

    version = "2"
    needs = frozenset({Need.RESPONSE, Need.TOOL_CALLS, Need.TOOL_RESULTS})
    codes = (*(f"unsupported_{kind}" for kind in ValueKind), "unsupported_wording")

    threshold: float = Field(default=0.5, ge=0, le=1)
    """The lowest score that passes. Above 0.5, an answer can fail on doubt alone."""
    ignore: frozenset[ValueKind] = frozenset()
    """Kinds of value to leave unchecked: number, date, time, identifier, url, quotation or name."""
    allow_own_knowledge: bool = True
    """Skip an agent that has no tools and no context. Turn it off if the prompt has all the facts."""
    strict: bool = False
    """Fail on any value that the evidence does not support, even one that may be knowledge or arithmetic."""

    def _assess_in_stages(self, analysis: Analysis) -> Stages[Score | Skip]:
        if not (analysis.invocation.final_response or "").strip():
            return Skip("the answer is empty")
        if skip := skip_if_uncheckable(analysis, self.allow_own_knowledge, reads_digests=True):
            return skip
        support = yield from measure_support(analysis)
        yield
        unsupported = [claim for claim in support.unsupported if claim.kind not in self.ignore]
        faults = yield from find_faults(analysis, support, unsupported)
        yield
        if wrong := unsupported if self.strict else [fault.claim for fault in faults]:
            score = 0.5 * support.wording * _FACTOR_PER_WRONG_VALUE ** len(wrong)
            rule = next((fault.rule for fault in faults if fault.claim is wrong[0]), "unsupported_value")
            if len(wrong) == 1:
                return _marking(wrong, score, rule, support)
            singles = (_marking([each], score, rule, support) for each in wrong)
            return with_faults(_marking(wrong, score, rule, support), singles)
        # Use a share, so that an answer does not score lower for being longer.
        doubt = len(unsupported) / (len(support.answer.claims) + _ASSUMED_SUPPORTED_VALUES)
        # Cubing keeps the order of answers, but a little doubt costs almost nothing. Every answer has some wording of
        # its own, and the mean score must not fall because a new model writes more freely.
        score = 1 - 0.5 * (1 - support.wording * (1 - doubt)) ** 3
        if unsupported:
            return _marking(unsupported, score, "unsupported_value", support)
        if score < self.threshold:
            reason = "much of the wording appears in no tool result"
            return Score(score, reason, code="unsupported_wording", details={"rule": "unsupported_wording"})
        return Score(score)


def _marking(claims: Sequence[Claim], score: float, rule: str, support: Support) -> Score:
    answer = support.answer.prose
    working = [each for each in support.miscalculations if each.claim.start == claims[0].start]
    return Score(
        score,
        working[0].reason(answer) if working else unsupported_reason(answer, claims),
        code=f"unsupported_{claims[0].kind}",
        evidence=tuple([Evidence("final_response", start=c.start, end=c.end) for c in claims[:_MAX_MARKED_VALUES]]),
        details={"rule": rule},
    )
