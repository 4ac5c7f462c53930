"""Sorts an invocation's failures into kinds."""

from __future__ import annotations

from typing import NamedTuple

from tracegrade.failures.marks import MAX_NAME_LENGTH
from tracegrade_evals import Invocation, Result
from tracegrade_evals.faults import Fault, faults_of


class FailureKind(NamedTuple):
    """What failed, without the reason, which may quote a user."""

    evaluator: str
    code: str | None
    tool: str | None
    """The only tool that the evidence points to, as in a mute."""


def kinds_in(invocation: Invocation, result: Result) -> dict[FailureKind, Fault]:
    """Return the kinds of a failure's faults, each with its first fault."""
    calls, found = invocation.tool_calls, {}
    for fault in reversed(faults_of(result)):
        tools = {calls[index].name for index in fault.calls if index in range(len(calls))} if fault.calls else ()
        found[fault.code, next(iter(tools)) if len(tools) == 1 else None] = fault
    return {FailureKind(result.evaluator, short(code), short(tool)): fault for (code, tool), fault in found.items()}


def short(name: str | None) -> str | None:
    """Return a code or a tool's name as a `FailureKind` stores it."""
    return name[:MAX_NAME_LENGTH] if name else None
