"""The main loops of the worker processes: one kind grades batches of traces, the other runs slow evaluators."""

from __future__ import annotations

import contextlib
import gc
import math
import time
from multiprocessing.connection import Connection

from tracegrade.config import Config
from tracegrade.grading.configured import ConfiguredEvaluators
from tracegrade.grading.grader import Grader
from tracegrade.grading.muting import MuteBackfill, Mutes
from tracegrade.grading.processor import BATCH_SECONDS, Processor
from tracegrade.grading.score_delivery import ScoreDelivery
from tracegrade.grading.slow.delivery import Delivery
from tracegrade.grading.slow.runner import SlowRunner
from tracegrade.heartbeat import on_heartbeat
from tracegrade.metrics.events import EmitEvents, open_emitter
from tracegrade.regression.reader import ScoreQueueReader
from tracegrade.service.workers.parent import Parent
from tracegrade.store import score_queue
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.leases import LEASE_SECONDS
from tracegrade.store.mutes import MuteStore
from tracegrade.store.part_queue import Claim, PartQueue

# A batch has a fixed cost of several traces, so traffic that trickles in is left to gather for this long.
_GATHER_SECONDS = 0.25
_MAX_PAUSE_SECONDS = 1.0
# A part that has waited for longer than a batch may take shows that the first worker is not keeping up.
_STANDBY_SECONDS = BATCH_SECONDS + 2 * _GATHER_SECONDS
_PERIODIC_SECONDS = 1.0
# Each step of the detectors saves the monitors' whole state, so it is taken less often while batches are waiting.
_BUSY_DETECTION_SECONDS = 3.0
_EXPIRY_SECONDS = 5.0
_SLOW_POLL_SECONDS = 0.25
_CATCH_UP_SECONDS = 0.25
_FEW_OBSERVATIONS = 100


def work(pipe: Connection, store_url: str, config: Config, *, standby: bool = False) -> None:
    """Process batches until the parent sends anything.

    A `standby` works only from when the queue falls behind until it is empty. One worker does the same work for less:
    its batches are larger, and it has each conversation's earlier turns in its cache.
    """
    with open_emitter(config) as emit_events:
        _Worker(pipe, Database(store_url, durable=False), config, emit_events, standby).run()


def run_slow_evaluators(pipe: Connection, store_url: str, config: Config) -> None:
    """Run jobs until the parent sends anything."""
    parent = Parent(pipe)
    with open_emitter(config) as emit_events:
        runner = SlowRunner(Database(store_url, durable=False), config, Grader(config))
        parent.report()
        while not pipe.poll():
            if committed := parent.with_retry(lambda: runner.step(_SLOW_POLL_SECONDS)):
                parent.publish(committed, emit_events)
            parent.report_if_due()
        with contextlib.suppress(StoreUnavailableError):  # The leases then expire by themselves.
            runner.close()


class _Worker:
    def __init__(
        self, pipe: Connection, database: Database, config: Config, emit_events: EmitEvents | None, standby: bool
    ) -> None:
        self._pipe, self._parent = pipe, Parent(pipe)
        self._database, self._parts = database, PartQueue(database)
        self._grader, self._emit_events = Grader(config), emit_events
        self._processor = Processor(database, config, self._grader)
        self._reader = ScoreQueueReader(database, config, evaluators=ConfiguredEvaluators(database, self._grader))
        self._delivery = Delivery(database, config, self._grader)
        self._scores = ScoreDelivery(database, config, self._grader.plan.names, self._grader.plan.aggregates)
        self._mute_backfill = MuteBackfill(database, Mutes(database, self._grader.plan.aggregates))
        self._claim: Claim | None = None
        self._standby = standby
        self._renewed_at = self._periodic_at = self._expired_at = self._detected_at = -math.inf
        # What arrives during a pause is not ready before its grace period is over.
        self._max_pause = min(max(config.traces.grace_seconds, _GATHER_SECONDS), _MAX_PAUSE_SECONDS)
        self._expiry_seconds = min(config.limits.slow_wait_seconds, _EXPIRY_SECONDS)

    def run(self) -> None:
        # A batch makes many short-lived objects and few cycles, so frequent collections only cost time.
        gc.freeze()
        gc.set_threshold(100_000, 20, 100)
        on_heartbeat(self._on_heartbeat)
        with self._grader.running():
            mutes = self._grader.plan.config.mutes
            self._parent.with_retry(lambda: MuteStore(self._database).configure(mutes, time.time()))
            self._parent.report()
            pause, busy = 0.0, False
            while not self._pipe.poll(pause):
                self._on_heartbeat()
                lag = _STANDBY_SECONDS if self._standby and not busy else 0.0
                resume_at = time.monotonic() + (wait := self._work_if_due(lag))
                busy = not wait
                if time.monotonic() - self._periodic_at >= _PERIODIC_SECONDS:
                    self._run_periodic_tasks(busy=busy)
                pause = max(0.0, resume_at - time.monotonic())
        with contextlib.suppress(StoreUnavailableError):  # The leader lease then expires by itself.
            self._reader.release_lease()

    def _work_if_due(self, lag: float) -> float:
        """Do a batch, if one has been ready for `lag` seconds. Returns how long after its start the next may begin."""
        if (wait := self._parent.with_retry(self._parts.next_due) + lag - time.time()) > 0:
            return min(max(wait, _GATHER_SECONDS), self._max_pause)
        claim = self._claim = self._parent.with_retry(self._processor.claim)
        if claim is None:
            return _GATHER_SECONDS
        self._renewed_at, self._parent.lease = time.monotonic(), claim.lease
        self._parent.report()
        batch = self._parent.with_retry(lambda: self._processor.prepare(claim))
        committed = self._parent.with_retry(lambda: self._processor.commit(claim, batch))
        self._claim = self._parent.lease = None
        self._parent.publish(committed, self._emit_events)
        return _GATHER_SECONDS if claim.exhaustive else 0

    def _run_periodic_tasks(self, *, busy: bool) -> None:
        self._periodic_at = time.monotonic()
        self._deliver_scores()
        self._parent.with_retry(self._apply_mutes)
        if not busy or self._periodic_at - self._detected_at >= _BUSY_DETECTION_SECONDS:
            self._parent.with_retry(self._run_detectors)
        if self._periodic_at - self._expired_at < self._expiry_seconds:
            return
        # Expire stale slow jobs here, because a new config may have no slow worker left to do it.
        if committed := self._parent.with_retry(lambda: self._delivery.expire(time.time())):
            self._parent.publish(committed, self._emit_events)
        else:
            self._expired_at = self._periodic_at

    def _deliver_scores(self) -> None:
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while committed := self._parent.with_retry(lambda: self._scores.step(time.time())):
            self._parent.publish(committed, self._emit_events)
            if time.monotonic() > deadline:
                break

    def _apply_mutes(self) -> None:
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while time.monotonic() < deadline and self._mute_backfill.step(time.time()):
            self._on_heartbeat()

    def _run_detectors(self) -> None:
        """Read the score queue until it is nearly empty. Slow evaluators can post more than one step reads."""
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while self._reader.step() and score_queue.waiting(self._database) >= _FEW_OBSERVATIONS:
            if time.monotonic() > deadline:
                return
        self._detected_at = self._periodic_at

    def _on_heartbeat(self) -> None:
        """Tell the supervisor that this worker is alive, and renew the lease on its batch."""
        self._parent.report_if_due()
        if self._claim and time.monotonic() - self._renewed_at > LEASE_SECONDS / 4:
            self._parts.renew(self._claim, time.time())
            self._renewed_at = time.monotonic()
