"""Identifies tool calls: the words of a name, the agent that a handoff goes to, and calls made in parallel."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.lexicon.common import frameworks, tool_syntax
from tracegrade_evals.text_cache import text_cache


def delegate_of(call: ToolCall) -> str | None:
    """Return the agent that a delegation goes to. None if that is in arguments that were not recorded."""
    handoff = frameworks.HANDOFF.fullmatch(_folded(call.name))
    if not handoff:
        return call.name
    if handoff[1] not in frameworks.UNNAMED_AGENTS:
        return handoff[1]
    if not isinstance(call.args, Mapping):
        return None
    return next(
        (name for key in frameworks.HANDOFF_TARGET_KEYS if isinstance(name := call.args.get(key), str)), call.name
    )


def is_named(call: ToolCall, pattern: str) -> bool:
    """Say whether a name, which may hold wildcards, is that of the tool or of the agent it delegates to."""
    if fnmatchcase(call.name, pattern):
        return True
    return call.delegation and (delegate := delegate_of(call)) is not None and names_agent(pattern, delegate)


def is_among(call: ToolCall, patterns: Iterable[str]) -> bool:
    """Say whether any of the names, which may hold wildcards, is that of the call."""
    return any(is_named(call, pattern) for pattern in patterns)


def names_agent(pattern: str, agent: str) -> bool:
    """Match an agent's name without case or separators, as "Billing Agent" becomes `transfer_to_billing_agent`."""
    return fnmatchcase(_folded(agent), _folded(pattern))


def _folded(name: str) -> str:
    return tool_syntax.NAME_SEPARATORS.sub("_", name.strip().lower())


@text_cache(1024)
def name_words(name: str) -> tuple[str, ...]:
    """Return the words of a name such as `orderId` or `get_order`, in order and in lower case."""
    return tuple(word.lower() for word in tool_syntax.NAME_WORD.findall(name))


def in_parallel(one: ToolCall, other: ToolCall) -> bool:
    """Say whether one model call asked for both, so that neither could see the other's result."""
    return one.step is not None and (one.step, one.parent_call_id) == (other.step, other.parent_call_id)
