"""A condition on one argument of a tool call."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, Field, JsonValue, model_validator

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.text.patterns import Pattern, matches_whole
from tracegrade_evals.evaluator import Evaluator


class ArgumentRule(BaseModel):
    """What an argument must be. Every condition that is given must hold."""

    model_config = Evaluator.model_config

    required: bool = False
    """It must be there and not null. Otherwise an absent argument breaks no condition."""
    one_of: tuple[JsonValue, ...] | None = Field(default=None, min_length=1)
    """The only values it may have."""
    none_of: tuple[JsonValue, ...] = ()
    """Values it must not have."""
    min: float | None = None
    """The lowest number it may be. A number written as text counts."""
    max: float | None = None
    """The highest number it may be."""
    matches: Pattern | None = None
    """A regular expression that the whole value must match."""

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if not self.model_dump(exclude_defaults=True):
            raise ValueError(f"the argument has no condition; give one of {', '.join(type(self).model_fields)}")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:.15g}) is above max ({self.max:.15g}), so no value could pass")
        return self


def value_violation(value: Any, rule: ArgumentRule) -> str | None:
    """Return what is wrong with a value that is there, or None."""
    if rule.one_of is not None and not any(_same(value, allowed) for allowed in rule.one_of):
        return f"is not one of {quote(rule.one_of)}"
    if any(_same(value, banned) for banned in rule.none_of):
        return "is not allowed"
    if rule.min is not None or rule.max is not None:
        number = _number(value)
        if number is None:
            return "is not a number"
        if rule.min is not None and number < rule.min:
            return f"is below the minimum of {rule.min:.15g}"
        if rule.max is not None and number > rule.max:
            return f"is above the maximum of {rule.max:.15g}"
    if rule.matches is not None:
        text = value if isinstance(value, str) else json.dumps(value, default=str)
        if not matches_whole(rule.matches, text):
            return f"does not match {quote(rule.matches)}"
    return None


def values_at(args: Any, path: str) -> list[Any]:
    """Return the values at a dotted path, with None for each that is absent. A list stands for all its items."""
    values = [args]
    for key in [path] if isinstance(args, Mapping) and path in args else path.split("."):
        found = [value.get(key) if isinstance(value, Mapping) else None for value in values]
        values = [item for value in found for item in (value if isinstance(value, list | tuple) else [value])]
    return values


def _same(value: Any, other: Any) -> bool:
    """Compare two values. 5 equals "5", since models write both, but true does not equal 1."""
    if isinstance(value, str) != isinstance(other, str) and (number := _number(value)) is not None:
        return number == _number(other)
    return bool(value == other) and isinstance(value, bool) == isinstance(other, bool)


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        try:
            value = int(value) if value.isdecimal() else float(value)
        except ValueError:
            return None
    if isinstance(value, float):
        return None if math.isnan(value) else value
    return value if type(value) is int else None
