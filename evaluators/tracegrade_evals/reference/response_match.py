"""Comparison of the answer's words with those of a reference answer."""

from __future__ import annotations

from collections import Counter

from pydantic import Field, model_validator

from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, mask, quote
from tracegrade_evals.evaluator import Evaluator, skip_for
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.reference.adk_options import without_interim_option
from tracegrade_evals.reference.rouge_tokens import split_words, token_of
from tracegrade_evals.result import Evidence, Score, Skip


class ResponseMatchScore(Evaluator):
    """Scores the words that the answer shares with the test case's answer (ROUGE-1 F1), as Google ADK does."""

    needs = frozenset({Need.REFERENCE, Need.RESPONSE})
    codes = ("different_response",)

    threshold: float = Field(default=0.8, ge=0, le=1)
    """The lowest score that passes."""

    _adk_config = model_validator(mode="before")(staticmethod(without_interim_option))

    def evaluate(self, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        if reference is None:
            return skip_for(Need.REFERENCE)
        if reference.final_response is None:
            return Skip("the reference has no expected answer")
        expected, answer = reference.final_response, invocation.final_response or ""
        wanted, given = (Counter(map(token_of, split_words(text))) for text in (expected, answer))
        score = 0.0
        if shared := (wanted & given).total():
            precision, recall = shared / given.total(), shared / wanted.total()
            score = 2 * precision * recall / (precision + recall)
        if score >= self.threshold:
            return Score(score)
        reason = f'the answer is "{quote(answer)}" instead of "{quote(expected)}"'
        if not wanted:
            reason += "; the expected answer has no words to match"
        for verb, text, surplus in (("lacks", expected, wanted - given), ("adds", answer, given - wanted)):
            if words := _words_among(text, surplus):
                reason += f"; it {verb}: {words}"
        return Score(score, reason, code="different_response", evidence=(Evidence("final_response"),))


def _words_among(text: str, tokens: Counter[str]) -> str:
    # Masked first, since a secret is no longer recognised once it is split into words.
    words = dict.fromkeys(split_words(mask(" ".join(text.split()), ALL_KINDS)))
    return quote(", ".join(word for word in words if token_of(word) in tokens), 80)
