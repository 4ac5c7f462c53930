"""Finds writes that ran without an error, and whose result says that they had no effect."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import Action, action_as, action_of, is_past, stem
from tracegrade_evals.analysis.tools.effects import only_reads
from tracegrade_evals.analysis.tools.names import name_words
from tracegrade_evals.analysis.turn import TurnAnalysis
from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.lexicon.common import result_fields, tool_syntax
from tracegrade_evals.lexicon.en import action_verbs, tool_names, tool_results
from tracegrade_evals.lexicon.en.action_verbs import CHANGE
from tracegrade_evals.text_cache import text_cache

# What a key can hold: a flag such as `sent`, a row count, the record that was created, or the real result.
_FLAG, _COUNT, _CREATED, _WRAPPER = "flag", "count", "created", "wrapper"
_MAX_KEYS = 32
_MAX_TEXT_CHARS = 600


def reports_no_effect(result: Any, call: ToolCall, analysis: TurnAnalysis) -> bool:
    """Say whether a write answered as with `{"sent": false}`, `UPDATE 0` or `{"booking": {"status": "declined"}}`."""
    if isinstance(result, str):
        found = tool_syntax.SQL_NO_ROWS.match(result)
        return found is not None and _meant_to_change_rows(call, bool(found["tag"]))
    if not isinstance(result, dict) or len(result) > _MAX_KEYS:
        return False
    roles = _roles(call.name, *result)
    # The fields of a lookup describe a record, not the call.
    for key, role in roles if roles and not only_reads(analysis, call) else ():
        value = result[key]
        if not value:
            if value == 0 and role in (_FLAG, _COUNT) and _did_nothing(result, key, role, call):
                return True
        elif role in (_CREATED, _WRAPPER) and _was_refused(value, role, call):
            return True
    return False


def was_asked_for(state: str, call: ToolCall) -> bool:
    """Say whether a state such as "rejected" is the one that the call set out to bring about."""
    values = call.args.values() if isinstance(call.args, Mapping) else ()
    asked = {stem(value.lower()) for value in values if isinstance(value, str) and len(value) < 20}
    asked |= action_of(call.name).stems
    return stem(state) in asked or (
        state in tool_results.REJECTED_STATES and not asked.isdisjoint(action_verbs.REJECTS)
    )


@text_cache(1024)
def _roles(tool: str, *keys: Any) -> tuple[tuple[Any, str], ...]:
    """Return the keys that can tell whether a write took effect."""
    action = action_as(tool, False)
    if not tool_names.MAY_CHANGE_NOTHING.isdisjoint(name_words(tool)):
        return ()
    return tuple((key, role) for key in keys if (role := _role(str(key), tool, action)))


def _role(key: str, tool: str, action: Action) -> str | None:
    name = "".join(name_words(key)).removeprefix("is")
    if name in result_fields.ROW_COUNT_KEYS:
        return _COUNT
    if is_past(name):
        is_own = stem(name) == action.verb or name in tool_results.GENERIC_FLAGS
        return _FLAG if is_own and name not in tool_results.IDEMPOTENT_FLAGS else None
    if name in result_fields.PAYLOAD_KEYS:
        return _WRAPPER
    # In `add_note_to_order` the order was there before, with whatever status.
    names = name_words(tool)
    if not _makes_something(action) or not tool_names.PREPOSITIONS.isdisjoint(names):
        return None
    is_charge = name in tool_results.CHARGE_KEYS and not action_verbs.CHARGING_KINDS.isdisjoint(action.kinds)
    return _CREATED if is_charge or (name,) == names[-1:] else None


def _makes_something(action: Action) -> bool:
    return action.verb in action_verbs.SUBMITS or (
        not action_verbs.CREATING_KINDS.isdisjoint(action.kinds) and CHANGE not in action.kinds
    )


def _was_refused(value: Any, role: str, call: ToolCall) -> bool:
    if isinstance(value, dict):
        if value.get("success") is False or value.get("ok") is False:
            return True
        value = value.get("status") or value.get("state")
    elif role == _WRAPPER:
        return False
    if not isinstance(value, str) or (state := value[:20].lower()) not in tool_results.REJECTED_STATES:
        return False
    return _makes_something(action_of(call.name)) and not was_asked_for(state, call)


def _did_nothing(result: dict[Any, Any], key: Any, role: str, call: ToolCall) -> bool:
    """Say whether a false flag or a zero count means that the write had no effect.

    It does not for an upsert, a dry run, a switch turned off on purpose, or a new record with flags of its own.
    """
    if role == _COUNT and not _meant_to_change_rows(call):
        return False
    args = call.args if isinstance(call.args, Mapping) else {}
    if tool_names.DRY_RUN.search(call.name) or any(
        value and tool_names.DRY_RUN.search(str(name)) for name, value in args.items()
    ):
        return False
    verb = stem("".join(name_words(str(key))[-1:]))
    if any(value is False and (len(args) <= 2 or verb in str(name).lower()) for name, value in args.items()):
        return False
    if tool_results.NOTHING_TO_DO.search(
        flatten({name: value for name, value in result.items() if value})[:_MAX_TEXT_CHARS].lower()
    ):
        return False
    is_own = role == _COUNT or verb == action_of(call.name).verb
    # A new invitation is not accepted yet, and a new form was submitted 0 times.
    if not is_own and (result[key] is not False or not tool_names.PROPOSALS.isdisjoint(name_words(call.name))):
        return False
    given = list(args.values())
    new_fields = {name: value for name, value in result.items() if value is True or (value and value not in given)}
    return not any(_shows_progress(name_words(str(name)), value, is_own) for name, value in new_fields.items())


def _shows_progress(name: tuple[str, ...], value: Any, is_own: bool) -> bool:
    if not tool_results.NOT_PROGRESS.isdisjoint(name) and not isinstance(value, str):
        return False
    if name[-1:] in (("id",), ("url",)):
        return name[0] not in ("request", "trace")
    if isinstance(value, dict):
        return "id" in value
    if name in (("status",), ("state",), ("result",)):
        return not is_own and tool_results.REJECTED_STATES.isdisjoint(words(str(value)[:_MAX_TEXT_CHARS]))
    # Beside the tool's own verb, `ok` says only that the request was understood.
    if name in (("ok",), ("success",)):
        return not is_own
    return isinstance(value, int | list) and any(word != "received" and is_past(word) for word in name)


def _meant_to_change_rows(call: ToolCall, result_says_so: bool = False) -> bool:
    """Say whether zero rows is a failure. It is not for a schema change, or an insert that allows for duplicates."""
    values = call.args.values() if isinstance(call.args, Mapping) else (call.args,)
    statements = [value for value in values if isinstance(value, str) and tool_syntax.SQL_ROW_WRITE.match(value)]
    if statements:
        return not any(map(tool_syntax.SQL_IF_ABSENT.search, statements))
    names = name_words(call.name)
    on_schema = not tool_names.SCHEMA_OBJECTS.isdisjoint(names)
    return result_says_so or (action_of(call.name).verb in action_verbs.CHANGES_ROWS and not on_schema)
