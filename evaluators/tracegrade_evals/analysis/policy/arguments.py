"""Reads and compares the values of a call's arguments."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from tracegrade_evals.analysis.personal.placeholders import stands_for


def values_at(args: Any, path: str) -> list[Any]:
    """Return the values at a dotted path, with None for each that is absent. A list stands for all its items."""
    values = [args]
    for key in [path] if isinstance(args, Mapping) and path in args else path.split("."):
        found = [value.get(key) if isinstance(value, Mapping) else None for value in values]
        values = [item for value in found for item in (value if isinstance(value, list | tuple) else [value])]
    return values


def same_value(value: Any, other: Any) -> bool:
    """Compare two values. 5 equals "5", since models write both, but true does not equal 1."""
    if stands_for(value, other) or stands_for(other, value):
        return True
    if isinstance(value, str) != isinstance(other, str) and (number := as_number(value)) is not None:
        return number == as_number(other)
    return bool(value == other) and isinstance(value, bool) == isinstance(other, bool)


def as_number(value: Any) -> float | None:
    if isinstance(value, str):
        try:
            value = int(value) if value.isdecimal() else float(value)
        except ValueError:
            return None
    if isinstance(value, float):
        return None if math.isnan(value) else value
    return value if type(value) is int else None
