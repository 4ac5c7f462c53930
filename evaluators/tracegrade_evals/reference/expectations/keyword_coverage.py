"""The share of the expected keywords that an answer has."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, find_sensitive, quote
from tracegrade_evals.analysis.text.words import folded, words
from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.lexicon.en.function_words import FUNCTION_WORDS
from tracegrade_evals.reference.expectations._boundaries import has_whole
from tracegrade_evals.reference.expectations._options import Texts, as_list
from tracegrade_evals.reference.expectations._reasons import IN_ANSWER, expected_answer, listed
from tracegrade_evals.result import Score, Skip

# A good answer in other words has only some of an expected answer's.
_THRESHOLD_WITHOUT_KEYWORDS = 0.5


class KeywordCoverage(Evaluator):
    """Scores the share of the keywords that the answer has, as whole words.

    Without `keywords` they are the content words of the case's answer, and the threshold defaults to 0.5.
    """

    needs = frozenset({Need.RESPONSE})
    codes = ("keywords_missing",)

    keywords: Annotated[tuple[Texts, ...], Field(min_length=1), BeforeValidator(as_list)] | None = None
    """Words or phrases. An inner list holds alternatives, of which one is enough: `[refund, [card, bank]]`."""
    case_sensitive: bool = False
    """Whether the case of `keywords` counts."""

    @model_validator(mode="before")
    @classmethod
    def _default_threshold(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("keywords") is None:
            return {"threshold": _THRESHOLD_WITHOUT_KEYWORDS, **given}
        return given

    @property
    def needs_reference(self) -> bool:
        return self.keywords is None

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score | Skip:
        answer = invocation.final_response or ""
        if self.keywords is None:
            expected = expected_answer(reference)
            return expected if isinstance(expected, Skip) else _against_answer(answer, expected)
        text = folded(answer, keep_case=self.case_sensitive)
        missing = [
            " or ".join(map(quote, spellings))
            for spellings in self.keywords
            if not any(has_whole(text, folded(each, keep_case=self.case_sensitive)) for each in spellings)
        ]
        return _coverage(missing, len(self.keywords))


def _against_answer(answer: str, expected: str) -> Score | Skip:
    # Cut into words, a sensitive value could not be masked. So it is one keyword, shown as its kind.
    plain, hidden, position = [], {}, 0
    for kind, start, end in find_sensitive(expected, ALL_KINDS):
        plain.append(expected[position:start])
        hidden["".join(words(expected[start:end]))] = f"[{kind}]"
        position = end
    every = dict.fromkeys(words(" ".join([*plain, expected[position:]])))
    keywords = [word for word in every if word not in FUNCTION_WORDS] or list(every)
    if not keywords and not hidden:
        return Skip("the case's answer has no words")
    said = words(answer)
    vocabulary, run_together = set(said), "".join(said)
    missing = [word for word in keywords if word not in vocabulary]
    missing += [kind for value, kind in hidden.items() if value not in run_together]
    return _coverage(missing, len(keywords) + len(hidden))


def _coverage(missing: list[str], total: int) -> Score:
    if not missing:
        return Score(1.0)
    reason = f"the answer lacks {len(missing)} of {total} keyword{'s' * (total > 1)}: {listed(missing)}"
    return Score((total - len(missing)) / total, reason, code="keywords_missing", evidence=IN_ANSWER)
