"""What the built-in evaluators know of a tool call, for users' own evaluators."""

from __future__ import annotations

from tracegrade_evals.analysis.outcomes import calls
from tracegrade_evals.analysis.tools import effects
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.invocation import Invocation, ToolCall


def writes(invocation: Invocation, call: ToolCall) -> bool | None:
    """Say whether a call of the invocation sets out to change something. None if that is not known."""
    return effects.writes(Analysis(invocation), call)


def succeeded(invocation: Invocation, call: ToolCall) -> bool | None:
    """Say whether a call of the invocation worked, by `succeeded_when` if that is set. None if that is not known."""
    return calls.succeeded(Analysis(invocation), call)
