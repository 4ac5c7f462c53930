"""Grades one invocation with every evaluator that is due."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple, Self

from tracegrade.config import Config
from tracegrade.config.checks import Check, checks_of
from tracegrade.grading.alarm import Alarm, Overdue
from tracegrade.grading.allowance import Allowance
from tracegrade.grading.faults import error_result, raised, timed_out
from tracegrade.grading.sampling import draw
from tracegrade.grading.sandbox import Sandbox
from tracegrade_evals import Invocation, Outcome, Result


class Unscored(StrEnum):
    """Why an invocation added no score to the rates."""

    SAMPLED_OUT = "sampled_out"
    NO_EVALUATOR = "no_evaluator"
    SKIPPED = "skipped"
    ERROR = "error"
    PARTIAL = "partial"


class Grades(NamedTuple):
    results: tuple[Result, ...]
    unscored: Unscored | None


class Grader:
    def __init__(self, config: Config, keep_alive: Callable[[], None] = lambda: None) -> None:
        self._checks = checks_of(config)
        self._sample_rate = config.traces.sample_rate
        self._samples = self._sample_rate < 1 or any(check.sample_rate < 1 for check in self._checks)
        self._keep_alive = keep_alive
        self._sandbox = Sandbox(config, keep_alive)
        self._alarm = Alarm()
        self._allowances: dict[str, Allowance] = {}

    @contextmanager
    def running(self) -> Iterator[Self]:
        """Enforce time limits inside the block, and end the sandbox after it."""
        try:
            with self._alarm.ticking():
                yield self
        finally:
            self._sandbox.close()

    def grade(self, invocation: Invocation) -> Grades:
        drawn = draw(invocation) if self._samples else 0.0
        wanted = [check for check in self._checks if check.where is None or check.where.matches(invocation)]
        if not wanted:
            return Grades((), Unscored.NO_EVALUATOR)
        due = [check for check in wanted if drawn < self._sample_rate * check.sample_rate]
        if not due:
            return Grades((), Unscored.SAMPLED_OUT)
        results = tuple([self._run(check, invocation) for check in due])
        if any(result.score is not None for result in results):
            return Grades(results, None)
        errors = any(result.outcome is Outcome.ERROR for result in results)
        return Grades(results, Unscored.ERROR if errors else Unscored.SKIPPED)

    def _run(self, check: Check, invocation: Invocation) -> Result:
        if check.name in self._allowances and self._allowances[check.name].spent:
            return error_result(check, "suspended", "it is paused for a while, having hung or crashed too often")
        result, wasted = (
            self._run_here(check, invocation) if check.built_in else self._sandbox.run(check, invocation, None)
        )
        if wasted:
            self._allowances.setdefault(check.name, Allowance(check.timeout_seconds)).waste(wasted)
            self._keep_alive()
        return result if result.evaluator == check.name else dataclasses.replace(result, evaluator=check.name)

    def _run_here(self, check: Check, invocation: Invocation) -> tuple[Result, float]:
        try:
            try:
                self._alarm.deadline = time.monotonic() + check.timeout_seconds
                return check.evaluator(invocation), 0.0
            finally:
                self._alarm.deadline = None
        except Overdue:
            return timed_out(check), check.timeout_seconds
        except Exception as error:
            return raised(check, error), 0.0
