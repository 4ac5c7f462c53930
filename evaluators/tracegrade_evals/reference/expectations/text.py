"""Checks that an answer contains a text, equals one, or matches a regular expression."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, mask, quote
from tracegrade_evals.analysis.text.patterns import Pattern, matches_whole, search
from tracegrade_evals.analysis.text.words import folded
from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.reference.expectations.common import IN_ANSWER, Texts, excerpt, expected_answer, listed
from tracegrade_evals.result import Evidence, Score, Skip


class Contains(Evaluator):
    """Checks that the answer contains all, any or none of some texts, or else the case's answer."""

    uses_tool_settings = False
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


_CONTEXT_WORDS = 4


class ExactMatch(Evaluator):
    """Checks that the answer equals a given text, or the case's answer. White space and Unicode forms do not count."""

    uses_tool_settings = False
    needs = frozenset({Need.RESPONSE})
    codes = ("answer_differs",)

    expected: Texts | None = None
    """The answer, or a list of answers of which any will do. By default the case's."""
    case_sensitive: bool = True
    """Whether case counts."""

    @property
    def needs_reference(self) -> bool:
        return self.expected is None

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score | Skip:
        accepted = self.expected
        if accepted is None:
            expected = expected_answer(reference)
            if isinstance(expected, Skip):
                return expected
            accepted = (expected,)
        answer = invocation.final_response or ""
        if self._folded(answer) in map(self._folded, accepted):
            return Score(1.0)
        if len(accepted) > 1:
            reason = f'the answer "{quote(answer)}" is none of {listed(accepted)}'
        else:
            reason = self._difference(answer, accepted[0])
        return Score(0.0, reason, code="answer_differs", evidence=IN_ANSWER)

    def _folded(self, text: str) -> str:
        return folded(text, keep_case=self.case_sensitive)

    def _difference(self, answer: str, expected: str) -> str:
        """Quote both texts from just before their first difference, which may be near the end."""
        said, wanted = mask(answer, ALL_KINDS).split(), mask(expected, ALL_KINDS).split()
        pairs = enumerate(zip(said, wanted, strict=False))
        shared = next((at for at, (a, b) in pairs if self._folded(a) != self._folded(b)), min(len(said), len(wanted)))
        if shared == len(said) == len(wanted):
            return f'the answer "{quote(answer)}" differs from the expected one in a masked value'
        start = max(0, shared - _CONTEXT_WORDS)
        got, want = ("…" * (start > 0) + quote(" ".join(each[start:])) for each in (said, wanted))
        return f'the answer is "{got}", not "{want}"'


class Regex(Evaluator):
    """Checks that the answer matches a regular expression, or that it does not."""

    uses_tool_settings = False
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
