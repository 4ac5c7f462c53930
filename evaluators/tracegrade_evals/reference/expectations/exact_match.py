"""Whether an answer is the expected text."""

from __future__ import annotations

from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, mask, quote
from tracegrade_evals.analysis.text.words import folded
from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.reference.expectations._options import Texts
from tracegrade_evals.reference.expectations._reasons import IN_ANSWER, expected_answer, listed
from tracegrade_evals.result import Score, Skip

_WORDS_OF_LEAD_IN = 4


class ExactMatch(Evaluator):
    """Checks that the answer equals a given text, or the case's answer. White space and Unicode forms do not count."""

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
        """Quote both from just before they part, as long texts may differ only near the end."""
        said, wanted = mask(answer, ALL_KINDS).split(), mask(expected, ALL_KINDS).split()
        pairs = enumerate(zip(said, wanted, strict=False))
        shared = next((at for at, (a, b) in pairs if self._folded(a) != self._folded(b)), min(len(said), len(wanted)))
        if shared == len(said) == len(wanted):
            return f'the answer "{quote(answer)}" differs from the expected one in a masked value'
        start = max(0, shared - _WORDS_OF_LEAD_IN)
        got, want = ("…" * (start > 0) + quote(" ".join(each[start:])) for each in (said, wanted))
        return f'the answer is "{got}", not "{want}"'
