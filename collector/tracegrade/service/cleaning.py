"""Keeps the store within its retention, in the background."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable

from tracegrade.config import Config
from tracegrade.metrics.registry import Metrics
from tracegrade.retention.sweeper import Sweeper
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.inbox import Inbox

_PAUSE_SECONDS = 1
# Long enough for a writer that is waiting for SQLite's lock to get it.
_SHORT_PAUSE_SECONDS = 0.1


async def keep_clean(database: Database, config: Callable[[], Config], metrics: Metrics) -> None:
    inbox, sweeper = Inbox(database, 0, 0), Sweeper(database)

    def step() -> bool:
        expired = inbox.expire(time.time())
        swept = sweeper.step(config(), time.time())
        metrics.record_deletions(swept.deleted)
        return swept.unfinished or expired >= 1000

    while True:
        unfinished = False
        with contextlib.suppress(StoreUnavailableError):
            unfinished = await asyncio.to_thread(step)
        await asyncio.sleep(_SHORT_PAUSE_SECONDS if unfinished else _PAUSE_SECONDS)
