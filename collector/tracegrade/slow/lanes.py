"""A lane runs the jobs that wait on the same thing, so that one stuck model or endpoint holds up no other."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from tracegrade.config import Config
from tracegrade.config.checks import Check
from tracegrade.grading.faults import raised
from tracegrade.grading.sandbox import Sandbox
from tracegrade.slow.budget import Charge
from tracegrade.slow.jobs import Job
from tracegrade_evals import Invocation, JudgeError, Reference, Result
from tracegrade_evals.judge.metering import Request, metering


@dataclass(slots=True)
class Task:
    job: Job
    check: Check
    invocation: Invocation
    reference: Reference | None
    reserved: Charge | None = None
    result: Result | None = None
    transient: bool = False
    """It failed in a way that waiting may mend."""
    requests: list[Request] = field(default_factory=list)


class Lane:
    def __init__(self, config: Config, check: Check, on_done: Callable[[Task], None]) -> None:
        self.judge = check.judge
        self.width = self.judge.max_concurrency if self.judge else check.entry.concurrency
        self.tasks: dict[Job, Task] = {}
        """Started, and not yet delivered."""
        self.over_budget = False
        self._config, self._on_done = config, on_done
        self._waiting: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._threads = 0

    @property
    def paused(self) -> bool:
        return bool(self.judge and self.judge.paused_for)

    def start(self, task: Task) -> None:
        self.tasks[task.job] = task
        self._waiting.put(task)
        if self._threads < min(self.width, len(self.tasks)):
            self._threads += 1
            # A daemon, as a stop must not wait for a request that hangs.
            threading.Thread(target=self._work, daemon=True).start()

    def close(self) -> None:
        while not self._waiting.empty():
            self._waiting.get()
        for _ in range(self._threads):
            self._waiting.put(None)

    def _work(self) -> None:
        sandbox = Sandbox(self._config, lambda: None)
        try:
            while task := self._waiting.get():
                try:
                    self._run(task, sandbox)
                except Exception as error:
                    task.result = raised(task.check, error)
                    task.transient = isinstance(error, JudgeError) and error.transient
                self._on_done(task)
        finally:
            sandbox.close()

    def _run(self, task: Task, sandbox: Sandbox) -> None:
        if self.judge:
            with metering() as task.requests:
                task.result = task.check.evaluator(task.invocation, task.reference)
        else:
            task.result, _ = sandbox.run(task.check, task.invocation, task.reference)
