"""The OpenAI Agents SDK's handoffs, which every instrumentation records alike: by the agent and not by the tool."""

from __future__ import annotations

import re

from tracegrade.assembly.dialects.model import ParsedSpan

_SEVERAL_HANDOFFS = "Multiple handoffs requested"


def read_handoff(parsed: ParsedSpan, target: str) -> None:
    """Describe a handoff's span as a call to its tool, which has this name unless it was given another."""
    parsed.kind, parsed.tool = "tool", "transfer_to_" + re.sub(r"[^a-z0-9]", "_", target.lower())
    parsed.handoff, parsed.arguments, parsed.result = True, None, None
    # Of several handoffs the SDK makes the first and ignores the rest, yet puts an error on the one that it made.
    if parsed.failed and (parsed.span.status_message or "").startswith(_SEVERAL_HANDOFFS):
        parsed.failed, parsed.first_of_several = False, True
