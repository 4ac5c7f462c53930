"""Runs one evaluator, and the parts that it combines, over examples."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from tracegrade.config import Config
from tracegrade.config.model import EvaluatorEntry
from tracegrade.grading.checks import Check, checks_of, make_check
from tracegrade.grading.grader import Grader
from tracegrade.grading.plan import Plan
from tracegrade.workflows.calibrate.examples import Example
from tracegrade_evals import Analysis, Invocation, Outcome, Reference, Result


class _Job(NamedTuple):
    checks: Sequence[Check]
    invocation: Invocation
    reference: Reference | None


def checks_for(config: Config, name: str) -> list[Check]:
    """Return the named check, after those that it combines. One that is switched off can be tried too."""
    checks = checks_of(config)
    if all(check.name != name for check in checks):
        entry = config.evaluators.get(name, EvaluatorEntry())
        checks.append(make_check(config, name, entry.type or name, entry.model_extra or {}, entry, name))
    wanted, chosen = {name}, list[Check]()
    for check in reversed(checks):
        if check.name in wanted:
            chosen.insert(0, check)
            if check.aggregate:
                wanted.update(check.aggregate.weights)
    return chosen


def run(
    config: Config, checks: Sequence[Check], examples: Sequence[Example], *, repeats: int = 1, concurrency: int = 1
) -> Generator[Result, None, None]:
    """Yield the last check's result on each example in order, and then again for each repeat.

    Slow built-in evaluators run `concurrency` at a time. All others stay on this thread, with the alarm and sandbox.
    """
    plan = Plan(config)
    jobs = [_job(checks, example, plan) for example in examples] * repeats
    pool = ThreadPoolExecutor(concurrency)
    try:
        with Grader(config).running() as grader:
            started = [_start(job, pool) if concurrency > 1 else {} for job in jobs]
            for job, futures in zip(jobs, started, strict=True):
                results: list[Result] = []
                for check in job.checks:
                    future = futures.get(check.name)
                    results.append(
                        future.result()
                        if future
                        else grader.run(check, Analysis(job.invocation), job.reference, results)
                    )
                yield results[-1] if results else _passed_over(checks[-1], job.invocation)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _job(checks: Sequence[Check], example: Example, plan: Plan) -> _Job:
    invocation = example.invocation
    matched, planned = plan.checks_for(invocation)
    reference, by_name = example.reference or matched, {check.name: check for check in planned}
    checks = [by_name.get(check.name, check) for check in checks]
    due = [check for check in checks if check.entry.where is None or check.entry.where.matches(invocation)]
    applies = due and due[-1] is checks[-1] and not invocation.partial
    return _Job(due if applies else (), invocation, reference)


def _start(job: _Job, pool: ThreadPoolExecutor) -> dict[str, Future[Result]]:
    slow = (check for check in job.checks if check.built_in and check.evaluator.slow)
    return {check.name: pool.submit(_run_apart, check, job) for check in slow}


def _run_apart(check: Check, job: _Job) -> Result:
    # A grader is not thread-safe, and needs nothing from the config to run a built-in evaluator.
    return Grader(Config(default_evaluators=False)).run(check, Analysis(job.invocation), job.reference, ())


def _passed_over(check: Check, invocation: Invocation) -> Result:
    if invocation.partial:
        return Result(check.name, Outcome.SKIPPED, None, "some of the invocation's spans are missing", "partial")
    return Result(check.name, Outcome.SKIPPED, None, "the evaluator's `where` does not match", "outside_where")
