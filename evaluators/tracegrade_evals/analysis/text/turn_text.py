"""The text that an agent was given in a turn."""

from __future__ import annotations

from collections.abc import Sequence

from tracegrade_evals.analysis.text.flatten import fields_and_lists
from tracegrade_evals.analysis.turn import TurnAnalysis, once
from tracegrade_evals.invocation import Turn


def evidence_text(analysis: TurnAnalysis) -> str:
    """Return the user's words, the context and the tool results: all that the agent did not write itself."""
    return _evidence(analysis)[0]


def evidence_lists(analysis: TurnAnalysis) -> list[Sequence[object]]:
    """Return the JSON lists within that evidence."""
    return _evidence(analysis)[1]


def was_sent_files(turn: Turn) -> bool:
    """Say whether the agent was also given something that is not text, and so cannot be searched."""
    return any(attachment.role != "assistant" for attachment in turn.attachments)


@once
def _evidence(analysis: TurnAnalysis) -> tuple[str, list[Sequence[object]]]:
    turn = analysis.turn
    # Where a sub-agent's own calls are recorded, they stand in for its report, which may be invented.
    seen_inside = {call.parent_call_id for call in turn.tool_calls if call.parent_call_id}
    results = [call.result for call in turn.tool_calls if call.id not in seen_inside]
    fields, (_, *lists) = fields_and_lists([turn.user_text, *turn.context, *results])
    return "\n".join(fields), lists
