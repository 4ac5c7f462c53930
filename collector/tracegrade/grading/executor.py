"""Runs one check within its limits, and makes a result of whatever goes wrong."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from tracegrade.config import Config
from tracegrade.grading.alarm import Alarm, Overdue
from tracegrade.grading.allowance import Allowance
from tracegrade.grading.checks import Check
from tracegrade.grading.faults import error_result, raised, timed_out
from tracegrade.grading.sandbox import Sandbox
from tracegrade.grading.throttling import judge_patiently
from tracegrade.heartbeat import heartbeat
from tracegrade_evals import Analysis, Reference, Result, Trigger

_FIRST_RUN_SECONDS = 10


class Executor:
    def __init__(self, config: Config) -> None:
        self._sandbox = Sandbox(config)
        self._alarm = Alarm()
        self._have_run: set[str] = set()
        self._allowances: dict[str, Allowance] = {}

    @contextmanager
    def running(self) -> Iterator[Self]:
        """Enforce time limits inside the block, and end the sandbox after it."""
        try:
            with self._alarm.ticking():
                yield self
        finally:
            self._sandbox.close()

    def run(self, check: Check, analysis: Analysis, reference: Reference | None, earlier: Sequence[Result]) -> Result:
        """Run one check, whatever the sample. `earlier` are the results that an aggregate may combine."""
        if check.name in self._allowances and self._allowances[check.name].spent:
            return error_result(check, "suspended", "it is paused for a while, having hung or crashed too often")
        if check.aggregate:
            # An escalated part would bias the aggregate's rate, as it would its own.
            return labelled(check, check.aggregate.combine(r for r in earlier if r.trigger is not Trigger.ESCALATION))
        if check.built_in:
            result, wasted = self._run_here(check, analysis, reference)
        else:
            result, wasted = self._sandbox.run(check, analysis.invocation, reference)
        if wasted:
            self._allowances.setdefault(check.name, Allowance(check.entry.timeout_seconds)).waste(wasted)
            heartbeat()
        return labelled(check, result)

    def _run_here(self, check: Check, analysis: Analysis, reference: Reference | None) -> tuple[Result, float]:
        # A first run may import a library or load a model, and must not be cut off halfway through that.
        seconds = check.entry.timeout_seconds + _FIRST_RUN_SECONDS * (check.name not in self._have_run)
        self._have_run.add(check.name)
        try:
            if check.judge:
                return judge_patiently(check, analysis.invocation, reference), 0.0
            try:
                self._alarm.deadline = time.monotonic() + seconds
                return check.evaluator.call_with(analysis, reference), 0.0
            finally:
                self._alarm.deadline = None
        except Overdue:
            return timed_out(check), check.entry.timeout_seconds
        except Exception as error:
            return raised(check, error), 0.0


def labelled(check: Check, result: Result) -> Result:
    if result.evaluator == check.name and result.version == check.version:
        return result
    return dataclasses.replace(result, evaluator=check.name, version=check.version)
