"""Wording that the reasons share."""

from __future__ import annotations

from collections.abc import Sequence

from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, find_sensitive, quote
from tracegrade_evals.analysis.text.passages import replace_spans
from tracegrade_evals.evaluator import skip_for
from tracegrade_evals.invocation import Need, Reference
from tracegrade_evals.result import Evidence, Skip

IN_ANSWER = (Evidence("final_response"),)
_MOST_LISTED = 8


def listed(texts: Sequence[str]) -> str:
    shown = ", ".join(f'"{quote(text, 80)}"' for text in texts[:_MOST_LISTED])
    return f"{shown} and {len(texts) - _MOST_LISTED} more" if len(texts) > _MOST_LISTED else shown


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
