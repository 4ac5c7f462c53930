"""Grades invocations with every evaluator that is due."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Container, Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from tracegrade.config import Config
from tracegrade.grading.checks import Check
from tracegrade.grading.plan import Plan
from tracegrade.grading.runner import Runner, combine
from tracegrade_evals import Invocation, Need, Outcome, Reference, Result, Trigger


class Unscored(StrEnum):
    """Why an invocation added no score to the rates."""

    SAMPLED_OUT = "sampled_out"
    NO_EVALUATOR = "no_evaluator"
    SKIPPED = "skipped"
    ERROR = "error"
    PARTIAL = "partial"


class Deferred(NamedTuple):
    """A slow check that is due, and is left to the job queue."""

    check: Check
    trigger: Trigger


class Grades(Struct, frozen=True):
    """The results on one invocation, and the checks that are still to run."""

    results: tuple[Result, ...]
    unscored: Unscored | None
    reference: Reference | None
    deferred: tuple[Deferred, ...] = ()
    pending: tuple[str, ...] = ()
    """The names of the results that are yet to come, leaving out those on the whole conversation."""


class _Choice(Struct):
    """The checks that apply to an invocation, those of them that run at once, and the names of those sampled."""

    invocation: Invocation
    reference: Reference | None
    wanted: Sequence[Check]
    fast: Sequence[Check]
    sampled: Container[str]


class Grader(Runner):
    """A runner that chooses the checks itself, by the config's plan, sample rates and escalations."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.plan = Plan(config)
        every = self.plan.checks
        self.slow_checks = [check for check in every if check.evaluator.slow]
        self.runs_users_code = any(check.immediate and not check.built_in for check in every)
        self._aggregates = {check.name: check for check in reversed(every) if check.aggregate}
        self._filters = any(check.entry.where is not None for check in every)
        self._all_immediate = all(check.immediate for check in every)
        self._sample_rate = config.traces.sample_rate
        self._samples = self._sample_rate < 1 or any(check.entry.sample_rate < 1 for check in every)

    def grade(self, invocation: Invocation, previous: Sequence[Result] = ()) -> Grades:
        """Run the fast checks, and defer the slow ones that are due. Reuses `previous` results on this input."""
        return self.grade_all([(invocation, previous)])[0]

    def grade_all(self, turns: Sequence[tuple[Invocation, Sequence[Result]]]) -> list[Grades]:
        """Like `grade` on each invocation with its previous results, and quicker."""
        chosen = [self._choose(invocation) for invocation, _ in turns]
        results = self.run_all([(each.fast, each.invocation, each.reference) for each in chosen])
        return list(map(self._grades, chosen, results, [previous for _, previous in turns]))

    def _choose(self, invocation: Invocation) -> _Choice:
        reference, checks = self.plan.checks_for(invocation)
        wanted = [check for check in checks if check.applies_to(invocation)] if self._filters else checks
        if self._all_immediate and not self._samples:
            return _Choice(invocation, reference, wanted, wanted, ())
        point = _sample_point(invocation) if self._samples else 0.0
        sampled = {check.name for check in wanted if point < self._sample_rate * check.entry.sample_rate}
        fast = [check for check in wanted if check.name in sampled and check.immediate]
        return _Choice(invocation, reference, wanted, fast, sampled)

    def _grades(self, choice: _Choice, results: list[Result], previous: Sequence[Result]) -> Grades:
        """Add the aggregates and the slow checks to the results of the fast ones."""
        invocation, reference, wanted, sampled = choice.invocation, choice.reference, choice.wanted, choice.sampled
        if not wanted:
            return Grades((), Unscored.NO_EVALUATOR, reference)
        if self._all_immediate:
            return Grades(tuple(results), why_unscored(results), reference)
        deferred: list[Deferred] = []
        pending: list[str] = []
        for check in wanted:
            if check.evaluator.slow:
                if not (check.name in sampled or _escalates(check, results)):
                    continue
                trigger = Trigger.SAMPLE if check.name in sampled else Trigger.ESCALATION
                if known := _known_result(check, invocation, reference, previous):
                    results.append(dataclasses.replace(known, trigger=trigger))
                else:
                    deferred.append(Deferred(check, trigger))
                    pending += [check.name] * (check.evaluator.scope == "invocation")
            elif check.aggregate and check.name in sampled:
                if _awaits(check, pending):
                    pending.append(check.name)
                else:
                    results.append(combine(check, results))
        unscored = None if deferred and not results else why_unscored(results)
        return Grades(tuple(results), None if pending else unscored, reference, tuple(deferred), tuple(pending))

    def grade_with_slow(self, invocation: Invocation, previous: Sequence[Result] = ()) -> Grades:
        """Like `grade`, but wait for the slow checks here."""
        grades = self.grade(invocation, previous)
        slow = self.run([each.check for each in grades.deferred], invocation, grades.reference)
        results = list(grades.results)
        results += [dataclasses.replace(r, trigger=each.trigger) for r, each in zip(slow, grades.deferred, strict=True)]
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
                combined.append(combine(check, [*results, *combined]))
            else:
                waiting.append(name)
        return combined, tuple(waiting)


def _sample_point(invocation: Invocation) -> float:
    """Hash the session or trace id to a number in [0, 1). The invocation is in every sample whose rate is above it.

    Replicas and replays therefore agree, small samples nest in large ones, and conversations stay whole.
    """
    unit = invocation.session_id or invocation.trace_id or ""
    return int.from_bytes(hashlib.blake2b(unit.encode(errors="replace"), digest_size=6).digest()) / 2**48


def _escalates(check: Check, results: Sequence[Result]) -> bool:
    causes = check.entry.escalate
    return bool(causes) and any(r.failed and (isinstance(causes, bool) or r.evaluator in causes) for r in results)


def _awaits(check: Check, pending: Sequence[str]) -> bool:
    return check.aggregate is not None and any(name in check.aggregate.weights for name in pending)


def _known_result(
    check: Check, invocation: Invocation, reference: Reference | None, previous: Sequence[Result]
) -> Result | None:
    """Return a slow check's result, if that can be had without running it."""
    for result in previous:
        if (result.evaluator, result.version) == (check.name, check.version) and result.score is not None:
            return result.as_graded
    if invocation.partial:
        return check.skip("partial", "some spans are missing")
    if any(reference is None if need is Need.REFERENCE else invocation.lacks(need) for need in check.evaluator.needs):
        return check.label(check.evaluator(invocation, reference))  # This returns the skip without evaluating.
    return None


def why_unscored(results: Sequence[Result]) -> Unscored | None:
    """Return why the results hold no score. None if they hold one, or if no check applies to the turn."""
    if not results:
        return Unscored.SAMPLED_OUT
    if any(result.score is not None for result in results) or all(result.not_applicable for result in results):
        return None
    return Unscored.ERROR if any(result.outcome is Outcome.ERROR for result in results) else Unscored.SKIPPED
