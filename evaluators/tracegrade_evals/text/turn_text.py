"""The text that an agent was given in a turn."""

from __future__ import annotations

from tracegrade_evals._turn_cache import cached_on_turn
from tracegrade_evals.invocation import Turn
from tracegrade_evals.text.flatten import flatten


@cached_on_turn
def evidence_text(turn: Turn) -> str:
    """Return the user's words, the context and the tool results: all that the agent did not write itself."""
    return flatten([turn.user_text, turn.context, outside_results(turn)])


def outside_results(turn: Turn) -> list[object]:
    """Return the tool results. Where a sub-agent's own calls are recorded, they stand in for its report."""
    seen_inside = {call.parent_call_id for call in turn.tool_calls if call.parent_call_id}
    return [call.result for call in turn.tool_calls if call.id not in seen_inside]
