"""Lets a test case be compared with an invocation when the sensitive values of one or both are masked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from tracegrade_evals.analysis.personal.placeholders import (
    comparable,
    find_placeholders,
    is_masked,
    placeholder,
    without_keys,
)
from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, find_in_field, is_distinctive, occurrences
from tracegrade_evals.analysis.text.flatten import as_text
from tracegrade_evals.analysis.text.passages import replace_spans
from tracegrade_evals.invocation import Reference, Turn


def written_as_in(invocation: Turn, reference: Reference) -> Reference:
    """Return the reference with each sensitive value as the invocation has it: clear, or masked with its key."""
    if not any(is_masked(text) for turn in (invocation, reference) for _, text in _fields_of(turn)):
        return reference
    theirs = {check: written for written, check in _values_of(invocation).items()}
    new = {
        written: theirs[check]
        for written, check in _values_of(reference).items()
        if check in theirs and (is_masked(written) or is_masked(theirs[check]))
    }
    return replace(
        reference,
        user_text=_rewritten(reference.user_text, "", new),
        final_response=_rewritten(reference.final_response, "", new),
        tool_calls=tuple(replace(call, args=_rewritten(call.args, "", new)) for call in reference.tool_calls),
    )


def masked_prompts(reference: Reference) -> set[str]:
    """Return what `comparable` can make of the user's message after masking. Empty if it has nothing sensitive."""
    text = reference.user_text or ""
    forms = {comparable(text), comparable(_rewritten(text, "", _values_of(reference)))}
    return set(filter(is_masked, forms))


def _values_of(turn: Turn | Reference) -> dict[str, str]:
    """Return each sensitive value and placeholder as it is written, with its placeholder under no key."""
    return {text[start:end]: check for name, text in _fields_of(turn) for start, end, check in _spans(text, name)}


def _spans(text: str, name: str) -> Iterator[tuple[int, int, str]]:
    for kind, start, end in find_in_field(text, name and f"{name}: ", ALL_KINDS):
        yield start, end, placeholder(kind, text[start:end])
    for _, start, end in find_placeholders(text):
        yield start, end, without_keys(text[start:end])


def _fields_of(turn: Turn | Reference) -> Iterator[tuple[str, str]]:
    pending: list[tuple[str, Any]] = [("", [turn.user_text, turn.final_response, [c.args for c in turn.tool_calls]])]
    for name, value in pending:
        if isinstance(value, Mapping):
            pending += [(str(key), item) for key, item in value.items()]
        elif isinstance(value, list | tuple):
            pending += [(name, item) for item in value]
        elif type(value) in (str, int):
            yield name, as_text(value)


def _rewritten(value: Any, name: str, new: Mapping[str, str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _rewritten(item, str(key), new) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rewritten(item, name, new) for item in value]
    if type(value) not in (str, int):
        return value
    text = as_text(value)
    places = {(start, end) for start, end, _ in _spans(text, name) if text[start:end] in new}
    places.update(place for each in new if is_distinctive(each) for place in occurrences(each, text))
    spans = [(start, end, new[text[start:end]]) for start, end in sorted(places)]
    return replace_spans(text, spans) if spans else value
