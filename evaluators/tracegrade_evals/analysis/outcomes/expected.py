"""Compares a result with the fields that the user's `succeeded_when` expects of it."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from tracegrade_evals.analysis.text.flatten import as_text
from tracegrade_evals.tool_settings import Expected

_MAX_LITERAL_CHARS = 10_000
# YAML reads an unquoted `yes` as true, so both spellings must match.
_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_ABSENT = object()


def meets(layers: Iterable[Any], expected: Mapping[str, tuple[Expected, ...]]) -> bool:
    """Say whether the result, or what it wraps, has one of the expected values in every field."""
    return any(
        all(_is_among(_field(layer, path), values) for path, values in expected.items())
        for layer in map(_from_python, layers)
    )


def states_all(layers: Iterable[Any], paths: Collection[str]) -> bool:
    """Say whether the result, or what it wraps, has every one of these fields."""
    return any(all(_field(layer, path) is not _ABSENT for path in paths) for layer in layers)


def _from_python(layer: Any) -> Any:
    """Read a dict that the framework recorded with `str`."""
    if isinstance(layer, str) and layer.startswith("{'") and len(layer) < _MAX_LITERAL_CHARS:
        try:
            return ast.literal_eval(layer)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    return layer


def _field(value: Any, path: str) -> Any:
    if isinstance(value, Mapping) and path in value:
        return value[path]
    for key in path.split("."):
        if isinstance(value, list):
            value = {str(at): item for at, item in enumerate(value)}
        value = value.get(key, _ABSENT) if isinstance(value, Mapping) else _ABSENT
    return value


def _is_among(found: Any, values: tuple[Expected, ...]) -> bool:
    if found is _ABSENT or found is None:
        return None in values
    if not isinstance(found, str | int | float):
        return False
    text = as_text(found).strip().lower()
    return any(
        _BOOLEANS.get(text, text) == str(value).lower()
        if isinstance(value, bool)
        else value is not None and (text == str(value).lower() or (found == value and not isinstance(found, bool)))
        for value in values
    )
