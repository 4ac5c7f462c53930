"""Keeps `doctor`'s findings for the overview, and renews them in a thread, as they are slow to work out."""

from __future__ import annotations

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime

from prometheus_client import CollectorRegistry

from tracegrade.regression.report import utc_datetime
from tracegrade.store.database import Database
from tracegrade.store.survey import holds_more_than
from tracegrade.workflows.doctor.examination import examine, receiver_findings
from tracegrade.workflows.overview.report import ServiceFinding

_log = logging.getLogger(__name__)
_FRESH_SECONDS = 30
_QUICK_INVOCATIONS = 1000
# The reader's reply is built first, as both threads need the interpreter.
_HEAD_START_SECONDS = 0.5


class RecentFindings:
    """The latest findings. A reader waits for new ones only if the store is small enough to examine at once."""

    def __init__(self, database: Database, registry: CollectorRegistry) -> None:
        self._database, self._registry = database, registry
        self._thread = ThreadPoolExecutor(1, "findings")
        self._lock = threading.Lock()
        self._renewal: Future[None] | None = None
        self._latest: tuple[list[ServiceFinding], datetime | None] = [], None
        self._fresh_until = 0.0

    def read(self) -> tuple[list[ServiceFinding], datetime | None]:
        """Return the findings, problems first, and when they were made."""
        if time.monotonic() < self._fresh_until:
            return self._latest
        quick = not holds_more_than(self._database, _QUICK_INVOCATIONS)
        with self._lock:
            ended = self._renewal if self._renewal and self._renewal.done() else None
            if ended or not self._renewal:
                self._renewal = self._thread.submit(self._renew, 0 if quick else _HEAD_START_SECONDS)
            renewal = self._renewal
        if quick:
            renewal.result()
        elif ended and (error := ended.exception()):
            _log.warning("doctor's findings could not be renewed: %s", type(error).__name__)
        return self._latest

    def close(self) -> None:
        """Wait for a renewal under way, which would otherwise open the store again after it is closed."""
        self._thread.shutdown()

    def _renew(self, delay: float) -> None:
        time.sleep(delay)
        report = examine(self._database)
        by_service = [(None, [*report.findings, *receiver_findings(self._registry)])]
        found = [
            ServiceFinding(service=service, **vars(finding))
            for service, findings in [*by_service, *((each.service, each.findings) for each in report.services)]
            for finding in findings
        ]
        self._latest = sorted(found, key=lambda finding: finding.severity != "problem"), utc_datetime(time.time())
        # Someone who is connecting a first agent must see each change at once.
        if any(each.invocations for each in report.services):
            self._fresh_until = time.monotonic() + _FRESH_SECONDS
