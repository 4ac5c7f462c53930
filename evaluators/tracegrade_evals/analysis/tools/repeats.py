"""Finds calls that are repeated with the same result, and tells those that are meant to be repeated."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import kinds_of, stem
from tracegrade_evals.analysis.tools.effects import only_reads
from tracegrade_evals.analysis.tools.names import delegate_of, name_words
from tracegrade_evals.analysis.turn import TurnAnalysis, once
from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.lexicon.common import result_fields
from tracegrade_evals.lexicon.en import tool_names, tool_results

_MAX_ACKNOWLEDGEMENT_CHARS = 48
_in_key_order = json.JSONEncoder(sort_keys=True, default=repr).encode
_Request = tuple[str | None, str, str]
"""The agent, the tool and the arguments."""
_Exchange = tuple[_Request, str]
"""A request with its result."""


@once
def repeated_calls(analysis: TurnAnalysis) -> list[list[int]]:
    """Return the positions of each set of calls that got the same result with nothing new in between."""
    calls = analysis.turn.tool_calls
    # Take each run of an agent used as a tool on its own, because it knows nothing of the others.
    runs: defaultdict[str | None, list[int]] = defaultdict(list)
    for index, call in enumerate(calls):
        if call.approval != "waiting":
            runs[call.parent_call_id].append(index)
    return [repeat for run in runs.values() for repeat in _repeats_in_run(analysis, run) if len(repeat) > 1]


def _repeats_in_run(analysis: TurnAnalysis, run: list[int]) -> Iterator[list[int]]:
    """Yield the positions of each set of identical exchanges between which nothing new could have changed them."""
    seen: set[_Exchange] = set()
    asked: set[_Request] = set()
    reads: dict[_Exchange, list[int]] = {}
    others: dict[_Exchange, list[int]] = {}
    calls = [analysis.turn.tool_calls[index] for index in run]
    requests = [(call.agent, call.name, canonical_json(call.args)) for call in calls]
    times = Counter(requests)
    for index, call, request in zip(run, calls, requests, strict=True):
        is_read = only_reads(analysis, call)
        # A result may be long, and is compared only with those of the same request.
        exchange = (request, result_key(call) if times[request] > 1 else "")
        is_recorded = args_recorded(call) and result_recorded(call)
        if exchange not in seen or not is_recorded:
            if is_recorded and request in asked:
                # A poll or a retry got a new result, so forget the repeats and the waiting that led to it.
                reads, others = {}, {}
            else:
                # Anything new may call for an action again, but only a write makes a read worth repeating.
                yield from others.values()
                others = {}
                if not is_read:
                    yield from reads.values()
                    reads, asked = {}, set()
        if is_recorded:
            seen.add(exchange)
            asked.add(request)
            (reads if is_read else others).setdefault(exchange, []).append(index)
    yield from reads.values()
    yield from others.values()


def args_recorded(call: ToolCall) -> bool:
    """Say whether the arguments are known. A handoff such as `transfer_to_billing` needs none."""
    return call.args is not None or (call.delegation and delegate_of(call) not in (None, call.name))


def result_recorded(call: ToolCall) -> bool:
    """Say whether the result is known. A handoff has none, unlike an agent used as a tool."""
    return call.has_result or (call.delegation and delegate_of(call) != call.name)


def result_key(call: ToolCall) -> str:
    """Return a text that is equal for results that differ only in fields such as a timestamp."""
    result = call.result
    if isinstance(result, dict) and not result_fields.VOLATILE_KEYS.isdisjoint(result):
        result = {key: value for key, value in result.items() if key not in result_fields.VOLATILE_KEYS} or result
    return f"{bool(call.error)}{canonical_json(result)}"


def canonical_json(value: Any) -> str:
    """Return a text that is equal for equal values, whatever the order of their keys."""
    try:
        return _in_key_order(value)
    except (TypeError, ValueError, RecursionError):
        return flatten(value)


def is_incremental(analysis: TurnAnalysis, call: ToolCall) -> bool:
    """Say whether the call moves something by one step, as a key press does, and so is meant to be repeated.

    Its result must be a bare acknowledgement, which cannot show how far things have moved.
    """
    if only_reads(analysis, call) or failed(analysis, call):
        return False
    args = call.args if isinstance(call.args, Mapping) else {}
    # Computer-use tools take the action as an argument.
    name = name_words(action if isinstance(action := args.get("action"), str) and action else call.name)
    if not _names_an_increment(name, "direction" in args):
        return False
    result = flatten(call.result)
    if len(result) > _MAX_ACKNOWLEDGEMENT_CHARS:
        return False
    said = words(result)
    # The result may repeat the request: "Pressed End".
    is_stuck = bool(tool_results.STUCK.intersection(said).difference(words(flatten(args))))
    return not (is_stuck or any(f" {phrase} " in f" {' '.join(said)} " for phrase in tool_results.STUCK_PHRASES))


def _names_an_increment(name: tuple[str, ...], has_direction: bool) -> bool:
    # In `create_zoom_meeting` and `run_step` another verb says what is done.
    if any(kinds_of(stem(word)) for word in name if word not in tool_names.VERBS_IN_INCREMENTS):
        return False
    if not tool_names.INCREMENTS.isdisjoint(name) or name in tool_names.INCREMENTS_IF_ALONE:
        return True
    if tool_names.DIRECTIONS.isdisjoint(name[-1:]):
        return has_direction and not tool_names.MOVES.isdisjoint(name)
    return len(name) == 1 or not tool_names.MOVES.isdisjoint(name)
