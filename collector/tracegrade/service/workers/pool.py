"""The workers of one replica, across changes of config."""

from __future__ import annotations

import threading
import time

from tracegrade.config import Config
from tracegrade.errors import InputError
from tracegrade.grading.child_process import Child
from tracegrade.metrics.registry import Metrics
from tracegrade.service.workers.supervisor import Supervisor
from tracegrade.store.database import Database

_START_SECONDS = 60


class Workforce:
    def __init__(self, database: Database, config: Config, metrics: Metrics, spares: list[Child]) -> None:
        self._database, self._metrics = database, metrics
        self._changing, self._stopping = threading.Lock(), threading.Event()
        self._supervisor = Supervisor(database, config, metrics)
        self._supervisor.start(spares)

    @property
    def started(self) -> bool:
        return self._supervisor.started

    def replace(self, config: Config) -> None:
        """The old workers go on until the new ones have started, and stay if those cannot."""
        with self._changing:
            fresh = Supervisor(self._database, config, self._metrics)
            fresh.start([])
            deadline = time.monotonic() + _START_SECONDS
            while not (fresh.started or self._stopping.wait(0.05) or time.monotonic() > deadline):
                pass
            if not fresh.started:
                fresh.stop()
                raise InputError("its workers did not start")
            old, self._supervisor = self._supervisor, fresh
            old.stop()

    def stop(self) -> None:
        self._stopping.set()
        with self._changing:
            self._supervisor.stop()
