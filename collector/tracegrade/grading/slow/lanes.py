"""A lane runs the jobs that wait on the same thing, so that one stuck model or endpoint holds up no other."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from tracegrade.config import Config
from tracegrade.grading.checks import Check
from tracegrade.grading.runner import Runner
from tracegrade.store.jobs import Job
from tracegrade.store.spending import Charge
from tracegrade_evals import Invocation, Reference, Result
from tracegrade_evals.judge import JudgeRequest, metering, reserving


@dataclass(slots=True)
class Task:
    """A claimed job with its input and, once it has run, its result and judge requests."""

    job: Job
    check: Check
    invocation: Invocation
    reference: Reference | None
    reserved: Charge | None = None
    held: int = 0
    """The tokens set aside for its requests."""
    result: Result | None = None
    transient: bool = False
    """Whether it ended in an error that a later attempt may not meet."""
    requests: list[JudgeRequest] = field(default_factory=list)


class Lane:
    """A pool of threads for the jobs of one judge's endpoint or one slow evaluator."""

    def __init__(
        self,
        config: Config,
        check: Check,
        reserve: Callable[[Task, int], None],
        on_done: Callable[[Task], None],
        *,
        live: bool,
    ) -> None:
        self.judge = check.judge
        self.concurrency = self.judge.max_concurrency if self.judge else check.entry.concurrency
        self.tasks: dict[Job, Task] = {}
        """Started, and not yet delivered."""
        self.over_budget = False
        self._config, self._reserve, self._on_done, self._live = config, reserve, on_done, live
        self._waiting: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._threads = 0

    @property
    def paused(self) -> bool:
        """Whether the judge's circuit breaker holds back new jobs."""
        return self.judge is not None and not self.judge.available

    def start(self, task: Task) -> None:
        self.tasks[task.job] = task
        self._waiting.put(task)
        if self._threads < min(self.concurrency, len(self.tasks)):
            self._threads += 1
            # A daemon, as a stop must not wait for a request that hangs.
            threading.Thread(target=self._work, daemon=True).start()

    def close(self) -> list[Task]:
        """Stop the threads, and return the tasks that never began."""
        unstarted = []
        with suppress(queue.Empty):
            while task := self._waiting.get_nowait():
                unstarted.append(task)
        for _ in range(self._threads):
            self._waiting.put(None)
        return unstarted

    def _work(self) -> None:
        with Runner(self._config).running() as runner:
            while task := self._waiting.get():
                with metering() as task.requests, reserving(partial(self._reserve, task)):
                    task.result, task.transient = runner.run_slow(
                        task.check, task.invocation, task.reference, wait=not self._live
                    )
                self._on_done(task)
