"""Keeps the gauges that are read from the store up to date."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable

from tracegrade.config import Config
from tracegrade.ingest.commit import Ingest
from tracegrade.metrics.registry import Metrics
from tracegrade.store import score_queue
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.jobs import Jobs
from tracegrade.store.outside_scores import OutsideScores
from tracegrade.store.part_queue import Backlog, PartQueue
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.space import used_bytes
from tracegrade.store.spending import spent_today


class GaugeRefresher:
    """Reads the backlog every second, and the other stored figures before each scrape."""

    def __init__(self, database: Database, config: Callable[[], Config], ingest: Ingest, metrics: Metrics) -> None:
        self._database, self._config, self._jobs = database, config, Jobs(database)
        self._parts, self._regression_store = PartQueue(database), RegressionStore(database)
        self._scores = OutsideScores(database)
        self._ingest, self._metrics = ingest, metrics
        self._measuring: asyncio.Task[None] | None = None
        self._reading: asyncio.Task[None] | None = None
        self._due = 0.0
        self.store_answers = True

    async def run(self) -> None:
        while True:
            if time.monotonic() >= self._due:  # A scrape may have measured meanwhile.
                await self.measure()
            await asyncio.sleep(self._due - time.monotonic())

    async def before_scrape(self) -> None:
        """Refresh the gauges. A scrape must be answered even when the store hangs, so this waits only briefly."""
        if self._measuring and not self._measuring.done():
            await self.measure()  # It may have read the store before a commit that the scraper knows of.
        await self.measure()
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(asyncio.to_thread(self._read_stored_gauges))
        await asyncio.wait([self._reading], timeout=1)

    def _read_stored_gauges(self) -> None:
        with contextlib.suppress(StoreUnavailableError):  # The last reading stands, so that alerts do not flap.
            self._metrics.regressions.show(
                self._regression_store.all_statuses(), self._regression_store.regressions(active=True)
            )
            self._metrics.slow_lag.set(self._jobs.lag_seconds(time.time()))
            self._metrics.scores_unmatched.set(self._scores.count(tried=True))
            self._metrics.store_bytes.set(used_bytes(self._database))
            if judge := self._config().judge:
                self._metrics.judge.record_budget(spent_today(self._database, time.time()), judge.daily_tokens)

    async def measure(self) -> None:
        self._due = time.monotonic() + 1
        if self._measuring is None or self._measuring.done():
            self._measuring = asyncio.create_task(self._measure())
        await asyncio.wait([self._measuring], timeout=1)

    def _count_unfinished(self) -> tuple[Backlog, int, int, int]:
        """Count each queue, in the order that work flows, so that work that moves on meanwhile is not missed."""
        parts, slow = self._parts.backlog(time.time()), self._jobs.backlog()
        return parts, slow, self._scores.count(tried=False), score_queue.waiting(self._database)

    async def _measure(self) -> None:
        try:
            backlog, slow, scores, undetected = await asyncio.to_thread(self._count_unfinished)
        except StoreUnavailableError:
            self.store_answers = False
        else:
            self.store_answers = True
            self._ingest.backlog, self._ingest.scores_backlog = backlog.total, scores
            self._metrics.record_backlog(backlog, self._ingest.requests_in_flight, slow, undetected, scores)
        self._metrics.store_up.set(self.store_answers and not self._ingest.store_failing)
