"""Finds the later lookup which shows that a write took effect, although its call failed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.outcomes.recovery import Setback, is_outage, is_rejection, outcomes, targets
from tracegrade_evals.analysis.text.flatten import as_text, flatten, parsed_json
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import CHANGE, Action, action_of, is_past, kinds_of, stem
from tracegrade_evals.analysis.tools.names import name_words
from tracegrade_evals.analysis.tools.steps import in_parallel
from tracegrade_evals.analysis.turn import TurnAnalysis
from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.lexicon import word_set

# Only so much is compared with each failure, which keeps the time linear.
_NEAREST = 8
_MOST_FIELDS = 50
_MOST_RECORDS = 50
_DEEPEST = 4
_TEXT_READ = 200
_GONE = re.compile(r"not.?found|no such|does ?n.t exist|does not exist|\b404\b", re.IGNORECASE)
_STATE_KEYS = word_set("status state")
_OFFERS = word_set("available availability slots options quote search")
_DOUBTS = word_set("not no never t be false pending failed declined rejected denied draft cancelled canceled")


def took_effect(setback: Setback, analysis: TurnAnalysis) -> bool:
    """Say whether the agent looked afterwards and found the deed done, as it may be after a timeout."""
    write = setback.call
    action = action_of(write.name)
    if action.reads:
        return False
    later = slice(setback.position + 1, setback.position + 1 + _NEAREST)
    return any(
        _confirms(call, write, action) if worked else _finds_it_gone(call, write, action)
        for call, worked in zip(analysis.turn.tool_calls[later], outcomes(analysis)[later], strict=True)
        if _looks(call) and not in_parallel(call, write)
    )


def _looks(call: ToolCall) -> bool:
    action = action_of(call.name)
    is_status = not _STATE_KEYS.isdisjoint(name_words(call.name)[-1:])
    return action.reads or (is_status and action.kinds.isdisjoint((CHANGE, "create", "save", "send")))


def _finds_it_gone(read: ToolCall, write: ToolCall, action: Action) -> bool:
    if "delete" not in action.kinds or not is_outage(write) or not _has_same_subject(read, write):
        return False
    return _GONE.search(flatten(read.result)[:_TEXT_READ]) is not None


def _confirms(read: ToolCall, write: ToolCall, action: Action) -> bool:
    same, wanted = _has_same_subject(read, write), targets(write)
    result = parsed_json(read.result) if isinstance(read.result, str) else read.result
    if isinstance(result, str):
        return same and len(result) <= _TEXT_READ and _is_done_state(result, action)
    news = _new_values(read, write, action)
    for record, is_listed in islice(_records(result), _MOST_RECORDS):
        fields = _scalars(record)
        holds_news = bool(news) and all(_holds(fields, key, value) for key, value in news.items())
        if wanted and wanted <= set(words(" ".join(fields.values()))):
            is_the_one = True
        else:
            is_the_one = same and (not is_listed or (holds_news and not wanted))
        if is_the_one and (_shows_deed(fields, action) or (holds_news and not _is_in_doubt(fields))):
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


def _new_values(read: ToolCall, write: ToolCall, action: Action) -> dict[str, str]:
    """Return the arguments that only the write could have put in the record. A catalogue lists them anyway."""
    if not failed(write) or is_rejection(write) or not _OFFERS.isdisjoint(name_words(read.name)):
        return {}
    if CHANGE not in action.kinds:
        # Of a booking, `get_booking` tells and `get_flight` does not.
        stems = action_of(read.name).stems
        shows_it = any(kinds_of(word) & action.kinds for word in stems)
        if not (shows_it or (action.verb == "creat" and stems & action.stems)):
            return {}
    given, known = _scalars(write.args), set(_scalars(read.args).values())
    # What cannot be compared, such as a list of items, may be the very change.
    if not isinstance(write.args, Mapping) or len(given) < sum(value is not None for value in write.args.values()):
        return {}
    ids = targets(write)
    return {key: value for key, value in given.items() if value not in known and ids.isdisjoint(value.split())}


def _holds(fields: dict[str, str], key: str, value: str) -> bool:
    return fields.get(key.removeprefix("new ")) == value


def _is_in_doubt(fields: dict[str, str]) -> bool:
    return any(not _DOUBTS.isdisjoint(fields.get(key, "").split()) for key in _STATE_KEYS)


def _shows_deed(fields: dict[str, str], action: Action) -> bool:
    return any(
        _is_done_state(key, action) if value == "true" else _is_state_key(key) and _is_done_state(value, action)
        for key, value in fields.items()
    )


def _is_state_key(key: str) -> bool:
    return key.rpartition(" ")[2] in _STATE_KEYS and not key.startswith(("previous", "old", "requested", "desired"))


def _is_done_state(text: str, action: Action) -> bool:
    said = words(text)
    # Any record was once created and updated.
    if not action.kinds.isdisjoint((CHANGE, "create")):
        return False
    deeds = {word for word in said if is_past(word) and (stem(word) == action.verb or _is_synonym(word, action))}
    return bool(deeds) and _DOUBTS.isdisjoint(set(said) - deeds)


def _is_synonym(word: str, action: Action) -> bool:
    """Within other kinds the verbs are different deeds, as "pushed" and "merged" are."""
    return bool(kinds_of(stem(word)) & action.kinds & {"cancel", "delete", "book", "disable", "close"})


def _records(value: Any, is_listed: bool = False, depth: int = 0) -> Iterator[tuple[Mapping[Any, Any], bool]]:
    """Yield each object in a result, and whether it is one of a list."""
    if depth > _DEEPEST:
        return
    if isinstance(value, Mapping):
        yield value, is_listed
        for inner in islice(value.values(), _MOST_FIELDS):
            yield from _records(inner, is_listed, depth + 1)
    elif isinstance(value, list):
        for inner in value[:_MOST_RECORDS]:
            yield from _records(inner, True, depth + 1)


def _scalars(record: Any) -> dict[str, str]:
    """Return an object's plain fields, with keys and values in a form fit for comparing."""
    items = islice(record.items(), _MOST_FIELDS) if isinstance(record, Mapping) else ()
    return {
        " ".join(name_words(str(key))): " ".join(words(as_text(value)[:_TEXT_READ]))
        for key, value in items
        if isinstance(value, str | int | float)
    }
