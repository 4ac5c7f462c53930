"""Whether an answer holds given pieces of text."""

from __future__ import annotations

from typing import Literal

from tracegrade_evals.analysis.text.words import folded
from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.reference.expectations._options import Texts
from tracegrade_evals.reference.expectations._reasons import IN_ANSWER, expected_answer, listed
from tracegrade_evals.result import Score, Skip


class Contains(Evaluator):
    """Checks that the answer contains all, any or none of some texts, or else the case's answer."""

    needs = frozenset({Need.RESPONSE})
    codes = ("text_missing", "text_forbidden")

    values: Texts | None = None
    """The texts to look for, also inside longer words. By default the case's answer."""
    mode: Literal["all", "any", "none"] = "all"
    """How many of them the answer must contain."""
    case_sensitive: bool = False
    """Whether case counts."""

    @property
    def needs_reference(self) -> bool:
        return self.values is None

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score | Skip:
        values = self.values
        if values is None:
            expected = expected_answer(reference)
            if isinstance(expected, Skip):
                return expected
            values = (expected,)
        answer = folded(invocation.final_response or "", keep_case=self.case_sensitive)
        found = [value for value in values if folded(value, keep_case=self.case_sensitive) in answer]
        missing = [value for value in values if value not in found]
        if self.mode == "none" and found:
            return Score(0.0, f"the answer contains {listed(found)}", code="text_forbidden", evidence=IN_ANSWER)
        if (self.mode == "all" and missing) or (self.mode == "any" and not found):
            fault = "contains none of" if self.mode == "any" else "lacks"
            return Score(0.0, f"the answer {fault} {listed(missing)}", code="text_missing", evidence=IN_ANSWER)
        return Score(1.0)
