"""Whether an answer is as long as it should be."""

from __future__ import annotations

import math
import unicodedata
from typing import Literal, Self

from pydantic import Field, model_validator

from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.reference.expectations._boundaries import count_words
from tracegrade_evals.reference.expectations._reasons import IN_ANSWER, expected_answer
from tracegrade_evals.result import Score, Skip


class ResponseLength(Evaluator):
    """Checks that the answer's length is within limits, or else near that of the case's answer."""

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
        least, most, source = self.min, self.max, ""
        if self.needs_reference:
            expected = expected_answer(reference)
            if isinstance(expected, Skip):
                return expected
            usual = self._length(expected)
            least, most = math.ceil(usual / self.max_ratio), math.floor(usual * self.max_ratio)
            source = f", as the case's answer has {usual}"
        length = self._length(invocation.final_response or "")
        has = f"the answer has {length} {self.unit[:-1] if length == 1 else self.unit}"
        if least is not None and length < least:
            return Score(length / least, f"{has}; the least is {least}{source}", code="too_short", evidence=IN_ANSWER)
        if most is not None and length > most:
            return Score(most / length, f"{has}; the most is {most}{source}", code="too_long", evidence=IN_ANSWER)
        return Score(1.0)

    def _length(self, text: str) -> int:
        text = unicodedata.normalize("NFC", text.strip())
        return count_words(text) if self.unit == "words" else len(text)
