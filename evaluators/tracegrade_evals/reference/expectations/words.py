"""Checks an answer's keywords and length, by word boundaries that suit scripts with and without spaces."""

from __future__ import annotations

import math
import unicodedata
from functools import lru_cache
from itertools import groupby
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, find_sensitive, quote
from tracegrade_evals.analysis.text.words import folded, words
from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.lexicon.en.function_words import FUNCTION_WORDS
from tracegrade_evals.reference.expectations.common import IN_ANSWER, Texts, as_list, expected_answer, listed
from tracegrade_evals.result import Score, Skip


def has_whole(text: str, phrase: str) -> bool:
    """Say whether the phrase stands in the text other than as part of a longer word or number."""
    start = text.find(phrase)
    while start >= 0:
        if not (_is_inside_word(text, start) or _is_inside_word(text, start + len(phrase))):
            return True
        start = text.find(phrase, start + 1)
    return False


def count_words(text: str) -> int:
    """Count as a word processor does: "don't" is one word, a dash none, and each Chinese character one."""
    count = 0
    for token in text.split():
        for alone, run in groupby(filter(str.isalnum, token), _stands_alone):
            count += len(list(run)) if alone else 1
    return count


def _is_inside_word(text: str, at: int) -> bool:
    if not 0 < at < len(text):
        return False
    before, after = text[at - 1], text[at]
    if before.isdecimal() and after in ".,":
        return text[at + 1 : at + 2].isdecimal()
    if after.isdecimal() and before in ".,":
        return at > 1 and text[at - 2].isdecimal()
    return _joins(before) and _joins(after)


@lru_cache(maxsize=4096)
def _joins(char: str) -> bool:
    # Korean has spaces, but writes its particles straight after the word.
    return unicodedata.category(char)[0] in "LMN" and not (_stands_alone(char) or "가" <= char <= "힣")


@lru_cache(maxsize=4096)
def _stands_alone(char: str) -> bool:
    return words(char * 2) == [char, char]


# Lower than usual, because a good paraphrase has only some of the expected answer's words.
_THRESHOLD_WITHOUT_KEYWORDS = 0.5


class KeywordCoverage(Evaluator):
    """Scores the share of the keywords that the answer has, as whole words.

    Without `keywords` they are the content words of the case's answer, and the threshold defaults to 0.5.
    """

    uses_tool_settings = False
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
    # Treat a sensitive value as one keyword, shown as its kind: split into words, it could not be masked.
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


class ResponseLength(Evaluator):
    """Checks that the answer's length is within limits, or else near that of the case's answer."""

    uses_tool_settings = False
    needs = frozenset({Need.RESPONSE})
    codes = ("too_short", "too_long")

    min: int | None = Field(default=None, ge=0)
    """The shortest length that passes."""
    max: int | None = Field(default=None, ge=0)
    """The longest length that passes."""
    unit: Literal["characters", "words"] = "characters"
    """What is counted. In a script without spaces, each letter is a word."""
    max_ratio: float = Field(default=3.0, ge=1, le=1000)
    """Without `min` and `max`: how many times longer or shorter than the case's answer it may be."""

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min}) is over max ({self.max}), so no answer could pass")
        if self.min == 0 and self.max is None:
            raise ValueError("min is 0 and there is no max, so no answer could fail")
        return self

    @property
    def needs_reference(self) -> bool:
        return self.min is None and self.max is None

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score | Skip:
        minimum, maximum, source = self.min, self.max, ""
        if self.needs_reference:
            expected = expected_answer(reference)
            if isinstance(expected, Skip):
                return expected
            usual = self._length(expected)
            minimum, maximum = math.ceil(usual / self.max_ratio), math.floor(usual * self.max_ratio)
            source = f", as the case's answer has {usual}"
        length = self._length(invocation.final_response or "")
        has = f"the answer has {length} {self.unit[:-1] if length == 1 else self.unit}"
        if minimum is not None and length < minimum:
            return Score(
                length / minimum, f"{has}; the least is {minimum}{source}", code="too_short", evidence=IN_ANSWER
            )
        if maximum is not None and length > maximum:
            return Score(maximum / length, f"{has}; the most is {maximum}{source}", code="too_long", evidence=IN_ANSWER)
        return Score(1.0)

    def _length(self, text: str) -> int:
        text = unicodedata.normalize("NFC", text.strip())
        return count_words(text) if self.unit == "words" else len(text)
