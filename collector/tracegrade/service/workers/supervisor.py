"""Keeps worker processes running, and passes their tallies to the metrics."""

from __future__ import annotations

import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection

from tracegrade.config import Config
from tracegrade.errors import InputError, describe_error
from tracegrade.grading.child_process import Child, end_preforked, take_child
from tracegrade.grading.grader import Grader
from tracegrade.metrics.registry import Metrics
from tracegrade.service.logs import configure_logging
from tracegrade.service.workers.parent import WorkerReport
from tracegrade.service.workers.worker import run_slow_evaluators, work
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.part_queue import PartQueue

log = logging.getLogger(__name__)

_MAX_DEFAULT_WORKERS = 4
_HEARTBEAT_TIMEOUT_SECONDS = 60
_START_SECONDS = 60
_STOP_SECONDS = 8
_POLLS_PER_SECOND = 5
_FIRST_PAUSE_SECONDS = 0.5
_MAX_PAUSE_SECONDS = 10


def default_worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MAX_DEFAULT_WORKERS)


class Supervisor:
    """Runs one replica's worker processes, and replaces them when they die, hang or the config changes."""

    def __init__(self, database: Database, config: Config, metrics: Metrics) -> None:
        self._database, self._metrics = database, metrics
        self._changing, self._stopping = threading.Lock(), threading.Event()
        self._pool = _WorkerPool(database, config, metrics)

    @property
    def started(self) -> bool:
        return self._pool.started

    def reload(self, config: Config) -> None:
        """Start workers for a new config, then stop the old ones. Those stay if the new ones cannot start."""
        with self._changing:
            new = _WorkerPool(self._database, config, self._metrics)
            deadline = time.monotonic() + _START_SECONDS
            while not (new.started or self._stopping.wait(0.05) or time.monotonic() > deadline):
                pass
            if not new.started:
                new.stop()
                raise InputError("its workers did not start")
            old, self._pool = self._pool, new
            old.stop()

    def stop(self) -> None:
        self._stopping.set()
        with self._changing:
            self._pool.stop()


class _WorkerPool:
    """The workers of one config, each watched by a thread of its own."""

    def __init__(self, database: Database, config: Config, metrics: Metrics) -> None:
        self._database, self._config, self._metrics = database, config, metrics
        self._stopping = threading.Event()
        slow = [run_slow_evaluators] if Grader(config).slow_checks else []
        standbys = [partial(work, standby=True)] * ((config.workers or default_worker_count()) - 1)
        mains = [work, *standbys, *slow]
        self._started = [threading.Event() for _ in mains]
        self._threads = [
            threading.Thread(target=self._keep_running, args=pair, daemon=True)
            for pair in zip(mains, self._started, strict=True)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def started(self) -> bool:
        return all(each.is_set() for each in self._started)

    def stop(self) -> None:
        """Let each worker finish its batch, if it can do so soon."""
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _keep_running(self, main: Callable[..., None], started: threading.Event) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while not self._stopping.is_set():
            try:
                ending, reported = self._run_one(main, started)
            except Exception as error:  # Such as no memory for a new process.
                ending, reported = str(error) if isinstance(error, OSError) else describe_error(error), False
            # Back off while it cannot even start, so that the attempts do not take a core.
            pause = _FIRST_PAUSE_SECONDS if reported else min(2 * pause, _MAX_PAUSE_SECONDS)
            if not self._stopping.is_set():
                log.error("a worker ended with %s, and is being replaced", ending)
                self._metrics.worker_restarts.inc()
                self._stopping.wait(pause)

    def _run_one(self, main: Callable[..., None], started: threading.Event) -> tuple[str, bool]:
        """Run a worker to its end. Returns how it ended, and whether it ever reported."""
        child = take_child()
        try:
            child.run(_start, main, self._database.url.render_as_string(hide_password=False), self._config)
            last = self._read_reports(child, started)
        finally:
            ending = child.end(timeout=1)
        if last and last.lease is not None:
            with contextlib.suppress(StoreUnavailableError):  # The lease then expires by itself.
                PartQueue(self._database).revoke(time.time(), last.lease)
        return ending, last is not None

    def _read_reports(self, child: Child, started: threading.Event) -> WorkerReport | None:
        """Read reports until the worker ends, hangs or takes too long to stop. Returns the last."""
        last = None
        asked_to_stop = False
        # Counted in polls, so that a suspended machine does not look like a hung worker.
        polls_left = _HEARTBEAT_TIMEOUT_SECONDS * _POLLS_PER_SECOND
        with contextlib.suppress(EOFError, OSError):
            while polls_left := polls_left - 1:
                if self._stopping.is_set() and not asked_to_stop:
                    child.pipe.send(None)
                    asked_to_stop, polls_left = True, _STOP_SECONDS * _POLLS_PER_SECOND
                if child.pipe.poll(1 / _POLLS_PER_SECOND):
                    report: WorkerReport = child.pipe.recv()
                    last = report
                    if report.tally:
                        self._metrics.record(report.tally)
                    if not started.is_set():
                        end_preforked()  # The other workers have taken theirs by now.
                        started.set()
                    polls_left = polls_left if asked_to_stop else _HEARTBEAT_TIMEOUT_SECONDS * _POLLS_PER_SECOND
        return last


def _start(pipe: Connection, main: Callable[..., None], store_url: str, config: Config) -> None:
    configure_logging()
    try:
        main(pipe, store_url, config)
    except InputError as error:
        log.error("a worker cannot start until a file that the config names is fixed: %s", error)
        raise SystemExit(2) from None
