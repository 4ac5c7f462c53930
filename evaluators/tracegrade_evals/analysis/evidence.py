"""What an agent was given to base its answer on, and whether all of it was recorded."""

from __future__ import annotations

from collections.abc import Sequence

from tracegrade_evals.analysis.abridged import is_cut, is_unsearchable
from tracegrade_evals.analysis.text.flatten import fields_and_lists
from tracegrade_evals.analysis.turn import Analysis, TurnAnalysis, earlier_turns, once
from tracegrade_evals.invocation import Invocation, Need, Turn

# This turn's calls and results are left out because evaluators declare them in `needs`.
_NEEDS_OF_THIS_TURN = (Need.USER_TEXT, Need.CONTEXT, Need.HISTORY)
_NEEDS_OF_EARLIER_TURNS = (Need.USER_TEXT, Need.TOOL_CALLS, Need.TOOL_RESULTS, Need.CONTEXT)


def evidence_text(analysis: TurnAnalysis) -> str:
    """Return the user's words, the context and the tool results: all that the agent did not write itself."""
    return _evidence(analysis)[0]


def evidence_lists(analysis: TurnAnalysis) -> list[Sequence[object]]:
    """Return the JSON lists within that evidence."""
    return _evidence(analysis)[1]


def was_sent_files(turn: Turn) -> bool:
    """Say whether the agent was also given something that is not text, and so cannot be searched."""
    return any(attachment.role != "assistant" for attachment in turn.attachments)


def has_sources(invocation: Invocation) -> bool:
    """Say whether the agent had context or tools. Tools count even if unused, as its facts should come from them."""
    return any(turn.tool_calls or turn.context for turn in invocation.turns) or any(a.tools for a in invocation.agents)


def missing_evidence(analysis: Analysis, reads_digests: bool = False) -> Need | None:
    """Return the first part of the conversation's evidence that the telemetry lacks or truncates."""
    invocation = analysis.invocation
    if Need.INSTRUCTIONS in invocation.incomplete:
        return Need.INSTRUCTIONS
    for need in _NEEDS_OF_THIS_TURN:
        if invocation.lacks(need):
            return need
    if not reads_digests and any(map(is_cut, invocation.history)):
        return Need.HISTORY
    return Need.HISTORY if any(map(_has_gaps, earlier_turns(analysis))) else None


@once
def _has_gaps(analysis: TurnAnalysis) -> bool:
    return any(is_unsearchable(analysis.turn, need) for need in _NEEDS_OF_EARLIER_TURNS)


@once
def _evidence(analysis: TurnAnalysis) -> tuple[str, list[Sequence[object]]]:
    turn = analysis.turn
    # Use a sub-agent's own calls in place of its report where they are recorded, because the report may be invented.
    delegations = {call.parent_call_id for call in turn.tool_calls if call.parent_call_id}
    results = [call.result for call in turn.tool_calls if call.id not in delegations]
    fields, (_, *lists) = fields_and_lists([turn.user_text, *turn.context, *results])
    return "\n".join(fields), lists
