"""OpenInference's ways of writing a value: lists flattened into keys, JSON text, and Python reprs."""

from __future__ import annotations

import ast
import json
import re
from typing import Any

from tracegrade.assembly.dialects.values import ToolPayload, payload

_MAX_REPR = 200_000
_STRING = r"""'(?:[^'\\\n]|\\[\\'nrtxuU])*+'|"(?:[^"\\\n]|\\[\\"nrtxuU])*+\""""
# Only what repr() writes for plain data reaches the compiler, which would warn of anything odd by quoting it.
_PLAIN_REPR = re.compile(rf"(?:{_STRING}|[\[\]{{}}(),: ]|(?:-?\d[\d.e+-]*+|True|False|None)(?=[\]}}),:]))++")


def without_repr(recorded: Any) -> Any:
    """Return the Python repr of a list or a dictionary as JSON text, and anything else as it is."""
    if type(recorded) is not str or recorded[:1] not in ("[", "{") or recorded.startswith(('{"', '[{"')):
        return recorded
    if len(recorded) > _MAX_REPR or not _PLAIN_REPR.fullmatch(recorded):
        return recorded
    try:
        return json.dumps(ast.literal_eval(recorded))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return recorded


def recorded_value(recorded: Any) -> ToolPayload | None:
    return payload(without_repr(recorded))


def fields_of(found: ToolPayload | None) -> dict[str, Any]:
    return found.value if found and type(found.value) is dict else {}


def unwrapped_value(wrapper: ToolPayload, value: Any) -> ToolPayload | None:
    """Return a value taken out of a wrapper, truncated if the wrapper was."""
    if value is None:
        return None if wrapper.truncated else ToolPayload(None)
    found = recorded_value(value)
    return found and ToolPayload(found.value, found.truncated or wrapper.truncated)


def keyword_arguments(found: ToolPayload | None) -> ToolPayload | None:
    """Unwrap a Python call that was recorded as its `args` and `kwargs`."""
    call = fields_of(found)
    if found is None or not call.keys() & {"args", "kwargs"}:
        return found
    positional, named = call.get("args"), call.get("kwargs")
    if not positional or type(positional) is not list:
        return ToolPayload(named or {}, found.truncated)
    if named:
        return ToolPayload({"args": positional, "kwargs": named}, found.truncated)
    return ToolPayload(positional[0] if len(positional) == 1 else positional, found.truncated)
