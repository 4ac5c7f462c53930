"""JSON files, with errors that name the file and the line or field."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from tracegrade_evals.analysis.text.words import snake_case
from tracegrade_evals.validation import field_errors

_T = TypeVar("_T")
_MAX_ERRORS = 3
_MESSAGES = {
    "missing": "is missing",
    "model_type": "should be an object",
    "dict_type": "should be an object",
    "list_type": "should be a list",
    "string_type": "should be text",
    "too_short": "is empty",
    "string_too_short": "is empty",
}


class EvalsetError(ValueError):
    """An evalset or its config cannot be used. The message names the file, and the field or line."""


def read_json(path: Path) -> Any:
    try:
        value = json.loads(path.read_bytes(), object_pairs_hook=_without_duplicates)
        # Replace lone surrogates, which truncating an emoji leaves behind: they cannot be stored or printed.
        encoded = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
        value = json.loads(encoded.decode("utf-16", "replace"))
    except OSError as error:
        raise EvalsetError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise EvalsetError(f"{path}: line {line}: not UTF-8 or UTF-16; save the file as UTF-8") from error
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise EvalsetError(f"{path}: the file is empty") from error
        raise EvalsetError(f"{path}: line {error.lineno}, column {error.colno}: not JSON: {_cause(error)}") from error
    except RecursionError as error:
        raise EvalsetError(f"{path}: nested too deeply") from error
    except ValueError as error:
        raise EvalsetError(f"{path}: {error}") from error
    return value


def validated(shape: type[_T], value: object, path: Path) -> _T:
    try:
        return TypeAdapter(shape).validate_python(value)
    except ValidationError as error:
        errors = [
            f"{field_name(value, steps)}: {message.removeprefix('Input ')}"
            for steps, message in field_errors(error, _MESSAGES)
        ]
        more = f"; and {len(errors) - _MAX_ERRORS} more" if len(errors) > _MAX_ERRORS else ""
        raise EvalsetError(f"{path}: {'; '.join(errors[:_MAX_ERRORS])}{more}") from None


def field_name(document: Any, steps: Iterable[str | int]) -> str:
    """Return the path to a field, with each key spelt as the file spells it."""
    name = ""
    for step in steps:
        if isinstance(step, int):
            name += f"[{step}]"
            document = document[step] if isinstance(document, list) else None
        else:
            keys = document if isinstance(document, dict) else {}
            key = step if step in keys else next((key for key in keys if snake_case(key) == step), step)
            name += f".{key}"
            document = keys.get(key)
    return name.lstrip(".") or "top level"


def _cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        return "comments are not allowed"
    if rest.startswith("```"):
        return "take out the Markdown fence"
    if rest.startswith(("'", "“", "”")):
        return 'text needs straight double quotes (")'
    if before.endswith(",") and rest.startswith(("}", "]")):
        return "take out the comma before this bracket"
    return error.msg


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} stands twice in one object")
        found[key] = value
    return found
