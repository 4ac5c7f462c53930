"""A worker's line to the process that supervises it."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import TypeVar

from tracegrade.grading.counting import Committed
from tracegrade.metrics.events import Announce
from tracegrade.metrics.tally import Tally
from tracegrade.store.database import StoreUnavailableError

log = logging.getLogger(__name__)

T = TypeVar("T")
_REPORT_SECONDS = 5


@dataclass(frozen=True)
class Report:
    """A sign of life."""

    lease: int | None = None
    tally: Tally | None = None


class Parent:
    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._reported_at = 0.0
        self.lease: int | None = None
        """What the parent is to free if this process dies."""

    def publish(self, committed: Committed, announce: Announce | None) -> None:
        """Emit a commit's results as events, and report what it adds to the metrics."""
        if announce:
            for each in committed.counted:
                announce(each.invocation, each.results)
            for invocation, results in committed.escalated:
                announce(invocation, results)
        self.report(Tally.of(committed))

    def report(self, tally: Tally | None = None) -> None:
        self._pipe.send(Report(self.lease, tally))
        self._reported_at = time.monotonic()

    def keep_alive(self) -> None:
        if time.monotonic() - self._reported_at > _REPORT_SECONDS:
            self.report()

    def patiently(self, action: Callable[[], T]) -> T:
        """Outlast an outage. Giving up would count an attempt against work that did nothing wrong."""
        warned = False
        while True:
            try:
                return action()
            except StoreUnavailableError as error:
                if not warned:
                    log.warning("a worker is waiting for the store: %s", error)
                    warned = True
                self.report()
                if self._pipe.poll(1):
                    raise SystemExit from None
