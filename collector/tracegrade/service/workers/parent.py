"""A worker's end of the pipe to its supervisor."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import TypeVar

import tenacity

from tracegrade.grading.counting import Committed
from tracegrade.metrics.events import EmitEvents
from tracegrade.metrics.tally import Tally
from tracegrade.store.database import StoreUnavailableError

log = logging.getLogger(__name__)

T = TypeVar("T")
_REPORT_SECONDS = 5
_RETRY_SECONDS = 1


@dataclass(frozen=True)
class WorkerReport:
    """A worker's message to its supervisor: a heartbeat, the lease it holds, and what to add to the metrics."""

    lease: int | None = None
    tally: Tally | None = None


class Parent:
    """The supervising process, as a worker sees it. Any message from it means stop."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._reported_at = 0.0
        self.lease: int | None = None
        """The lease that the parent revokes if this process dies."""

    def publish(self, committed: Committed, emit_events: EmitEvents | None) -> None:
        """Emit a commit's results as events, and report what it adds to the metrics."""
        if emit_events:
            for each in committed.counted:
                emit_events(each.invocation, each.results)
            for invocation, results in committed.escalated:
                emit_events(invocation, results)
        self.report(Tally.of(committed))

    def report(self, tally: Tally | None = None) -> None:
        self._pipe.send(WorkerReport(self.lease, tally))
        self._reported_at = time.monotonic()

    def report_if_due(self) -> None:
        """Send a heartbeat, unless a report was sent in the last few seconds."""
        if time.monotonic() - self._reported_at > _REPORT_SECONDS:
            self.report()

    def with_retry(self, action: Callable[[], T]) -> T:
        """Retry while the database is down, so that the batch keeps its remaining attempts."""
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(StoreUnavailableError),
            wait=tenacity.wait_fixed(_RETRY_SECONDS),
            before_sleep=_log_first_failure,
            sleep=self._sleep_or_exit,
        )(action)

    def _sleep_or_exit(self, seconds: float) -> None:
        self.report()
        if self._pipe.poll(seconds):  # The supervisor asks this worker to stop.
            raise SystemExit


def _log_first_failure(state: tenacity.RetryCallState) -> None:
    if state.attempt_number == 1 and state.outcome:
        log.warning("a worker is waiting for the store: %s", state.outcome.exception())
