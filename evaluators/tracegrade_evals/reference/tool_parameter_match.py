"""Comparison of tool arguments with a reference, one argument at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pydantic import Field, model_validator

from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.reference.adk_options import MatchType, without_interim_option
from tracegrade_evals.reference.alignment import named_args
from tracegrade_evals.reference.args_matcher import ArgsMatcher
from tracegrade_evals.reference.assignment import best_assignment
from tracegrade_evals.reference.call_comparison import CallComparison, ComparedCalls
from tracegrade_evals.reference.differences import Difference, explained
from tracegrade_evals.result import Score, Skip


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
        partners = self._pair(expected, actual)
        unpaired = sorted(set(range(len(actual))) - set(partners.values()))
        shares, differences = [], []
        for row, wanted in enumerate(expected):
            if (column := partners.get(row)) is not None:
                wrong = self._mismatches(wanted, actual[column])
                shares.append((_size(wanted) - len(wrong)) / _size(wanted))
                if wrong:
                    differences.append(Difference("wrong_arguments", actual[column], column, wanted, wrong))
            elif (moved := next((at for at in unpaired if actual[at].name == wanted.name), None)) is not None:
                unpaired.remove(moved)
                differences.append(Difference("wrong_order", actual[moved], moved))
            else:
                differences.append(Difference("missing_call", wanted))
        return explained(sum(shares) / len(expected), differences, calls)

    def _pair(self, expected: Sequence[ToolCall], actual: Sequence[ToolCall]) -> dict[int, int]:
        if self.match_type == "ANY_ORDER":
            return self._pair_for_best_score(expected, actual)
        if self.match_type == "EXACT":
            return {at: at for at in range(min(len(expected), len(actual))) if expected[at].name == actual[at].name}
        partners, start = {}, 0
        for row, wanted in enumerate(expected):
            column = next((at for at in range(start, len(actual)) if actual[at].name == wanted.name), None)
            if column is not None:
                partners[row], start = column, column + 1
        return partners

    def _pair_for_best_score(self, expected: Sequence[ToolCall], actual: Sequence[ToolCall]) -> dict[int, int]:
        # Whole numbers, so that rounding cannot decide between two pairings.
        whole = math.lcm(*map(_size, expected))

        def weight(wanted: ToolCall, made: ToolCall) -> int:
            return whole - whole // _size(wanted) * len(self._mismatches(wanted, made))

        partners = {}
        for name in {call.name for call in expected}:
            rows = [at for at, call in enumerate(expected) if call.name == name]
            columns = [at for at, call in enumerate(actual) if call.name == name]
            weights = [[weight(expected[row], actual[column]) for column in columns] for row in rows]
            partners.update({rows[row]: columns[column] for row, column in best_assignment(weights).items()})
        return partners

    def _mismatches(self, wanted: ToolCall, made: ToolCall) -> list[str]:
        return self.args_matcher.mismatches(named_args(wanted), named_args(made))


def _size(call: ToolCall) -> int:
    """A call that expects no arguments counts as one that matches."""
    return len(named_args(call)) or 1
