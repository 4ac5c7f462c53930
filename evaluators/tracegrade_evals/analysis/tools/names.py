"""What a call's name tells: whom it hands work to, and whether it only reads or waits."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.lexicon import word_set
from tracegrade_evals.text_cache import text_cache

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_READS = word_set(
    "get list search find lookup look read fetch query retrieve describe view show think calculate track grep"
)
_WRITES = word_set("and or set create update delete add remove write save send cancel mark replace")
_WAITS = word_set("sleep wait pause")
_HANDOFF = re.compile(r"(?:transfer|transfer_back|handoff|hand_off|delegate|delegate_work|ask_question)(?:_to_(.+))?")
_ANYONE = frozenset({None, "agent", "coworker", "member"})
_TARGET_KEYS = ("agent_name", "agentName", "agent", "coworker", "member_id", "to_agent", "target")
_NAME_SEPARATORS = re.compile(r"[\s-]+")


@text_cache(1024)
def only_reads(tool: str) -> bool:
    """Guess from a name such as `get_order` or `crm.searchUsers` that the tool changes nothing."""
    words = name_words(tool)
    return not _READS.isdisjoint(words) and _WRITES.isdisjoint(words)


def only_waits(tool: str) -> bool:
    """Guess from a name such as `sleep` or `wait_for_job` that the tool lets time pass."""
    return not _WAITS.isdisjoint(name_words(tool))


def delegate_of(call: ToolCall) -> str | None:
    """Return the agent that a delegation goes to. None if that is in arguments that were not recorded."""
    handoff = _HANDOFF.fullmatch(_folded(call.name))
    if not handoff:
        return call.name
    if handoff[1] not in _ANYONE:
        return handoff[1]
    if not isinstance(call.args, Mapping):
        return None
    return next((name for key in _TARGET_KEYS if isinstance(name := call.args.get(key), str)), call.name)


def is_named(call: ToolCall, pattern: str) -> bool:
    """Say whether a name, which may hold wildcards, is that of the tool or of the agent it delegates to."""
    if fnmatchcase(call.name, pattern):
        return True
    return call.delegation and (delegate := delegate_of(call)) is not None and names_agent(pattern, delegate)


def is_among(call: ToolCall, patterns: Iterable[str]) -> bool:
    return any(is_named(call, pattern) for pattern in patterns)


def names_agent(pattern: str, agent: str) -> bool:
    """Frameworks turn "Billing Agent" into `transfer_to_billing_agent`, so case and separators do not count."""
    return fnmatchcase(_folded(agent), _folded(pattern))


def _folded(name: str) -> str:
    return _NAME_SEPARATORS.sub("_", name.strip().lower())


@text_cache(1024)
def name_words(name: str) -> tuple[str, ...]:
    """Return the words of a name such as `orderId` or `get_order`, in order and in lower case."""
    return tuple(word.lower() for word in _WORD.findall(name))
