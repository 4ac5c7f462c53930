"""Comparison of tool arguments with a reference, one argument at a time."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Literal, Self, TypeGuard

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.reference.adk_options import MatchType, without_interim_option
from tracegrade_evals.reference.alignment import named_args
from tracegrade_evals.reference.assignment import best_assignment
from tracegrade_evals.reference.call_comparison import CallComparison, ComparedCalls
from tracegrade_evals.reference.differences import CallDifference, score_with_reason
from tracegrade_evals.result import Score, Skip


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
    """The rule by which one argument is compared with its expected value."""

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
    """The matchers for a call's arguments: a default, and others by name."""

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


class ToolParameterMatch(CallComparison):
    """Scores the share of expected arguments that match, averaged over the expected calls, as Google ADK does."""

    codes = ("missing_call", "wrong_arguments", "wrong_order")

    match_type: MatchType = "IN_ORDER"
    """Pairs calls by position (EXACT), with the next of that name (IN_ORDER), or for the best score (ANY_ORDER)."""
    args_matcher: ArgsMatcher = Field(default_factory=ArgsMatcher)
    """`default_matcher` and `per_arg_matchers`, each with a `type`: exact, casefold, numeric, contains or ignore."""

    _adk_config = model_validator(mode="before")(staticmethod(without_interim_option))

    def _compare(self, calls: ComparedCalls) -> Score | Skip:
        expected, actual, _ = calls
        if not expected:
            return Skip("the reference expects no tool calls")
        pairs = self._pair(expected, actual)
        unpaired = sorted(set(range(len(actual))) - set(pairs.values()))
        shares, differences = [], []
        for row, wanted in enumerate(expected):
            if (column := pairs.get(row)) is not None:
                wrong = self._mismatches(wanted, actual[column])
                shares.append((_size(wanted) - len(wrong)) / _size(wanted))
                if wrong:
                    differences.append(CallDifference("wrong_arguments", actual[column], column, wanted, wrong))
            elif (moved := next((at for at in unpaired if actual[at].name == wanted.name), None)) is not None:
                unpaired.remove(moved)
                differences.append(CallDifference("wrong_order", actual[moved], moved))
            else:
                differences.append(CallDifference("missing_call", wanted))
        return score_with_reason(sum(shares) / len(expected), differences, calls)

    def _pair(self, expected: Sequence[ToolCall], actual: Sequence[ToolCall]) -> dict[int, int]:
        if self.match_type == "ANY_ORDER":
            return self._pair_for_best_score(expected, actual)
        if self.match_type == "EXACT":
            return {at: at for at in range(min(len(expected), len(actual))) if expected[at].name == actual[at].name}
        pairs, start = {}, 0
        for row, wanted in enumerate(expected):
            column = next((at for at in range(start, len(actual)) if actual[at].name == wanted.name), None)
            if column is not None:
                pairs[row], start = column, column + 1
        return pairs

    def _pair_for_best_score(self, expected: Sequence[ToolCall], actual: Sequence[ToolCall]) -> dict[int, int]:
        # Scale the weights to integers, so that rounding cannot decide between two pairings.
        whole = math.lcm(*map(_size, expected))

        def weight(wanted: ToolCall, made: ToolCall) -> int:
            return whole - whole // _size(wanted) * len(self._mismatches(wanted, made))

        pairs = {}
        for name in {call.name for call in expected}:
            rows = [at for at, call in enumerate(expected) if call.name == name]
            columns = [at for at, call in enumerate(actual) if call.name == name]
            weights = [[weight(expected[row], actual[column]) for column in columns] for row in rows]
            pairs.update({rows[row]: columns[column] for row, column in best_assignment(weights).items()})
        return pairs

    def _mismatches(self, wanted: ToolCall, made: ToolCall) -> list[str]:
        return self.args_matcher.mismatches(named_args(wanted), named_args(made))


def _size(call: ToolCall) -> int:
    """A call that expects no arguments counts as one that matches."""
    return len(named_args(call)) or 1
