"""Grades one invocation with every evaluator that is due."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple, Self

from tracegrade.config import Config
from tracegrade.config.checks import Check, checks_of
from tracegrade.config.references import References
from tracegrade.grading.alarm import Alarm, Overdue
from tracegrade.grading.allowance import Allowance
from tracegrade.grading.faults import error_result, raised, timed_out
from tracegrade.grading.sampling import draw
from tracegrade.grading.sandbox import Sandbox
from tracegrade_evals import Aggregate, Invocation, Outcome, Reference, Result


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
    reference: Reference | None


class Grader:
    def __init__(self, config: Config, keep_alive: Callable[[], None] = lambda: None) -> None:
        checks = checks_of(config)
        self._references = References(config, checks) if config.evalsets else None
        # With evalsets, most traffic matches no case, and a skip on all of it would be noise.
        self._checks = [check for check in checks if not (config.evalsets and check.evaluator.needs_reference)]
        self._sample_rate = config.traces.sample_rate
        self._samples = self._sample_rate < 1 or any(check.entry.sample_rate < 1 for check in checks)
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
        reference, checks = (self._references and self._references.match(invocation)) or (None, self._checks)
        wanted = [check for check in checks if check.entry.where is None or check.entry.where.matches(invocation)]
        if not wanted:
            return Grades((), Unscored.NO_EVALUATOR, reference)
        drawn = draw(invocation) if self._samples else 0.0
        results: list[Result] = []
        for check in wanted:
            if drawn < self._sample_rate * check.entry.sample_rate:
                results.append(self.run(check, invocation, reference, results))
        return Grades(tuple(results), why_unscored(results), reference)

    def run(
        self, check: Check, invocation: Invocation, reference: Reference | None, earlier: Sequence[Result]
    ) -> Result:
        """Run one check, whatever the sample. `earlier` are the results that an aggregate may combine."""
        if check.name in self._allowances and self._allowances[check.name].spent:
            return error_result(check, "suspended", "it is paused for a while, having hung or crashed too often")
        if isinstance(check.evaluator, Aggregate):
            result = check.evaluator.combine(earlier)
        else:
            result, wasted = (self._run_here if check.built_in else self._sandbox.run)(check, invocation, reference)
            if wasted:
                self._allowances.setdefault(check.name, Allowance(check.entry.timeout_seconds)).waste(wasted)
                self._keep_alive()
        if result.evaluator == check.name and result.version == check.version:
            return result
        return dataclasses.replace(result, evaluator=check.name, version=check.version)

    def _run_here(self, check: Check, invocation: Invocation, reference: Reference | None) -> tuple[Result, float]:
        try:
            try:
                self._alarm.deadline = time.monotonic() + check.entry.timeout_seconds
                return check.evaluator(invocation, reference), 0.0
            finally:
                self._alarm.deadline = None
        except Overdue:
            return timed_out(check), check.entry.timeout_seconds
        except Exception as error:
            return raised(check, error), 0.0


def why_unscored(results: Sequence[Result]) -> Unscored | None:
    if not results:
        return Unscored.SAMPLED_OUT
    if any(result.score is not None for result in results):
        return None
    return Unscored.ERROR if any(result.outcome is Outcome.ERROR for result in results) else Unscored.SKIPPED
