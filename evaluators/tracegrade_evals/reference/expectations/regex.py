"""Whether an answer matches a regular expression."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.text.patterns import Pattern, matches_whole, search
from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.reference.expectations._reasons import IN_ANSWER, excerpt
from tracegrade_evals.result import Evidence, Score


class Regex(Evaluator):
    """Checks that the answer matches a regular expression, or that it does not."""

    needs = frozenset({Need.RESPONSE})
    codes = ("pattern_missing", "pattern_forbidden")

    pattern: Pattern = Field(min_length=1)
    """In RE2's syntax, which has no lookaround or backreferences."""
    mode: Literal["anywhere", "whole", "nowhere"] = "anywhere"
    """Where it must match. `whole` leaves out the white space around the answer."""
    case_sensitive: bool = True
    """Whether case counts."""

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score:
        answer = invocation.final_response or ""
        pattern = self.pattern if self.case_sensitive else f"(?i){self.pattern}"
        if self.mode == "nowhere":
            if (found := search(pattern, answer)) is None:
                return Score(1.0)
            reason = f'the answer has "{excerpt(answer, *found)}", which matches /{quote(self.pattern)}/'
            evidence = Evidence("final_response", start=found[0], end=found[1])
            return Score(0.0, reason, code="pattern_forbidden", evidence=(evidence,))
        whole = self.mode == "whole"
        if matches_whole(pattern, answer.strip()) if whole else search(pattern, answer):
            return Score(1.0)
        reason = f'the answer "{quote(answer)}" does not match /{quote(self.pattern)}/{" as a whole" * whole}'
        return Score(0.0, reason, code="pattern_missing", evidence=IN_ANSWER)
