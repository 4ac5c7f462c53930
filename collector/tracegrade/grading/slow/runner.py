"""Takes jobs from the queue, within the budget, and hands them to their lanes."""

from __future__ import annotations

import logging
import queue
import time
from collections.abc import Callable, Iterator, Sequence

import msgspec

from tracegrade.assembly.observation import agent_key_of
from tracegrade.assembly.sessions import Sessions
from tracegrade.assembly.stored_turns import FOR_READING
from tracegrade.config import Config
from tracegrade.errors import PROGRAMMING_ERRORS, describe_error
from tracegrade.grading.counting import Committed
from tracegrade.grading.grader import Grader
from tracegrade.grading.slow.budget import Budget
from tracegrade.grading.slow.delivery import Delivery
from tracegrade.grading.slow.lanes import Lane, Task
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.invocations import Invocations
from tracegrade.store.jobs import Job, Jobs
from tracegrade.store.leases import LEASE_SECONDS
from tracegrade.store.schema import key_of
from tracegrade.store.spending import charge_at
from tracegrade_evals import JudgeError, Outcome, Result

log = logging.getLogger(__name__)

_MAX_ATTEMPTS = 3
_RETRY_SECONDS = 5
_FIRST_TOKEN_ESTIMATE = 3000
_MAX_SKIPS_PER_STEP = 100
_MIN_STARTED_AT_ONCE = 10
_CRASHED = "every attempt ended without a result"
_OVER_BUDGET = "the judge's token budget is spent for now"


class SlowRunner:
    """Works through the queue of slow jobs: claims them, runs them in lanes, and stores their results."""

    def __init__(
        self,
        database: Database,
        config: Config,
        grader: Grader,
        *,
        clock: Callable[[], float] = time.time,
        live: bool = True,
    ) -> None:
        """Unless `live`, someone is waiting: the budget is not paced, and no outage is waited out."""
        self._database, self._grader, self._clock, self._live = database, grader, clock, live
        self._jobs, self._invocations = Jobs(database), Invocations(database)
        self._sessions = Sessions(self._invocations, FOR_READING)
        self._delivery = Delivery(database, config, grader)
        self._budget = Budget(database, config.judge_budget, paced=live)
        self._finished: queue.SimpleQueue[Task] = queue.SimpleQueue()
        self._lanes = {
            check.lane: Lane(config, check, self._hold, self._finished.put, live=live) for check in grader.slow_checks
        }
        self._estimates: dict[str, float] = {}
        # Finished work stays here until it is stored, so that a failed write loses nothing that was paid for.
        self._unsettled: list[Task] = []
        self._results: dict[Job, Result | None] = {}
        self._requests: list[Task] = []
        self._renewed_at = 0.0
        self._has_adopted = False

    @property
    def busy(self) -> bool:
        return any(lane.tasks for lane in self._lanes.values())

    def step(self, timeout: float) -> Committed | None:
        """Start what can be started, wait that long for a result, and deliver. Returns None if nothing ended."""
        if not self._has_adopted:
            self._jobs.adopt({check.name: check.lane for check in self._grader.slow_checks}, list(self._lanes))
            self._has_adopted = True
        for name, lane in self._lanes.items():
            if (room := lane.concurrency - len(lane.tasks)) > 0 and not (self._live and lane.paused):
                claimed = self._jobs.claim(name, room + _MAX_SKIPS_PER_STEP * lane.over_budget, self._clock())
                # A few at a time, as each is held with its earlier turns until the budget has decided.
                size = max(room, _MIN_STARTED_AT_ONCE)
                for at in range(0, len(claimed), size):
                    self._start(lane, claimed[at : at + size])
        self._unsettled += self._collect(0 if self._results else timeout)
        self._settle()
        self._renew()
        if not (self._results or self._requests):
            return None
        committed = self._delivery.deliver(self._results, self._clock()) if self._results else Committed([])
        committed.judge_requests = [(task.check.name, each) for task in self._requests for each in task.requests]
        self._results, self._requests = {}, []
        return committed

    def close(self) -> None:
        """Leave the unfinished jobs for the next runner."""
        unfinished = [job for lane in self._lanes.values() for job in lane.tasks]
        unspent = [task.reserved for lane in self._lanes.values() for task in lane.close() if task.reserved]
        if unfinished:
            with self._database.writing() as connection:
                self._budget.charge(connection, [each._replace(tokens=-each.tokens) for each in unspent])
                self._jobs.put_back(connection, unfinished, self._clock(), tried=False)

    def _start(self, lane: Lane, claimed: Sequence[Job]) -> None:
        tasks = list(self._tasks(claimed))
        admitted = [True] * len(tasks)
        if lane.judge and tasks:
            now = self._clock()
            charges = [
                charge_at(now, _account(t), int(self._estimates.get(t.check.name, _FIRST_TOKEN_ESTIMATE)))
                for t in tasks
            ]
            admitted = self._budget.reserve(charges, now)
            for task, charge in zip(tasks, charges, strict=True):
                task.reserved = charge
            lane.over_budget = not all(admitted)
        for task, wanted in zip(tasks, admitted, strict=True):
            if wanted:
                lane.start(task)
            else:
                self._results[task.job] = task.check.skip("budget_spent", _OVER_BUDGET)

    def _hold(self, task: Task, max_cost: int) -> None:
        """Set aside the most that the task's next request can cost, or raise JudgeError. Runs on a lane's thread."""
        more = _tokens(task) + max_cost - task.held
        if task.reserved is None or more <= 0:
            return
        try:
            fits = self._budget.hold(task.reserved, more)
        except StoreUnavailableError:
            raise JudgeError(
                "unreachable", "the store that keeps the budget cannot be reached", transient=True
            ) from None
        if not fits:
            raise JudgeError("budget_spent", _OVER_BUDGET)
        task.held += more

    def _tasks(self, claimed: Sequence[Job]) -> Iterator[Task]:
        """Yield what is still worth running, and end the other jobs."""
        records = self._invocations.with_ids({job.invocation_id for job in claimed})
        for job in claimed:
            record = records.get(job.invocation_id)
            if record is None or (job.for_conversation and self._sessions.has_later_turn(record.invocation)):
                self._results[job] = None
                continue
            try:
                invocation = self._sessions.restore(record)
                reference, checks = self._grader.plan.checks_for(invocation)
            except PROGRAMMING_ERRORS as error:
                # Fail this job alone. Raising would end the process, and its other jobs, at every attempt.
                log.error(
                    "invocation %s cannot be given to %s: %s", job.invocation_id, job.evaluator, describe_error(error)
                )
                self._results[job] = Result(job.evaluator, Outcome.ERROR, None, _CRASHED, "crashed")
                continue
            check = next((each for each in checks if each.name == job.evaluator and each.evaluator.slow), None)
            if check and job.attempts < _MAX_ATTEMPTS:
                yield Task(job, check, invocation, reference)
            else:
                self._results[job] = check.error("crashed", _CRASHED) if check else None

    def _collect(self, timeout: float) -> list[Task]:
        tasks: list[Task] = []
        try:
            while True:
                tasks.append(self._finished.get(timeout=0 if tasks else timeout))
        except queue.Empty:
            return tasks

    def _settle(self) -> None:
        """Charge what was really spent, and put back the jobs that met an outage."""
        if not self._unsettled:
            return
        # A spent quota is no fault of the job, so it uses up none of its attempts.
        tried = {t.job: bool(t.requests) and not (t.check.judge and t.check.judge.quota_spent) for t in self._unsettled}
        again = {
            t.job
            for t in self._unsettled
            if self._live and t.transient and t.job.attempts + tried[t.job] < _MAX_ATTEMPTS
        }
        with self._database.writing() as connection:
            settled = (self._budget.settlement(t.reserved, t.held, _tokens(t)) for t in self._unsettled if t.reserved)
            self._budget.charge(connection, [charge for charges in settled for charge in charges])
            for job in again:
                self._jobs.put_back(connection, [job], self._clock() + _RETRY_SECONDS, tried=tried[job])
        for task in self._unsettled:
            for lane in self._lanes.values():
                lane.tasks.pop(task.job, None)
            if task.result and task.result.code == "budget_spent":
                self._results[task.job] = task.check.skip("budget_spent", _OVER_BUDGET)
            elif task.job not in again:
                self._results[task.job] = task.result
            if tokens := _tokens(task):
                self._estimates[task.check.name] = 0.8 * self._estimates.get(task.check.name, tokens) + 0.2 * tokens
        self._requests += [task for task in self._unsettled if task.requests]
        self._unsettled = []

    def _renew(self) -> None:
        if self.busy and time.monotonic() - self._renewed_at > LEASE_SECONDS / 4:
            self._jobs.renew([job for lane in self._lanes.values() for job in lane.tasks], self._clock())
            self._renewed_at = time.monotonic()


def _account(task: Task) -> int:
    """Return the key of the budget account for the task's agent, evaluator and trigger."""
    return key_of(msgspec.json.encode([agent_key_of(task.invocation), task.job.evaluator, task.job.trigger]))


def _tokens(task: Task) -> int:
    return sum(request.input_tokens + request.output_tokens for request in task.requests)
