"""Turns an invocation into hashed terms and a few counts.

Only a fixed amount of each text is read, so the time does not grow with the turn. No evaluator's result is read, so a
label cannot leak in, and a score does not depend on what else is configured. A change here needs a new `FORMAT`.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice, pairwise
from math import log1p
from typing import Any, NamedTuple
from zlib import crc32

from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.invocation import Invocation, ToolCall

# Few enough that countless words share each bucket, so a bucket does not identify a word.
BUCKETS = 2**18
_CALLS_NAMED = 30
_CALLS_READ = 4
_VALUES_READ = 10
_SCALARS, _CONTAINERS = (str, int, float), (dict, list, tuple)

GROUPS = {
    "answer": "the answer's wording",
    "request": "the request's wording",
    "tools": "the tools called",
    "arguments": "the tools' arguments",
    "results": "the tools' results",
}
"""The groups of terms, each with its name in a reason."""
COUNTS = {
    "calls": ("few tool calls", "many tool calls"),
    "no_calls": ("that a tool was called", "that no tool was called"),
    "different_tools": ("few different tools", "many different tools"),
    "repeated_calls": ("few repeated calls", "many repeated calls"),
    "failed_calls": ("few failed calls", "failed calls"),
    "last_call_failed": ("that the last call did not fail", "that the last call failed"),
    "answer_length": ("a short answer", "a long answer"),
    "empty_answer": ("that there is an answer", "an empty answer"),
    "question": ("no closing question", "a closing question"),
    "overlap": ("an answer with few of the request's words", "an answer with many of the request's words"),
    "request_length": ("a short request", "a long request"),
    "turns": ("a short conversation", "a long conversation"),
}
"""The counts, each with what a reason calls a low value and a high one."""


class Features(NamedTuple):
    """What a model sees of one invocation."""

    terms: dict[str, dict[int, str]]
    """For each group, the terms by their bucket. The text is only for reasons."""
    counts: dict[str, float]


def features_of(invocation: Invocation) -> Features:
    """Read the turn's request and answer, and the conversation's latest tool calls."""
    answer, request = invocation.final_response or "", invocation.user_text or ""
    newest_first = (call for turn in reversed(invocation.turns) for call in reversed(turn.tool_calls) if not call.held)
    calls = list(islice(newest_first, _CALLS_NAMED))[::-1]
    said, asked = _hashed(words(_ends(answer, 400, 250))), _hashed(words(_ends(request, 150, 80)))
    terms = {
        "answer": said,
        "request": asked,
        "tools": _hashed(_tool_terms(calls)),
        "arguments": _hashed(words(" ".join([_start(call.args, 120) for call in calls[-_CALLS_READ:]]))),
        "results": _hashed(words(" ".join([_start(call.result, 70) for call in calls[-_CALLS_READ:]]))),
    }
    different = len({call.name for call in calls})
    counts = {
        "calls": log1p(len(calls)),
        "no_calls": float(not calls),
        "different_tools": log1p(different),
        "repeated_calls": log1p(len(calls) - different),
        "failed_calls": log1p(sum(bool(call.error) for call in calls)),
        "last_call_failed": float(bool(calls and calls[-1].error)),
        "answer_length": log1p(len(answer)),
        "empty_answer": float(not said),
        "question": float(any(mark in answer[-200:] for mark in "?？؟")),
        "overlap": len(said.keys() & asked.keys()) / (len(asked) + 1),
        "request_length": log1p(len(request)),
        "turns": log1p(len(invocation.history)),
    }
    return Features(terms, counts)


def _hashed(terms: Iterable[str]) -> dict[int, str]:
    return {crc32(term.encode()) % BUCKETS: term for term in terms}


def _tool_terms(calls: list[ToolCall]) -> list[str]:
    """Describe the calls in terms that read well in a reason."""
    if not calls:
        return ["none"]
    names = [call.name[:80].encode("utf-8", "replace").decode() for call in calls]
    return [
        *names,
        f"{names[0]} first",
        f"{names[-1]} last",
        *(f"{one} then {other}" for one, other in pairwise(names)),
        *(f"{name} failed" for name, call in zip(names, calls, strict=True) if call.error),
        "only " + " and ".join(sorted(set(names))),
    ]


def _ends(text: str, head: int, tail: int) -> str:
    """Return the first and last bytes of a text. Counting bytes gives every script about as many words."""
    data = (text if len(text) <= head + tail else text[:head] + text[-tail:]).encode(errors="ignore")
    return (data if len(data) <= head + tail else data[:head] + b" " + data[-tail:]).decode(errors="ignore")


def _start(value: Any, size: int) -> str:
    """Return the first bytes of a JSON value's texts and numbers, without its keys."""
    texts: list[str] = []
    stack = [value]
    for _ in range(_VALUES_READ):
        if not stack:
            break
        item = stack.pop()
        if isinstance(item, _SCALARS):
            texts.append(str(item)[:size])
        elif isinstance(item, _CONTAINERS):
            inner = list(islice(item.values() if isinstance(item, dict) else item, _VALUES_READ))
            stack += reversed(inner or ["empty"])
    return " ".join(texts).encode(errors="ignore")[:size].decode(errors="ignore")
