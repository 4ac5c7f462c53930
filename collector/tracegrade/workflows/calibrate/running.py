"""Runs one evaluator, and the parts that it combines, over examples."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from tracegrade.config import Config
from tracegrade.config.model import EvaluatorEntry
from tracegrade.grading.checks import Check, checks_of, make_check
from tracegrade.grading.plan import Plan
from tracegrade.grading.runner import Runner
from tracegrade.workflows.calibrate.examples import Example
from tracegrade_evals import Invocation, Outcome, Reference, Result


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

    Slow built-in evaluators run `concurrency` at a time. All others stay on this thread, which has the time limits.
    """
    plan = Plan(config)
    jobs = [_job(checks, example, plan) for example in examples] * repeats
    pool = ThreadPoolExecutor(concurrency)
    try:
        with Runner(config).running() as runner:
            started = [_start_slow(config, job, pool) if concurrency > 1 else {} for job in jobs]
            for job, futures in zip(jobs, started, strict=True):
                slow = {name: future.result()[0] for name, future in futures.items()}
                results = runner.run(job.checks, job.invocation, job.reference, known=slow)
                yield results[-1] if results else _skipped(checks[-1], job.invocation)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _job(checks: Sequence[Check], example: Example, plan: Plan) -> _Job:
    invocation = example.invocation
    matched, planned = plan.checks_for(invocation)
    reference, by_name = example.reference or matched, {check.name: check for check in planned}
    checks = [by_name.get(check.name, check) for check in checks]
    due = [check for check in checks if check.applies_to(invocation)]
    applies = due and due[-1] is checks[-1] and not invocation.partial
    return _Job(due if applies else (), invocation, reference)


def _start_slow(config: Config, job: _Job, pool: ThreadPoolExecutor) -> dict[str, Future[list[Result]]]:
    """Start the job's slow built-in checks, each with a runner of its own, as runners are not thread-safe."""
    slow = (check for check in job.checks if check.built_in and check.evaluator.slow)
    return {check.name: pool.submit(Runner(config).run, [check], job.invocation, job.reference) for check in slow}


def _skipped(check: Check, invocation: Invocation) -> Result:
    if invocation.partial:
        return Result(check.name, Outcome.SKIPPED, None, "some of the invocation's spans are missing", "partial")
    return Result(check.name, Outcome.SKIPPED, None, "the evaluator's `where` does not match", "outside_where")
