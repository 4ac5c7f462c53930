"""Runs checks within their time limits, and turns whatever goes wrong into an error result."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Self

from tracegrade.assembly.stored_turns import as_turn
from tracegrade.config import Config
from tracegrade.grading.checks import Check
from tracegrade.grading.sandbox import Sandbox
from tracegrade.grading.time_limits import DeadlineExceeded, DeadlineTimer, Pauses
from tracegrade.heartbeat import heartbeat
from tracegrade.store.record import size_of
from tracegrade_evals import Analysis, Invocation, JudgeError, Outcome, Reference, Result, ToolSettings, Trigger
from tracegrade_evals.evalset import written_as_in
from tracegrade_evals.judge import waiting_for_rate_limits
from tracegrade_evals.stages import Stages, run_together

_FIRST_RUN_SECONDS = 10
_SUSPENDED = "it is paused for a while, having hung or crashed too often"
_SECONDS_PER_MEGABYTE, _MAX_EXTRA_SECONDS = 2, 15


class Runner:
    """Runs the checks that it is given: built-in ones in this process, and users' own in a sandbox.

    The service and every command run evaluators through it. It is not thread-safe; each thread needs its own.
    """

    def __init__(self, config: Config) -> None:
        self._sandbox = Sandbox(config)
        self._tools = ToolSettings(config.tools)
        self._timer = DeadlineTimer()
        self._timed: Invocation | None = None
        self._have_run: set[str] = set()
        self._pauses: dict[str, Pauses] = {}

    @contextmanager
    def running(self) -> Iterator[Self]:
        """Enforce time limits inside the block, and end the sandbox after it."""
        try:
            with self._timer.enabled():
                yield self
        finally:
            self._sandbox.close()

    def run(
        self,
        checks: Iterable[Check],
        invocation: Invocation,
        reference: Reference | None,
        known: Mapping[str, Result] | None = None,
    ) -> list[Result]:
        """Return a result for each check, in order. A check whose name is in `known` gets that result."""
        return self.run_all([(list(checks), invocation, reference)], known)[0]

    def run_all(
        self,
        turns: Sequence[tuple[Sequence[Check], Invocation, Reference | None]],
        known: Mapping[str, Result] | None = None,
    ) -> list[list[Result]]:
        """Like `run` on each turn, and quicker, as every turn's first check runs before any second one."""
        all_results: list[list[Result]] = [[] for _ in turns]
        runs = [
            (checks, Analysis(each.with_tools(self._tools)), case and written_as_in(each, case), results)
            for (checks, each, case), results in zip(turns, all_results, strict=True)
            if checks
        ]
        for position in range(max([len(run[0]) for run in runs], default=0)):
            tasks = []
            for checks, analysis, reference, results in runs:
                if position >= len(checks):
                    continue
                check = checks[position]
                if known and check.name in known:
                    results.append(known[check.name])
                elif check.aggregate:
                    results.append(combine(check, results))
                else:
                    tasks.append(self._evaluate(check, analysis, reference, results))
            run_together(tasks, heartbeat)
        self._timed = None
        return all_results

    def run_slow(
        self, check: Check, invocation: Invocation, reference: Reference | None, *, wait: bool
    ) -> tuple[Result, bool]:
        """Run one slow check, on any thread. Return its result, and whether that is an error worth retrying.

        All but judges run in the sandbox, because only the main thread can be interrupted. With `wait`, a judge's
        rate limit is waited out.
        """
        invocation = invocation.with_tools(self._tools)
        reference = reference and written_as_in(invocation, reference)
        try:
            if check.judge is None:
                return check.label(self._sandbox.run(check, invocation, reference)[0]), False
            with waiting_for_rate_limits() if wait else nullcontext():
                return check.label(check.evaluator(invocation, reference)), False
        except Exception as error:
            return check.raised(error), isinstance(error, JudgeError) and error.transient

    def _evaluate(
        self, check: Check, analysis: Analysis, reference: Reference | None, results: list[Result]
    ) -> Stages[None]:
        """Add the check's result to `results`, unless it is paused for the turn's agent."""
        invocation, lost = analysis.invocation, 0.0
        result: Result | None
        if self._pauses and self._is_paused(check, invocation):
            result = None
        elif not check.built_in:
            result, lost = self._sandbox.run(check, invocation, reference)
        elif check.judge:
            result = self.run_slow(check, invocation, reference, wait=True)[0]
        else:
            # A first run gets more time: it may import a library or load a model, and must not be interrupted in that.
            first, timer = check.name not in self._have_run, self._timer
            seconds = check.entry.timeout_seconds + first * _FIRST_RUN_SECONDS
            try:
                try:
                    self._timed = invocation
                    timer.deadline, timer.extension = time.monotonic() + seconds, self._time_for_size
                    if check.staged and not first:
                        result = yield from self._timed_stages(check, check.staged.call_in_stages(analysis, reference))
                    else:
                        result = check.evaluator.call_with(analysis, reference)
                finally:
                    timer.deadline = None
            except DeadlineExceeded:
                result, lost = check.timed_out(), check.entry.timeout_seconds
            except Exception as error:
                result = check.raised(error)
            if first and result and result.outcome is not Outcome.SKIPPED:  # A skip has loaded nothing yet.
                self._have_run.add(check.name)
        if lost:
            self._pauses.setdefault(check.name, Pauses(check.entry.timeout_seconds))
            heartbeat()
        if result and check.name in self._pauses:
            self._pauses[check.name].note(_agent_of(invocation), lost)
        results.append(check.label(result) if result else check.error("suspended", _SUSPENDED))

    def _timed_stages(self, check: Check, task: Stages[Result]) -> Stages[Result | None]:
        """Run a task whose deadline is set, and stop its clock while the other turns have their stages.

        Returns None if their timeouts have paused the check meanwhile.
        """
        timer, invocation = self._timer, self._timed
        try:
            while True:
                next(task)
                deadline, timer.deadline = timer.deadline or 0.0, None
                left, extension = deadline - time.monotonic(), timer.extension
                yield
                if self._pauses and invocation and self._is_paused(check, invocation):
                    return None
                self._timed, timer.extension = invocation, extension
                timer.deadline = time.monotonic() + left
        except StopIteration as end:
            result: Result = end.value
            return result

    def _is_paused(self, check: Check, invocation: Invocation) -> bool:
        return check.name in self._pauses and self._pauses[check.name].holds(_agent_of(invocation))

    def _time_for_size(self) -> float:
        """Return the extra seconds that built-in evaluators get for a large turn, as their work grows with it."""
        megabytes = size_of(as_turn(self._timed)) >> 20 if self._timed else 0
        return min(_MAX_EXTRA_SECONDS, _SECONDS_PER_MEGABYTE * megabytes)


def _agent_of(invocation: Invocation) -> int:
    # A hash, as names can be of any length.
    return hash((invocation.service, invocation.environment, invocation.agent))


def combine(check: Check, results: Iterable[Result]) -> Result:
    """Return an aggregate check's result. Escalated results are left out, because they would bias its rate."""
    assert check.aggregate is not None
    return check.label(check.aggregate.combine(r.as_graded for r in results if r.trigger is not Trigger.ESCALATION))
