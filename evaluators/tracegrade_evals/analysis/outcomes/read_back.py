"""Finds the later lookup which shows that a write took effect, although its call failed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.outcomes.recovery import FailedCall, is_outage, is_rejection, outcomes, targets
from tracegrade_evals.analysis.text.flatten import as_text, flatten, parsed_json
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import (
    Action,
    action_of,
    is_past,
    kinds_of,
    stem,
)
from tracegrade_evals.analysis.tools.effects import action_in, only_reads
from tracegrade_evals.analysis.tools.names import in_parallel, name_words
from tracegrade_evals.analysis.turn import TurnAnalysis
from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.lexicon.common import result_fields
from tracegrade_evals.lexicon.en import action_verbs, tool_names, tool_results
from tracegrade_evals.lexicon.en.action_verbs import CHANGE

# Only so much is compared with each failure, which keeps the time linear.
_MAX_LATER_CALLS = 8
_MAX_FIELDS = 50
_MAX_RECORDS = 50
_MAX_DEPTH = 4
_MAX_TEXT_CHARS = 200


def took_effect(failure: FailedCall, analysis: TurnAnalysis) -> bool:
    """Say whether the agent looked afterwards and found the write applied, as it may be after a timeout."""
    write = failure.call
    action = action_in(analysis, write)
    if action.reads:
        return False
    later = slice(failure.position + 1, failure.position + 1 + _MAX_LATER_CALLS)
    return any(
        _confirms(analysis, call, write, action) if worked else _finds_it_gone(call, write, action)
        for call, worked in zip(analysis.turn.tool_calls[later], outcomes(analysis)[later], strict=True)
        if only_reads(analysis, call) and not in_parallel(call, write)
    )


def _finds_it_gone(read: ToolCall, write: ToolCall, action: Action) -> bool:
    if "delete" not in action.kinds or not is_outage(write) or not _has_same_subject(read, write):
        return False
    return tool_results.GONE.search(flatten(read.result)[:_MAX_TEXT_CHARS]) is not None


def _confirms(analysis: TurnAnalysis, read: ToolCall, write: ToolCall, action: Action) -> bool:
    same, wanted = _has_same_subject(read, write), targets(write)
    result = parsed_json(read.result) if isinstance(read.result, str) else read.result
    if isinstance(result, str):
        return same and len(result) <= _MAX_TEXT_CHARS and _is_done_state(result, action)
    new_values = _new_values(analysis, read, write, action)
    for record, is_listed in islice(_records(result), _MAX_RECORDS):
        fields = _scalars(record)
        has_new_values = bool(new_values) and all(_holds(fields, key, value) for key, value in new_values.items())
        if wanted and wanted <= set(words(" ".join(fields.values()))):
            is_target = True
        else:
            is_target = same and (not is_listed or (has_new_values and not wanted))
        if is_target and (_shows_action(fields, action) or (has_new_values and not _is_in_doubt(fields))):
            return True
    return False


def _has_same_subject(read: ToolCall, write: ToolCall) -> bool:
    asked, given = _scalars(read.args), _scalars(write.args)
    if any(given.get(key, value) != value for key, value in asked.items()):
        return False
    if (found := targets(read)) and (wanted := targets(write)):
        return found <= wanted or wanted <= found
    return not set(asked.values()).isdisjoint(given.values()) or _names_its_records(read, action_of(write.name))


def _names_its_records(read: ToolCall, action: Action) -> bool:
    return any(word in action.stems or kinds_of(word) & action.kinds for word in action_of(read.name).stems)


def _new_values(analysis: TurnAnalysis, read: ToolCall, write: ToolCall, action: Action) -> dict[str, str]:
    """Return the arguments that only the write could have put in the record. A catalogue lists them anyway."""
    if (
        not failed(analysis, write)
        or is_rejection(write)
        or not tool_names.CATALOGUES.isdisjoint(name_words(read.name))
    ):
        return {}
    if CHANGE not in action.kinds:
        # The lookup must be of what was written: `get_booking` shows a booking, and `get_flight` does not.
        stems = action_of(read.name).stems
        shows_it = any(kinds_of(word) & action.kinds for word in stems)
        if not (shows_it or (action.verb == "creat" and stems & action.stems)):
            return {}
    given, known = _scalars(write.args), set(_scalars(read.args).values())
    # Give up if an argument cannot be compared, such as a list of items, since it may be the change itself.
    if not isinstance(write.args, Mapping) or len(given) < sum(value is not None for value in write.args.values()):
        return {}
    ids = targets(write)
    return {key: value for key, value in given.items() if value not in known and ids.isdisjoint(value.split())}


def _holds(fields: dict[str, str], key: str, value: str) -> bool:
    return fields.get(key.removeprefix("new ")) == value


def _is_in_doubt(fields: dict[str, str]) -> bool:
    return any(not tool_results.NOT_DONE.isdisjoint(fields.get(key, "").split()) for key in result_fields.STATUS_WORDS)


def _shows_action(fields: dict[str, str], action: Action) -> bool:
    return any(
        _is_done_state(key, action) if value == "true" else _is_state_key(key) and _is_done_state(value, action)
        for key, value in fields.items()
    )


def _is_state_key(key: str) -> bool:
    return key.rpartition(" ")[2] in result_fields.STATUS_WORDS and not key.startswith(tool_results.NOT_CURRENT)


def _is_done_state(text: str, action: Action) -> bool:
    said = words(text)
    # "Created" and "updated" prove nothing, as they are true of any record.
    if not action.kinds.isdisjoint((CHANGE, "create")):
        return False
    verbs = {word for word in said if is_past(word) and (stem(word) == action.verb or _is_synonym(word, action))}
    return bool(verbs) and tool_results.NOT_DONE.isdisjoint(set(said) - verbs)


def _is_synonym(word: str, action: Action) -> bool:
    """Say whether the word means the same action. In the kinds left out, verbs differ as "pushed" and "merged" do."""
    return bool(kinds_of(stem(word)) & action.kinds & action_verbs.KINDS_OF_SYNONYMS)


def _records(value: Any, is_listed: bool = False, depth: int = 0) -> Iterator[tuple[Mapping[Any, Any], bool]]:
    """Yield each object in a result, and whether it is one of a list."""
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, Mapping):
        yield value, is_listed
        for inner in islice(value.values(), _MAX_FIELDS):
            yield from _records(inner, is_listed, depth + 1)
    elif isinstance(value, list):
        for inner in value[:_MAX_RECORDS]:
            yield from _records(inner, True, depth + 1)


def _scalars(record: Any) -> dict[str, str]:
    """Return an object's plain fields, with keys and values in a form fit for comparing."""
    items = islice(record.items(), _MAX_FIELDS) if isinstance(record, Mapping) else ()
    return {
        " ".join(name_words(str(key))): " ".join(words(as_text(value)[:_MAX_TEXT_CHARS]))
        for key, value in items
        if isinstance(value, str | int | float)
    }
