"""The main loop of a worker process."""

from __future__ import annotations

import contextlib
import gc
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import TypeVar

from tracegrade.config import Config
from tracegrade.grading.grader import Grader
from tracegrade.logs import configure_logging
from tracegrade.metrics.tally import Tally
from tracegrade.pipeline.announcing import Announce, announcing
from tracegrade.pipeline.processor import Processor
from tracegrade.regression.reader import FeedReader
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.leases import LEASE_SECONDS, Claim, Leases

log = logging.getLogger(__name__)

T = TypeVar("T")
_POLL_SECONDS = 0.25
_REPORT_SECONDS = 5
_READ_SECONDS = 0.5


@dataclass(frozen=True)
class Report:
    """A sign of life, sent to the parent."""

    lease: int | None = None
    tally: Tally | None = None


def work(pipe: Connection, store_url: str, config: Config) -> None:
    """Process batches until the parent sends anything."""
    configure_logging()
    with announcing(config) as announce:
        _Worker(pipe, Database(store_url, durable=False), config, announce).run()


class _Worker:
    def __init__(self, pipe: Connection, database: Database, config: Config, announce: Announce | None) -> None:
        self._pipe = pipe
        self._leases = Leases(database)
        self._grader = Grader(config, self._keep_alive)
        self._processor = Processor(database, config, self._grader, keep_alive=self._keep_alive, announce=announce)
        self._reader = FeedReader(database, config, keep_alive=self._keep_alive)
        self._claim: Claim | None = None
        self._reported_at = self._renewed_at = self._read_at = 0.0

    def run(self) -> None:
        # A batch makes many short-lived objects and few cycles, so frequent collections only cost time.
        gc.freeze()
        gc.set_threshold(100_000, 20, 100)
        with self._grader.running():
            self._report()
            pause = 0.0
            while not self._pipe.poll(pause):
                self._keep_alive()
                pause = 0 if self._do_batch() else _POLL_SECONDS
                if time.monotonic() - self._read_at >= _READ_SECONDS:
                    self._patiently(self._reader.step)
                    self._read_at = time.monotonic()
        with contextlib.suppress(StoreUnavailableError):  # The duty then lapses by itself.
            self._reader.resign()

    def _do_batch(self) -> bool:
        claim = self._claim = self._patiently(lambda: self._leases.claim(time.time()))
        if claim is None:
            return False
        self._renewed_at = time.monotonic()
        self._report()
        batch = self._patiently(lambda: self._processor.prepare(claim))
        tally = self._patiently(lambda: self._processor.commit(claim, batch))
        self._claim = None
        self._report(tally)
        return True

    def _patiently(self, action: Callable[[], T]) -> T:
        """Outlast an outage. Giving up would count an attempt against parts that did nothing wrong."""
        warned = False
        while True:
            try:
                return action()
            except StoreUnavailableError as error:
                if not warned:
                    log.warning("a worker is waiting for the store: %s", error)
                    warned = True
                self._report()
                if self._pipe.poll(1):
                    raise SystemExit from None

    def _keep_alive(self) -> None:
        now = time.monotonic()
        if now - self._reported_at > _REPORT_SECONDS:
            self._report()
        if self._claim and now - self._renewed_at > LEASE_SECONDS / 4:
            self._leases.renew(self._claim, time.time())
            self._renewed_at = now

    def _report(self, tally: Tally | None = None) -> None:
        self._pipe.send(Report(self._claim.lease if self._claim else None, tally))
        self._reported_at = time.monotonic()
