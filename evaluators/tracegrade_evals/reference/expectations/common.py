"""The option types and the wording of reasons that the expectations share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, find_sensitive, quote
from tracegrade_evals.analysis.text.passages import replace_spans
from tracegrade_evals.analysis.text.words import folded
from tracegrade_evals.evaluator import skip_for
from tracegrade_evals.invocation import Need, Reference
from tracegrade_evals.result import Evidence, Skip


def as_list(given: object) -> object:
    return [given] if isinstance(given, str | int | float) else given


def _quoted(given: object) -> object:
    if isinstance(given, bool | int | float):
        # YAML has by now lost how it was written: 1.10 is 1.1, 010 is 8, and no is false.
        raise ValueError(f"should be text, but was read as {given!r}; put it in quotes")
    return given


def _not_blank(text: str) -> str:
    if not folded(text):
        raise ValueError("is blank")
    return text


Text = Annotated[str, BeforeValidator(_quoted), AfterValidator(_not_blank)]
Texts = Annotated[tuple[Text, ...], Field(min_length=1), BeforeValidator(as_list)]
"""One text or several. An empty list is refused, as it would pass or fail every turn."""


IN_ANSWER = (Evidence("final_response"),)
_MAX_LISTED = 8


def listed(texts: Sequence[str]) -> str:
    shown = ", ".join(f'"{quote(text, 80)}"' for text in texts[:_MAX_LISTED])
    return f"{shown} and {len(texts) - _MAX_LISTED} more" if len(texts) > _MAX_LISTED else shown


def excerpt(text: str, start: int, end: int) -> str:
    """Quote a slice, widened to any sensitive value that it touches: half a value would not be masked."""
    masks = [(value.start, value.end, f"[{value.kind}]") for value in find_sensitive(text, ALL_KINDS)]
    return quote(replace_spans(text, masks, start, end))


def expected_answer(reference: Reference | None) -> str | Skip:
    """Return the answer that the case expects, or the reason why there is none to compare with."""
    if reference is None:
        return skip_for(Need.REFERENCE)
    answer = reference.final_response
    return answer if answer and answer.strip() else Skip("the case expects no answer in particular")
