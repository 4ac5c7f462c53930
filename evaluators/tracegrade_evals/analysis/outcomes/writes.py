"""Finds writes that ran without an error, and whose result says that the deed was not done."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import CHANGE, Action, action_of, is_past, stem
from tracegrade_evals.analysis.tools.names import name_words
from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.lexicon import word_set
from tracegrade_evals.text_cache import text_cache

_DEED, _COUNT, _PRODUCT, _WRAPPER = "deed", "count", "product", "wrapper"
_WIDEST = 32
_TEXT_READ = 600
_ANY_DEED = word_set("saved created accepted applied submitted stored written")
# By convention these are false when all was as it should be.
_IDEMPOTENT = word_set("changed modified")
_COUNTS = word_set("rowsaffected affectedrows rowcount matchedcount deletedcount")
_WRAPPERS = word_set("data result response body")
_MAKES = word_set("create buy book pay send refund deploy")
_CHARGES = word_set("buy book pay")
_NOT_ITS_OWN = word_set("to for from on of by with")
_QUESTIONS = word_set("is has was can status state validate verify test preview simulate plan toggle ensure upsert")
_PROPOSALS = word_set("invite invitation offer quote proposal form")
_REFUSALS = word_set("rejected declined denied refused failed failure error")
_NOT_PROGRESS = word_set("requested failed rejected errors status code ms duration")
_NO_NEED = re.compile(r"already|unchanged|up.to.date|no.?changes?|no.?op\b|dry.?run|queued|scheduled|pending|draft")
_ONLY_TRIED = re.compile(r"dry.?run|preview|draft|simulat|validate|check.?mode", re.IGNORECASE)
_NO_ROWS = re.compile(
    r"(?P<tag>UPDATE|DELETE|INSERT 0) 0\s*\Z|(?:Query OK, )?0 rows? (?:affected|updated|deleted|inserted)"
)
_ROW_WRITE = re.compile(r"\s*(?:update|delete|insert)\s", re.IGNORECASE)
_IF_ABSENT = re.compile(r"on conflict|or ignore|insert ignore|not exists|on duplicate", re.IGNORECASE)


def left_undone(result: Any, call: ToolCall) -> bool:
    """Say whether a write answered as with `{"sent": false}`, `UPDATE 0` or `{"booking": {"status": "declined"}}`."""
    if isinstance(result, str):
        found = _NO_ROWS.match(result)
        return found is not None and _meant_to_change_rows(call, bool(found["tag"]))
    if not isinstance(result, dict) or len(result) > _WIDEST:
        return False
    for key, role in _roles(call.name, *result):
        value = result[key]
        if not value:
            if value == 0 and role in (_DEED, _COUNT) and _did_nothing(result, key, role, call):
                return True
        elif role in (_PRODUCT, _WRAPPER) and _was_refused(value, role, call):
            return True
    return False


def was_asked_for(state: str, call: ToolCall) -> bool:
    """Say whether a state such as "rejected" is the one that the call set out to bring about."""
    values = call.args.values() if isinstance(call.args, Mapping) else ()
    asked = {stem(value.lower()) for value in values if isinstance(value, str) and len(value) < 20}
    asked |= action_of(call.name).stems
    return stem(state) in asked or (state in _REFUSALS and not asked.isdisjoint(("reject", "declin", "deni")))


@text_cache(1024)
def _roles(tool: str, *keys: Any) -> tuple[tuple[Any, str], ...]:
    """Return the keys that could tell whether the deed was done. A lookup has none: its fields describe a record."""
    action = action_of(tool)
    if action.reads or not _QUESTIONS.isdisjoint(name_words(tool)):
        return ()
    return tuple((key, role) for key in keys if (role := _role(str(key), tool, action)))


def _role(key: str, tool: str, action: Action) -> str | None:
    name = "".join(name_words(key)).removeprefix("is")
    if name in _COUNTS:
        return _COUNT
    if is_past(name):
        is_own = stem(name) == action.verb or name in _ANY_DEED
        return _DEED if is_own and name not in _IDEMPOTENT else None
    if name in _WRAPPERS:
        return _WRAPPER
    # In `add_note_to_order` the order was there before, with whatever status.
    names = name_words(tool)
    if not _makes_something(action) or not _NOT_ITS_OWN.isdisjoint(names):
        return None
    is_charge = name in ("payment", "charge", "transaction") and not _CHARGES.isdisjoint(action.kinds)
    return _PRODUCT if is_charge or (name,) == names[-1:] else None


def _makes_something(action: Action) -> bool:
    return action.verb in ("submit", "request") or (not _MAKES.isdisjoint(action.kinds) and CHANGE not in action.kinds)


def _was_refused(value: Any, role: str, call: ToolCall) -> bool:
    if isinstance(value, dict):
        if value.get("success") is False or value.get("ok") is False:
            return True
        value = value.get("status") or value.get("state")
    elif role == _WRAPPER:
        return False
    if not isinstance(value, str) or (state := value[:20].lower()) not in _REFUSALS:
        return False
    return _makes_something(action_of(call.name)) and not was_asked_for(state, call)


def _did_nothing(result: dict[Any, Any], key: Any, role: str, call: ToolCall) -> bool:
    """Rule out the upsert, the dry run, the switch turned off on purpose, and the new record with flags of its own."""
    if role == _COUNT and not _meant_to_change_rows(call):
        return False
    args = call.args if isinstance(call.args, Mapping) else {}
    if _ONLY_TRIED.search(call.name) or any(value and _ONLY_TRIED.search(str(name)) for name, value in args.items()):
        return False
    deed = stem("".join(name_words(str(key))[-1:]))
    if any(value is False and (len(args) <= 2 or deed in str(name).lower()) for name, value in args.items()):
        return False
    if _NO_NEED.search(flatten({name: value for name, value in result.items() if value})[:_TEXT_READ].lower()):
        return False
    is_own = role == _COUNT or deed == action_of(call.name).verb
    # A new invitation is not accepted yet, and a new form was submitted 0 times.
    if not is_own and (result[key] is not False or not _PROPOSALS.isdisjoint(name_words(call.name))):
        return False
    given = list(args.values())
    news = {name: value for name, value in result.items() if value is True or (value and value not in given)}
    return not any(_shows_progress(name_words(str(name)), value, is_own) for name, value in news.items())


def _shows_progress(name: tuple[str, ...], value: Any, is_own: bool) -> bool:
    if not _NOT_PROGRESS.isdisjoint(name) and not isinstance(value, str):
        return False
    if name[-1:] in (("id",), ("url",)):
        return name[0] not in ("request", "trace")
    if isinstance(value, dict):
        return "id" in value
    if name in (("status",), ("state",), ("result",)):
        return not is_own and _REFUSALS.isdisjoint(words(str(value)[:_TEXT_READ]))
    # Beside the tool's own verb, `ok` says only that the request was understood.
    if name in (("ok",), ("success",)):
        return not is_own
    return isinstance(value, int | list) and any(word != "received" and is_past(word) for word in name)


def _meant_to_change_rows(call: ToolCall, result_says_so: bool = False) -> bool:
    """Creating a table affects no rows either, nor does an insert that allows for the row being there."""
    values = call.args.values() if isinstance(call.args, Mapping) else (call.args,)
    statements = [value for value in values if isinstance(value, str) and _ROW_WRITE.match(value)]
    if statements:
        return not any(map(_IF_ABSENT.search, statements))
    names = name_words(call.name)
    on_schema = not {"table", "index", "schema", "column"}.isdisjoint(names)
    return result_says_so or (action_of(call.name).verb in ("updat", "delet", "insert") and not on_schema)
