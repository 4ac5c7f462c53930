"""The parent process's chores: measuring the backlog, and deleting spans that are no longer needed."""

from __future__ import annotations

import asyncio
import contextlib
import time

from tracegrade.config import Config
from tracegrade.metrics.registry import Metrics
from tracegrade.pipeline.ingest import Ingest
from tracegrade.regression import feed
from tracegrade.regression.ledger import Ledger
from tracegrade.slow.budget import spent_today
from tracegrade.slow.jobs import Jobs
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.inbox import Inbox
from tracegrade.store.leases import Leases


class Upkeep:
    def __init__(self, database: Database, config: Config, ingest: Ingest, metrics: Metrics) -> None:
        self._database, self._config, self._jobs = database, config, Jobs(database)
        self._leases, self._ledger = Leases(database), Ledger(database)
        self._inbox = Inbox(database, config.traces.grace_seconds, config.traces.idle_seconds)
        self._ingest, self._metrics = ingest, metrics
        self._measuring: asyncio.Task[None] | None = None
        self._reading: asyncio.Task[None] | None = None
        self.store_answers = True

    async def run(self) -> None:
        while True:
            await self.measure()
            expired = 0
            with contextlib.suppress(StoreUnavailableError):
                expired = await asyncio.to_thread(self._inbox.expire, time.time())
            await asyncio.sleep(0.2 if expired >= 1000 else 1)

    async def before_scrape(self) -> None:
        """Refresh the gauges. A scrape must be answered even when the store hangs, so this waits only briefly."""
        await self.measure()
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(asyncio.to_thread(self._read_ledger))
        await asyncio.wait([self._reading], timeout=1)

    def _read_ledger(self) -> None:
        with contextlib.suppress(StoreUnavailableError):  # The last reading stands, so that alerts do not flap.
            self._metrics.regressions.show(self._ledger.standings(), self._ledger.regressions(active=True))
            if self._config.judge:
                self._metrics.judge.record_budget(spent_today(self._database, time.time()), self._config.judge_budget)

    async def measure(self) -> None:
        if self._measuring is None or self._measuring.done():
            self._measuring = asyncio.create_task(self._measure())
        await asyncio.wait([self._measuring], timeout=1)

    async def _measure(self) -> None:
        try:
            backlog = await asyncio.to_thread(self._leases.backlog, time.time())
            # In the order in which work flows, or some that moved on in between would be in no stage.
            slow = await asyncio.to_thread(self._jobs.backlog)
            undetected = await asyncio.to_thread(feed.waiting, self._database)
        except StoreUnavailableError:
            self.store_answers = False
        else:
            self.store_answers = True
            self._ingest.backlog = backlog.total
            self._metrics.record_backlog(backlog, self._ingest.requests_in_flight, slow, undetected)
        self._metrics.store_up.set(self.store_answers and not self._ingest.store_failing)
