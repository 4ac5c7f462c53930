"""A condition on one argument of a tool call."""

from __future__ import annotations

import json
from typing import Any, Self

from pydantic import BaseModel, Field, JsonValue, model_validator

from tracegrade_evals.analysis.personal.placeholders import is_masked
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.policy.arguments import as_number, same_value, values_at
from tracegrade_evals.analysis.text.patterns import Pattern, matches_whole
from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.invocation import ToolCall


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


def argument_fault(call: ToolCall, path: str, rule: ArgumentRule, truncated: bool) -> str | None:
    """Return how the call breaks the rule for one argument, or None."""
    values = values_at(call.args, path)
    if rule.required and not truncated and (not values or any(value is None for value in values)):
        return f"without {path}"
    # Skip the last argument of a truncated call, because that is the one that was cut short.
    if truncated and str(next(reversed(list(call.args)), "")) in (path, path.partition(".")[0]):
        return None
    for value in values:
        if value is not None and (violation := _value_violation(value, rule)):
            return f"with {quote({path: value})}, which {violation}"
    return None


def is_hidden(call: ToolCall, path: str, rule: ArgumentRule) -> bool:
    """Say whether the rule has a range or a pattern for a value that was masked, and so cannot be checked."""
    has_range = rule.min is not None or rule.max is not None
    return any(
        has_range or (rule.matches is not None and not matches_whole(rule.matches, value))
        for value in filter(is_masked, values_at(call.args, path))
    )


def _value_violation(value: Any, rule: ArgumentRule) -> str | None:
    """Return what is wrong with a value that is there, or None."""
    if rule.one_of is not None and not any(same_value(value, allowed) for allowed in rule.one_of):
        return f"is not one of {quote(rule.one_of)}"
    if any(same_value(value, banned) for banned in rule.none_of):
        return "is not allowed"
    if (rule.min is not None or rule.max is not None) and not is_masked(value):
        number = as_number(value)
        if number is None:
            return "is not a number"
        if rule.min is not None and number < rule.min:
            return f"is below the minimum of {rule.min:.15g}"
        if rule.max is not None and number > rule.max:
            return f"is above the maximum of {rule.max:.15g}"
    if rule.matches is not None:
        text = value if isinstance(value, str) else json.dumps(value, default=str)
        if not (matches_whole(rule.matches, text) or is_masked(text)):
            return f"does not match {quote(rule.matches)}"
    return None
