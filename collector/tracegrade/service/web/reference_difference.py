"""How an invocation differs from the test case that it matched."""

from __future__ import annotations

from dataclasses import dataclass

from tracegrade_evals import Invocation, Need, Reference
from tracegrade_evals.reference import align_calls, compared_calls


@dataclass(frozen=True)
class CallDifference:
    kind: str
    name: str
    expected_args: object
    actual_args: object
    index: int | None
    """Where the call that was made stands in the invocation's `tool_calls`."""


@dataclass(frozen=True)
class Difference:
    same_response: bool | None
    """None when either side has no answer to compare."""
    args_compared: bool
    """Arguments that were not recorded are not thereby wrong, so calls are then paired by name."""
    tool_calls: list[CallDifference]


def difference_from(reference: Reference, invocation: Invocation) -> Difference:
    calls = compared_calls(invocation, reference)
    blind = Need.TOOL_ARGS in invocation.incomplete or any(call.args is None for call in calls.actual)
    rows = [
        CallDifference(
            kind,
            call.name,
            expected and (expected.args or {}),
            actual and actual.args,
            None if position is None else calls.positions[position],
        )
        for kind, expected, actual, position in align_calls(calls.expected, calls.actual, ignore_args=blind)
        if (call := expected or actual)
    ]
    wanted, given = reference.final_response, invocation.final_response
    return Difference(None if wanted is None or given is None else wanted.strip() == given.strip(), not blind, rows)
