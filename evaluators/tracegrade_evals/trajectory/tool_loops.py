"""Finds calls that are repeated, alone or in a cycle, and gain nothing."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import Field

from tracegrade_evals.analysis.outcomes.calls import failed, still_waiting
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.tools.names import delegate_of, is_among, only_reads, only_waits
from tracegrade_evals.analysis.tools.stepping import takes_a_step
from tracegrade_evals.evaluator import PASS, Evaluator, skip_for
from tracegrade_evals.invocation import Invocation, Need, Reference, ToolCall
from tracegrade_evals.lexicon import word_set
from tracegrade_evals.result import MAX_EVIDENCE, Evidence, Score, Skip

# Fields that differ in every reply, whether or not anything has changed.
_VOLATILE = word_set("request_id requestId trace_id traceId timestamp elapsed elapsed_ms latency_ms duration_ms took")
_MOST_STEPS = 25
_in_key_order = json.JSONEncoder(sort_keys=True, default=repr).encode

_Request = tuple[str | None, str, str]
"""The agent, the tool and the arguments."""
_Exchange = tuple[_Request, str]
"""A request with its result."""


class ToolLoops(Evaluator):
    """Fails when the same call keeps getting the same result, on its own or in a cycle with others.

    Retries and polls that end in a new result are fine, as are reading again after a write and a run of key presses.
    """

    needs = frozenset({Need.TOOL_CALLS})
    codes = ("repeated_call", "cycle", "endless_retry")

    max_identical: int = Field(default=2, ge=1)
    """How many times a call may get the same result with nothing new in between."""
    max_attempts: int = Field(default=4, ge=1)
    """The limit instead, if it is higher, for an error, a job that is still running, or a tool that waits."""
    ignore: tuple[str, ...] = ()
    """Tools that may be repeated freely. Names may hold the wildcards `*` and `?`."""

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score | Skip:
        calls = invocation.tool_calls
        if not self._may_repeat(calls):
            return PASS
        # Each run of an agent used as a tool starts afresh, knowing nothing of the others.
        runs: defaultdict[str | None, list[int]] = defaultdict(list)
        for index, call in enumerate(calls):
            runs[call.parent_call_id].append(index)
        repeats = [repeat for run in runs.values() for repeat in _fruitless_repeats(calls, run) if len(repeat) > 1]
        loops = [loop for loop in repeats if self._is_too_often(calls[loop[0]], len(loop))]
        if not loops:
            missing = self._could_hide_a_loop(calls)
            return skip_for(missing) if missing else PASS
        # Values that were cut short may differ in the part that was lost.
        for need in (Need.TOOL_ARGS, Need.TOOL_RESULTS):
            if need in invocation.incomplete:
                return skip_for(need)
        return _failure(calls, loops, repeats)

    def _may_repeat(self, calls: Sequence[ToolCall]) -> bool:
        """Rule a loop out by the names and arguments, if they can, since results may be long."""
        if len(calls) - len({call.name for call in calls}) < self.max_identical:
            return False
        if not all(map(_has_args, calls)):
            return True
        return len(calls) - len({(call.name, _canonical(call.args)) for call in calls}) >= self.max_identical

    def _is_too_often(self, call: ToolCall, times: int) -> bool:
        if times <= self.max_identical or is_among(call, self.ignore):
            return False
        if times <= _MOST_STEPS and takes_a_step(call):
            return False
        return times > self.max_attempts or not (failed(call) or still_waiting(call) or only_waits(call.name))

    def _could_hide_a_loop(self, calls: Sequence[ToolCall]) -> Need | None:
        """Return the missing evidence, if the calls to some tool are alike in all that was recorded of them."""
        by_tool: defaultdict[tuple[str | None, str], list[ToolCall]] = defaultdict(list)
        for call in calls:
            by_tool[call.parent_call_id, call.name].append(call)
        for group in by_tool.values():
            has_args, has_results = all(map(_has_args, group)), all(map(_has_result, group))
            if has_args and has_results:
                continue
            keys = [(has_args and _canonical(call.args), has_results and _result_key(call)) for call in group]
            times = Counter(keys)
            if any(self._is_too_often(call, times[key]) for call, key in zip(group, keys, strict=True)):
                return Need.TOOL_RESULTS if has_args else Need.TOOL_ARGS
        return None


def _fruitless_repeats(calls: Sequence[ToolCall], run: list[int]) -> Iterator[list[int]]:
    """Yield the positions of each set of identical exchanges between which nothing new could have changed them."""
    seen: set[_Exchange] = set()
    asked: set[_Request] = set()
    reads: dict[_Exchange, list[int]] = {}
    others: dict[_Exchange, list[int]] = {}
    for index in run:
        call = calls[index]
        is_read = only_reads(call.name)
        request = (call.agent, call.name, _canonical(call.args))
        exchange = (request, _result_key(call))
        is_recorded = _has_args(call) and _has_result(call)
        if exchange not in seen or not is_recorded:
            if is_recorded and request in asked:
                # A poll or a retry has paid off, which justifies it and any waiting in between.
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


def _has_args(call: ToolCall) -> bool:
    """A handoff such as `transfer_to_billing` says all in its name."""
    return call.args is not None or (call.delegation and delegate_of(call) not in (None, call.name))


def _has_result(call: ToolCall) -> bool:
    """A handoff returns nothing, unlike an agent used as a tool."""
    return call.has_result or (call.delegation and delegate_of(call) != call.name)


def _result_key(call: ToolCall) -> str:
    result = call.result
    if isinstance(result, dict) and not _VOLATILE.isdisjoint(result):
        result = {key: value for key, value in result.items() if key not in _VOLATILE} or result
    return f"{bool(call.error)}{_canonical(result)}"


def _canonical(value: Any) -> str:
    try:
        return _in_key_order(value)
    except (TypeError, ValueError, RecursionError):
        return flatten(value)


def _failure(calls: Sequence[ToolCall], loops: list[list[int]], repeats: list[list[int]]) -> Score:
    worst = max(loops, key=lambda loop: (len(loop), -loop[0]))
    cycle = sorted(loop for loop in repeats if len(loop) >= len(worst) - 1 and loop[0] <= worst[1] <= loop[-1])
    call = calls[worst[0]]
    if len(cycle) > 1:
        steps = quote(" → ".join(_described(calls[loop[0]], 60) for loop in cycle[:5]), 300)
        code, reason = "cycle", f"the calls {steps} went round {len(worst)} times with the same results"
    else:
        code, outcome = ("endless_retry", "error") if failed(call) else ("repeated_call", "result")
        reason = f"{_described(call, 120)} was called {len(worst)} times with the same {outcome}"
        if call.result not in (None, ""):
            reason += f": {quote(call.result)}"
    positions = sorted(index for loop in cycle for index in loop)[:MAX_EVIDENCE]
    wasted = sum(len(loop) - 1 for loop in loops)
    evidence = tuple(Evidence("tool_call", index=index) for index in positions)
    return Score(1 - wasted / len(calls), reason, code=code, evidence=evidence)


def _described(call: ToolCall, limit: int) -> str:
    return f"{quote(call.name)}({quote(call.args, limit) if call.args else ''})"
