"""Keeps worker processes running, and passes their tallies to the metrics."""

from __future__ import annotations

import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

from tracegrade.config import Config
from tracegrade.errors import InputError, describe_error
from tracegrade.grading.child_process import Child, end_all
from tracegrade.grading.grader import Grader
from tracegrade.metrics.registry import Metrics
from tracegrade.service.logs import configure_logging
from tracegrade.service.workers.parent import Report
from tracegrade.service.workers.slow_worker import work_slowly
from tracegrade.service.workers.worker import work
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.part_queue import PartQueue

log = logging.getLogger(__name__)

_MOST_DEFAULT_WORKERS = 4
_SILENCE_SECONDS = 60
_STOP_SECONDS = 8
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 10


def default_worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_DEFAULT_WORKERS)


class Supervisor:
    def __init__(self, database: Database, config: Config, metrics: Metrics) -> None:
        self._database, self._config, self._metrics = database, config, metrics
        self._stopping = threading.Event()
        slow = [work_slowly] if Grader(config).slow_checks else []
        self._mains: list[Callable[..., None]] = [*[work] * (config.workers or default_worker_count()), *slow]
        self._started = [threading.Event() for _ in self._mains]
        self._threads: list[threading.Thread] = []

    @property
    def started(self) -> bool:
        return all(each.is_set() for each in self._started)

    def start(self, spares: list[Child]) -> None:
        """Take the first processes from `spares`, as far as they go, and end the rest."""
        for main, started in zip(self._mains, self._started, strict=True):
            spare = spares.pop() if spares else None
            self._threads.append(threading.Thread(target=self._keep_one, args=(main, started, spare), daemon=True))
            self._threads[-1].start()
        end_all(spares)

    def stop(self) -> None:
        """Let each worker finish its batch, if it can do so soon."""
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _keep_one(self, main: Callable[..., None], started: threading.Event, spare: Child | None) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while spare or not self._stopping.is_set():
            try:
                child, spare = spare or Child(), None
                ending, reported = self._run_one(child, main, started)
            except Exception as error:  # Such as no memory for a new process.
                ending, reported = str(error) if isinstance(error, OSError) else describe_error(error), False
            # One that cannot even start must not take a core by trying.
            pause = _FIRST_PAUSE_SECONDS if reported else min(2 * pause, _LONGEST_PAUSE_SECONDS)
            if not self._stopping.is_set():
                log.error("a worker ended with %s, and is being replaced", ending)
                self._metrics.worker_restarts.inc()
                self._stopping.wait(pause)

    def _run_one(self, child: Child, main: Callable[..., None], started: threading.Event) -> tuple[str, bool]:
        """Return how the worker ended, and whether it ever reported."""
        try:
            child.run(_start, main, self._database.url.render_as_string(hide_password=False), self._config)
            last = self._follow(child, started)
        finally:
            ending = child.end(patience=1)
        if last and last.lease is not None:
            with contextlib.suppress(StoreUnavailableError):  # It then lapses by itself.
                PartQueue(self._database).revoke(time.time(), last.lease)
        return ending, last is not None

    def _follow(self, child: Child, started: threading.Event) -> Report | None:
        """Read reports until the worker ends, hangs or overstays a stop. Returns the last."""
        last = None
        asked_to_stop = False
        # Counted in polls, so that a suspended machine does not look like a hung worker.
        polls_left = _SILENCE_SECONDS * 5
        with contextlib.suppress(EOFError, OSError):
            while polls_left := polls_left - 1:
                if self._stopping.is_set() and not asked_to_stop:
                    child.pipe.send(None)
                    asked_to_stop, polls_left = True, _STOP_SECONDS * 5
                if child.pipe.poll(0.2):
                    report: Report = child.pipe.recv()
                    last = report
                    if report.tally:
                        self._metrics.record(report.tally)
                    started.set()
                    polls_left = polls_left if asked_to_stop else _SILENCE_SECONDS * 5
        return last


def _start(pipe: Connection, main: Callable[..., None], store_url: str, config: Config) -> None:
    configure_logging()
    try:
        main(pipe, store_url, config)
    except InputError as error:
        log.error("a worker cannot start until a file that the config names is mended: %s", error)
        raise SystemExit(2) from None
