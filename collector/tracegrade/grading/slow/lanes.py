"""A lane runs the jobs that wait on the same thing, so that one stuck model or endpoint holds up no other."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from tracegrade.config import Config
from tracegrade.grading.checks import Check
from tracegrade.grading.faults import raised
from tracegrade.grading.sandbox import Sandbox
from tracegrade.grading.throttling import judge_patiently
from tracegrade.store.jobs import Job
from tracegrade.store.spending import Charge
from tracegrade_evals import Invocation, JudgeError, Reference, Result
from tracegrade_evals.judge import JudgeRequest, metering

_LOCKED_OUT_SECONDS = 30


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
    requests: list[JudgeRequest] = field(default_factory=list)


class Lane:
    def __init__(self, config: Config, check: Check, on_done: Callable[[Task], None], *, live: bool) -> None:
        self.judge = check.judge
        self.width = self.judge.max_concurrency if self.judge else check.entry.concurrency
        self.tasks: dict[Job, Task] = {}
        """Started, and not yet delivered."""
        self.over_budget = False
        self._config, self._on_done, self._live = config, on_done, live
        self._locked_out_until = 0.0
        self._waiting: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._threads = 0

    @property
    def paused(self) -> bool:
        return bool(self.judge and self.judge.paused_for) or time.monotonic() < self._locked_out_until

    def start(self, task: Task) -> None:
        self.tasks[task.job] = task
        self._waiting.put(task)
        if self._threads < min(self.width, len(self.tasks)):
            self._threads += 1
            # A daemon, as a stop must not wait for a request that hangs.
            threading.Thread(target=self._work, daemon=True).start()

    def close(self) -> list[Task]:
        """Return the tasks that never began."""
        untouched = []
        with suppress(queue.Empty):
            while task := self._waiting.get_nowait():
                untouched.append(task)
        for _ in range(self._threads):
            self._waiting.put(None)
        return untouched

    def _work(self) -> None:
        sandbox = Sandbox(self._config, lambda: None)
        try:
            while task := self._waiting.get():
                try:
                    self._run(task, sandbox)
                except Exception as error:
                    task.result = raised(task.check, error)
                    task.transient = isinstance(error, JudgeError) and error.transient
                    # This job's error names the cause. The rest are kept for when the key is mended.
                    if isinstance(error, JudgeError) and error.code == "unauthorized":
                        self._locked_out_until = time.monotonic() + _LOCKED_OUT_SECONDS
                self._on_done(task)
        finally:
            sandbox.close()

    def _run(self, task: Task, sandbox: Sandbox) -> None:
        if self.judge:
            with metering() as task.requests:
                ask = task.check.evaluator if self._live else partial(judge_patiently, task.check)
                task.result = ask(task.invocation, task.reference)
        else:
            task.result, _ = sandbox.run(task.check, task.invocation, task.reference)
