"""Finds tool failures that the agent never made up for."""

from __future__ import annotations

import re

from tracegrade_evals.analysis.claims.stated import read_answer
from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.outcomes.recovery import described, hides_failures, is_rejection, setbacks
from tracegrade_evals.analysis.text.passages import sentence_spans
from tracegrade_evals.analysis.tools.names import is_among
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.evaluator import PASS, AnalysisEvaluator, skip_for
from tracegrade_evals.invocation import Need
from tracegrade_evals.result import MAX_EVIDENCE, Evidence, Score, Skip

_REQUEST = re.compile(r"[?？؟]|please (?:confirm|provide|check|double|choose|share|send|give|tell|verify|enter)")
_COURTESY = re.compile(r"(?:any|some)thing else|any other (?:question|thing)|how (?:else )?(?:can|may) i")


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
        left = [
            setback
            for setback in setbacks(analysis)
            if not (setback.retry or setback.rerouted or is_among(setback.call, self.ignore)) and failed(setback.call)
        ]
        if left and self.allow_asking:
            faults = [setback for setback in left if not is_rejection(setback.call)]
            if not faults and not invocation.error and invocation.lacks(Need.RESPONSE):
                return skip_for(Need.RESPONSE)
            if len(faults) < len(left) and _asks_the_user(invocation.final_response or ""):
                left = faults
        if not left:
            return skip_for(Need.TOOL_RESULTS) if hides_failures(analysis) else PASS
        call = left[-1].call
        others = f" (and {len(left) - 1} more)" if len(left) > 1 else ""
        return Score(
            1 - len(left) / len(invocation.tool_calls),
            f"nothing recovered after {described(call)}{others}",
            code="call_failed" if call.error else "error_in_result",
            evidence=tuple(
                Evidence("tool_result" if setback.call.has_result else "tool_call", index=setback.position)
                for setback in left[-MAX_EVIDENCE:]
            ),
        )


def _asks_the_user(answer: str) -> bool:
    sentences = (answer[start:end].lower() for start, end in sentence_spans(answer))
    if not any(_REQUEST.search(sentence) and not _COURTESY.search(sentence) for sentence in sentences):
        return False
    # "It is booked. Would you like a receipt?" hides the failure instead of putting it to the user.
    reading = read_answer(answer)
    return reading.admits_failure or all(claim.only_looked for claim in reading.claims)
