"""The main loop of a worker process."""

from __future__ import annotations

import contextlib
import gc
import math
import time
from multiprocessing.connection import Connection

from tracegrade.config import Config
from tracegrade.grading.grader import Grader
from tracegrade.grading.processor import Processor
from tracegrade.grading.slow.delivery import Delivery
from tracegrade.heartbeat import on_heartbeat
from tracegrade.metrics.events import Announce, announcing
from tracegrade.regression.reader import ScoreQueueReader
from tracegrade.service.workers.parent import Parent
from tracegrade.store import score_queue
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.leases import LEASE_SECONDS
from tracegrade.store.part_queue import Claim, PartQueue

# A batch has a fixed cost of several traces, so traffic that trickles in is left to gather for this long.
_GATHER_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 1.0
_CHORE_SECONDS = 1.0
_EXPIRY_SECONDS = 5.0
_CATCH_UP_SECONDS = 0.25
_FEW_OBSERVATIONS = 100


def work(pipe: Connection, store_url: str, config: Config) -> None:
    """Process batches until the parent sends anything."""
    with announcing(config) as announce:
        _Worker(pipe, Database(store_url, durable=False), config, announce).run()


class _Worker:
    def __init__(self, pipe: Connection, database: Database, config: Config, announce: Announce | None) -> None:
        self._pipe, self._parent = pipe, Parent(pipe)
        self._database, self._parts = database, PartQueue(database)
        self._grader, self._announce = Grader(config), announce
        self._processor = Processor(database, config, self._grader)
        self._reader = ScoreQueueReader(database, config)
        self._delivery = Delivery(database, config, self._grader)
        self._claim: Claim | None = None
        self._renewed_at = self._chores_at = self._expired_at = -math.inf
        # What arrives during a pause is not ready before its grace period is over.
        self._longest_pause = min(max(config.traces.grace_seconds, _GATHER_SECONDS), _LONGEST_PAUSE_SECONDS)
        self._expiry_seconds = min(config.limits.slow_wait_seconds, _EXPIRY_SECONDS)

    def run(self) -> None:
        # A batch makes many short-lived objects and few cycles, so frequent collections only cost time.
        gc.freeze()
        gc.set_threshold(100_000, 20, 100)
        on_heartbeat(self._keep_alive)
        with self._grader.running():
            self._parent.report()
            pause = 0.0
            while not self._pipe.poll(pause):
                self._keep_alive()
                resume_at = time.monotonic() + self._work_if_due()
                if time.monotonic() - self._chores_at >= _CHORE_SECONDS:
                    self._do_chores()
                pause = max(0.0, resume_at - time.monotonic())
        with contextlib.suppress(StoreUnavailableError):  # The duty then lapses by itself.
            self._reader.resign()

    def _work_if_due(self) -> float:
        """Do a batch, if one is ready. Returns how long after its start the next may begin."""
        if (wait := self._parent.patiently(self._parts.next_due) - time.time()) > 0:
            return min(max(wait, _GATHER_SECONDS), self._longest_pause)
        claim = self._claim = self._parent.patiently(self._processor.claim)
        if claim is None:
            return _GATHER_SECONDS
        self._renewed_at, self._parent.lease = time.monotonic(), claim.lease
        self._parent.report()
        batch = self._parent.patiently(lambda: self._processor.prepare(claim))
        committed = self._parent.patiently(lambda: self._processor.commit(claim, batch))
        self._claim = self._parent.lease = None
        self._parent.publish(committed, self._announce)
        return _GATHER_SECONDS if claim.exhaustive else 0

    def _do_chores(self) -> None:
        self._chores_at = time.monotonic()
        self._parent.patiently(self._feed_detectors)
        if self._chores_at - self._expired_at < self._expiry_seconds:
            return
        # Here rather than beside the slow evaluators, since jobs can outlive the config that made them.
        if committed := self._parent.patiently(lambda: self._delivery.expire(time.time())):
            self._parent.publish(committed, self._announce)
        else:
            self._expired_at = self._chores_at

    def _feed_detectors(self) -> None:
        """A slow evaluator posts a message for each result, which can be more than one step reads."""
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while self._reader.step() and time.monotonic() < deadline:
            if score_queue.waiting(self._database) < _FEW_OBSERVATIONS:
                break

    def _keep_alive(self) -> None:
        self._parent.keep_alive()
        if self._claim and time.monotonic() - self._renewed_at > LEASE_SECONDS / 4:
            self._parts.renew(self._claim, time.time())
            self._renewed_at = time.monotonic()
