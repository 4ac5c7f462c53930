"""The main loop of the process that runs slow evaluators."""

from __future__ import annotations

import contextlib
from multiprocessing.connection import Connection

from tracegrade.config import Config
from tracegrade.grading.grader import Grader
from tracegrade.grading.slow.runner import SlowRunner
from tracegrade.metrics.events import announcing
from tracegrade.service.workers.parent import Parent
from tracegrade.store.database import Database, StoreUnavailableError

_POLL_SECONDS = 0.25


def work_slowly(pipe: Connection, store_url: str, config: Config) -> None:
    """Run jobs until the parent sends anything."""
    parent = Parent(pipe)
    with announcing(config) as announce:
        runner = SlowRunner(Database(store_url, durable=False), config, Grader(config))
        parent.report()
        while not pipe.poll():
            if committed := parent.patiently(lambda: runner.step(_POLL_SECONDS)):
                parent.publish(committed, announce)
            parent.keep_alive()
        with contextlib.suppress(StoreUnavailableError):  # The leases then lapse by themselves.
            runner.close()
