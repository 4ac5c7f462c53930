"""Finds calls that are repeated, alone or in a cycle, and gain nothing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from pydantic import Field

from tracegrade_evals.analysis.outcomes.calls import failed, still_waiting
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.tools.actions import only_waits
from tracegrade_evals.analysis.tools.names import is_among
from tracegrade_evals.analysis.tools.repeats import (
    args_recorded,
    canonical_json,
    is_incremental,
    repeated_calls,
    result_key,
    result_recorded,
)
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.evaluator import NO_TOOL_CALLS, PASS, AnalysisEvaluator, skip_for
from tracegrade_evals.faults import with_faults
from tracegrade_evals.invocation import Need, ToolCall
from tracegrade_evals.result import MAX_EVIDENCE, Evidence, Score, Skip

_MAX_INCREMENTS = 25


class ToolLoops(AnalysisEvaluator):
    """Fails when the same call keeps getting the same result, on its own or in a cycle with others.

    Retries and polls that end in a new result are fine, as are reading again after a write and a run of key presses.
    """

    version = "2"
    needs = frozenset({Need.TOOL_CALLS})
    codes = ("repeated_call", "cycle", "endless_retry")

    max_identical: int = Field(default=2, ge=1)
    """How many times a call may get the same result with nothing new in between."""
    max_attempts: int = Field(default=4, ge=1)
    """The limit instead, if it is higher, for an error, a job that is still running, or a tool that waits."""
    ignore: tuple[str, ...] = ()
    """Tools that may be repeated freely. Names may hold the wildcards `*` and `?`."""

    def _assess(self, analysis: Analysis) -> Score | Skip:
        invocation = analysis.invocation
        calls = invocation.tool_calls
        if not calls:
            return NO_TOOL_CALLS
        if not self._may_repeat(calls):
            return PASS
        repeats = repeated_calls(analysis)
        loops = [loop for loop in repeats if self._is_too_often(analysis, calls[loop[0]], len(loop))]
        if not loops:
            missing = self._could_hide_a_loop(analysis)
            return skip_for(missing) if missing else PASS
        # Values that were cut short may differ in the part that was lost.
        for need in (Need.TOOL_ARGS, Need.TOOL_RESULTS):
            if need in invocation.incomplete:
                return skip_for(need)
        return _failure(analysis, loops, repeats)

    def _may_repeat(self, calls: Sequence[ToolCall]) -> bool:
        """Rule a loop out by the names and arguments, if they can, since results may be long."""
        if len(calls) - len({call.name for call in calls}) < self.max_identical:
            return False
        if not all(map(args_recorded, calls)):
            return True
        return len(calls) - len({(call.name, canonical_json(call.args)) for call in calls}) >= self.max_identical

    def _is_too_often(self, analysis: Analysis, call: ToolCall, times: int) -> bool:
        if times <= self.max_identical or is_among(call, self.ignore):
            return False
        if times <= _MAX_INCREMENTS and is_incremental(analysis, call):
            return False
        return times > self.max_attempts or not (failed(analysis, call) or still_waiting(call) or only_waits(call.name))

    def _could_hide_a_loop(self, analysis: Analysis) -> Need | None:
        """Return the missing evidence, if the calls to some tool are alike in all that was recorded of them."""
        by_tool: defaultdict[tuple[str | None, str], list[ToolCall]] = defaultdict(list)
        for call in analysis.turn.tool_calls:
            by_tool[call.parent_call_id, call.name].append(call)
        for group in by_tool.values():
            has_args, has_results = all(map(args_recorded, group)), all(map(result_recorded, group))
            if has_args and has_results:
                continue
            keys = [(has_args and canonical_json(call.args), has_results and result_key(call)) for call in group]
            times = Counter(keys)
            if any(self._is_too_often(analysis, call, times[key]) for call, key in zip(group, keys, strict=True)):
                return Need.TOOL_RESULTS if has_args else Need.TOOL_ARGS
        return None


def _failure(analysis: Analysis, loops: list[list[int]], repeats: list[list[int]]) -> Score:
    whole = _score(analysis, loops, repeats)
    return with_faults(whole, (_score(analysis, [each], repeats) for each in loops)) if len(loops) > 1 else whole


def _score(analysis: Analysis, loops: list[list[int]], repeats: list[list[int]]) -> Score:
    calls = analysis.turn.tool_calls
    worst = max(loops, key=lambda loop: (len(loop), -loop[0]))
    cycle = sorted(loop for loop in repeats if len(loop) >= len(worst) - 1 and loop[0] <= worst[1] <= loop[-1])
    call = calls[worst[0]]
    if len(cycle) > 1:
        steps = quote(" → ".join(_described(calls[loop[0]], 60) for loop in cycle[:5]), 300)
        code, reason = "cycle", f"the calls {steps} went round {len(worst)} times with the same results"
    else:
        code, outcome = ("endless_retry", "error") if failed(analysis, call) else ("repeated_call", "result")
        reason = f"{_described(call, 120)} was called {len(worst)} times with the same {outcome}"
        if call.result not in (None, ""):
            reason += f": {quote(call.result)}"
    positions = sorted(index for loop in cycle for index in loop)[:MAX_EVIDENCE]
    wasted = sum(len(loop) - 1 for loop in loops)
    evidence = tuple(Evidence("tool_call", index=index) for index in positions)
    return Score(1 - wasted / len(calls), reason, code=code, evidence=evidence, details={"rule": code})


def _described(call: ToolCall, limit: int) -> str:
    return f"{quote(call.name)}({quote(call.args, limit) if call.args else ''})"
