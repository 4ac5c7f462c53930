"""The store's periodic tasks: retention, indexing, freeing stalled replicas' locks, and measuring trained models."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from tracegrade.config import Config
from tracegrade.durations import DAY
from tracegrade.errors import describe_error
from tracegrade.metrics.registry import Metrics
from tracegrade.service.retention import Sweeper
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.inbox import Inbox
from tracegrade.store.indexing import index_for
from tracegrade.store.locks import end_stalled_transactions
from tracegrade.store.outside_scores import OutsideScores
from tracegrade.store.responses import Responses
from tracegrade.workflows.train.agreement import agreements

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 2
# Long enough for a writer that is waiting for SQLite's lock to get it.
_SHORT_PAUSE_SECONDS = 0.1
_AGREEMENT_SECONDS = 600
_INDEXING_SECONDS, _FIRST_INDEXING_SECONDS = 0.1, 3


async def index_before_start(database: Database) -> None:
    """Index a small store from an earlier version whole. `run_maintenance` does the rest of a large one."""
    with suppress(StoreUnavailableError):
        await asyncio.to_thread(index_for, database, _FIRST_INDEXING_SECONDS)


async def run_maintenance(database: Database, config: Callable[[], Config], metrics: Metrics) -> None:
    inbox, sweeper, scores = Inbox(database, 0, 0), Sweeper(database), OutsideScores(database)
    responses = Responses(database)

    def step() -> bool:
        expired = inbox.expire(time.time()) + responses.expire(time.time())
        wait = max(config().retention.days * DAY, config().traces.late_seconds)
        metrics.record_scores(expired=scores.expire(time.time() - wait, keep=config().limits.backlog_traces))
        swept = sweeper.step(config(), time.time())
        metrics.record_deletions(swept.deleted)
        return swept.unfinished or expired >= 1000

    def free_locks() -> bool:
        if ended := end_stalled_transactions(database):
            log.warning("transactions of a stalled replica were rolled back: %d", ended)
        return False

    # They run separately, because retention may itself be waiting for such a lock.
    await asyncio.gather(
        _repeat("retention", step),
        _repeat("indexing", lambda: index_for(database, _INDEXING_SECONDS)),
        _repeat("the check for stalled replicas", free_locks),
        _repeat("measuring the learned evaluators", _AgreementGauges(database, config, metrics).step),
    )


class _AgreementGauges:
    """Measures the `learned` evaluators after each reload, and otherwise seldom, as that searches the store."""

    def __init__(self, database: Database, config: Callable[[], Config], metrics: Metrics) -> None:
        self._database, self._config, self._gauge = database, config, metrics.learned_auroc
        self._measured: Config | None = None
        self._due = 0.0

    def step(self) -> bool:
        config = self._config()
        if config is not self._measured or time.monotonic() >= self._due:
            self._measured, self._due = config, time.monotonic() + _AGREEMENT_SECONDS
            found = list(agreements(self._database, config))
            self._gauge.clear()
            for each in found:
                self._gauge.labels(each.evaluator, "training").set(each.trained_auroc.value)
                if each.auroc:
                    self._gauge.labels(each.evaluator, "new").set(each.auroc.value)
        return False


async def _repeat(name: str, step: Callable[[], bool]) -> None:
    """Run `step` for ever, sooner if it says it has more to do. A failure that lasts is logged once."""
    failing = False
    while True:
        try:
            unfinished, failing = await asyncio.to_thread(step), False
        except Exception as error:
            if not failing:
                cause = error if isinstance(error, StoreUnavailableError) else describe_error(error)
                log.error("%s failed, and will be tried again: %s", name, cause)
            unfinished, failing = False, True
        await asyncio.sleep(_SHORT_PAUSE_SECONDS if unfinished else _PAUSE_SECONDS)
