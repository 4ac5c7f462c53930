"""Takes a turn's history from the turns before it in the same trace."""

from __future__ import annotations

from dataclasses import replace

from msgspec import structs

from tracegrade.assembly.grouping import SpanGroup
from tracegrade.assembly.invocation import RebuiltInvocation
from tracegrade.assembly.stored_turns import as_turn
from tracegrade_evals.invocation import Need, Turn

_MAX_EARLIER_TURNS = 20


def with_earlier_turns(groups: list[SpanGroup], invocations: list[RebuiltInvocation]) -> list[RebuiltInvocation]:
    """Give a turn those before it in the trace as history, where no model's input and no session supplies them."""
    conversations: dict[str, list[Turn]] = {}
    found = []
    for group, rebuilt in zip(groups, invocations, strict=True):
        invocation = rebuilt.invocation
        if group.conversation is None or invocation.session_id:
            found.append(rebuilt)
            continue
        earlier = conversations.setdefault(group.conversation, [])
        history = invocation.history
        if not history or (Need.HISTORY in invocation.incomplete and len(history) < len(earlier)):
            history = tuple(earlier[-_MAX_EARLIER_TURNS:])
        incomplete = invocation.incomplete
        if _opens_with_greeting(invocation.history, earlier):
            incomplete -= {Need.HISTORY}
        found.append(structs.replace(rebuilt, invocation=replace(invocation, history=history, incomplete=incomplete)))
        earlier.append(as_turn(invocation))
    return found


def _opens_with_greeting(resent: tuple[Turn, ...], earlier: list[Turn]) -> bool:
    """Say whether a history that opens with an answer is whole, as the agent spoke first and every turn is there."""
    if not earlier or earlier[0].user_text is not None or not earlier[0].final_response:
        return False
    return [(t.user_text, len(t.tool_calls)) for t in resent] == [(t.user_text, len(t.tool_calls)) for t in earlier]
