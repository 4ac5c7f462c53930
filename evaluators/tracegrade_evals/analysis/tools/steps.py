"""Tells which calls the model asked for at once."""

from __future__ import annotations

from tracegrade_evals.invocation import ToolCall


def in_parallel(one: ToolCall, other: ToolCall) -> bool:
    """Say whether one model call asked for both, so that neither could see the other's result."""
    return one.step is not None and (one.step, one.parent_call_id) == (other.step, other.parent_call_id)
