"""Grades one invocation with every evaluator that is due."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from tracegrade.config import Config
from tracegrade.grading.checks import Check
from tracegrade.grading.executor import Executor, labelled
from tracegrade.grading.plan import Plan
from tracegrade.grading.sampling import draw
from tracegrade_evals import Analysis, Invocation, Need, Outcome, Reference, Result, Trigger


class Unscored(StrEnum):
    """Why an invocation added no score to the rates."""

    SAMPLED_OUT = "sampled_out"
    NO_EVALUATOR = "no_evaluator"
    SKIPPED = "skipped"
    ERROR = "error"
    PARTIAL = "partial"


class Deferred(NamedTuple):
    check: Check
    trigger: Trigger


class Grades(NamedTuple):
    results: tuple[Result, ...]
    unscored: Unscored | None
    reference: Reference | None
    deferred: tuple[Deferred, ...] = ()
    pending: tuple[str, ...] = ()
    """The names of the results that are yet to come, leaving out those on the whole conversation."""


class Grader(Executor):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.plan = Plan(config)
        every = self.plan.checks
        self.slow_checks = [check for check in every if check.evaluator.slow]
        self._aggregates = {check.name: check for check in reversed(every) if check.aggregate}
        self._sample_rate = config.traces.sample_rate
        self._samples = self._sample_rate < 1 or any(check.entry.sample_rate < 1 for check in every)

    def grade(self, invocation: Invocation, standing: Sequence[Result] = ()) -> Grades:
        """Run the fast checks, and name the slow ones that are due. `standing` are results on the same input."""
        reference, checks = self.plan.checks_for(invocation)
        wanted = [check for check in checks if check.entry.where is None or check.entry.where.matches(invocation)]
        if not wanted:
            return Grades((), Unscored.NO_EVALUATOR, reference)
        drawn = draw(invocation) if self._samples else 0.0
        analysis = Analysis(invocation)
        results: list[Result] = []
        deferred: list[Deferred] = []
        pending: list[str] = []
        for check in wanted:
            sampled = drawn < self._sample_rate * check.entry.sample_rate
            if check.evaluator.slow:
                if not (sampled or _escalates(check, results)):
                    continue
                trigger = Trigger.SAMPLE if sampled else Trigger.ESCALATION
                if known := _known_result(check, invocation, reference, standing):
                    results.append(dataclasses.replace(known, trigger=trigger))
                else:
                    deferred.append(Deferred(check, trigger))
                    pending += [check.name] * (check.evaluator.scope == "invocation")
            elif sampled and pending and _awaits(check, pending):
                pending.append(check.name)
            elif sampled:
                results.append(self.run(check, analysis, reference, results))
        unscored = None if deferred and not results else why_unscored(results)
        return Grades(tuple(results), None if pending else unscored, reference, tuple(deferred), tuple(pending))

    def grade_wholly(self, invocation: Invocation, standing: Sequence[Result] = ()) -> Grades:
        """Like `grade`, but wait for the slow checks here."""
        grades = self.grade(invocation, standing)
        results = list(grades.results)
        for check, trigger in grades.deferred:
            result = self.run(check, Analysis(invocation), grades.reference, ())
            results.append(dataclasses.replace(result, trigger=trigger))
        done = {check.name for check, _ in grades.deferred}
        results += self.combine_ready([name for name in grades.pending if name not in done], results)[0]
        return Grades(tuple(results), why_unscored(results), grades.reference)

    def combine_ready(self, pending: Sequence[str], results: Sequence[Result]) -> tuple[list[Result], tuple[str, ...]]:
        """Return the results of the pending aggregates that wait for nothing more, and what is still pending."""
        combined: list[Result] = []
        waiting: list[str] = []
        for name in pending:
            check = self._aggregates.get(name)
            if check and not _awaits(check, waiting):
                combined.append(self.run(check, Analysis(Invocation()), None, [*results, *combined]))
            else:
                waiting.append(name)
        return combined, tuple(waiting)


def _escalates(check: Check, results: Sequence[Result]) -> bool:
    causes = check.entry.escalate
    return bool(causes) and any(r.failed and (isinstance(causes, bool) or r.evaluator in causes) for r in results)


def _awaits(check: Check, pending: Sequence[str]) -> bool:
    return check.aggregate is not None and any(name in check.aggregate.weights for name in pending)


def _known_result(
    check: Check, invocation: Invocation, reference: Reference | None, standing: Sequence[Result]
) -> Result | None:
    """Return a slow check's result, if that can be had without running it."""
    for result in standing:
        if (result.evaluator, result.version) == (check.name, check.version) and result.score is not None:
            return result
    if invocation.partial:
        return Result(check.name, Outcome.SKIPPED, None, "some spans are missing", "partial", version=check.version)
    if any(reference is None if need is Need.REFERENCE else invocation.lacks(need) for need in check.evaluator.needs):
        return labelled(check, check.evaluator(invocation, reference))  # It skips before it would evaluate.
    return None


def why_unscored(results: Sequence[Result]) -> Unscored | None:
    if not results:
        return Unscored.SAMPLED_OUT
    if any(result.score is not None for result in results):
        return None
    return Unscored.ERROR if any(result.outcome is Outcome.ERROR for result in results) else Unscored.SKIPPED
