"""How an expected argument is compared with the one that was given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, Self, TypeGuard

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel


class _Options(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        alias_generator=to_camel,
        populate_by_name=True,
    )


class ValueMatcher(_Options):
    type: Literal["exact", "casefold", "numeric", "contains", "ignore"]
    tolerance: float = Field(default=0.0, ge=0)
    """For `numeric`, the largest difference that matches."""

    @model_validator(mode="after")
    def _tolerance_has_effect(self) -> Self:
        if self.tolerance and self.type != "numeric":
            raise ValueError(f"tolerance is for the type numeric, not {self.type}")
        return self

    def accepts(self, expected: object, actual: object) -> bool:
        match self.type, expected, actual:
            case "ignore", _, _:
                return True
            case "casefold", str(wanted), str(given):
                return wanted.strip().casefold() == given.strip().casefold()
            case "contains", str(wanted), str(given):
                return wanted in given
            case "numeric", _, _:
                try:
                    return _is_number(expected) and _is_number(actual) and abs(actual - expected) <= self.tolerance
                except OverflowError:  # An integer too long to be a float is far from any float.
                    return False
        return expected == actual


class ArgsMatcher(_Options):
    default_matcher: ValueMatcher = Field(default_factory=lambda: ValueMatcher(type="exact"))
    per_arg_matchers: dict[str, ValueMatcher] = Field(default_factory=dict)
    allow_extra_args: bool = True
    """As in ADK, it does not change the score."""

    def mismatches(self, expected: Mapping[str, object], actual: Mapping[str, object]) -> list[str]:
        """Return the names of the expected arguments that are absent or do not match."""
        return [
            name
            for name, value in expected.items()
            if name not in actual
            or not self.per_arg_matchers.get(name, self.default_matcher).accepts(value, actual[name])
        ]


def _is_number(value: object) -> TypeGuard[float]:
    return type(value) in (int, float)
