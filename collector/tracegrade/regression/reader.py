"""Feeds the detectors. One process does so at a time, and commits their state with the messages that it has read."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterable

from tracegrade.config import Config
from tracegrade.regression.watchlist import Watchlist
from tracegrade.store import score_queue
from tracegrade.store.database import Database
from tracegrade.store.leases import LeaderLease, Leadership
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.rollups import Rollups
from tracegrade.store.score_queue import Observation

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 60


class ScoreQueueReader:
    def __init__(
        self,
        database: Database,
        config: Config,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._database, self._config, self._clock = database, config, clock
        self._leader_lease = LeaderLease(database, "detect")
        self._regression_store, self._rollups = RegressionStore(database), Rollups(database)
        self._watchlist: Watchlist | None = None
        self._swept_at = -math.inf

    def step(self) -> bool:
        """Read the waiting messages, unless another process has the duty. Says whether there were any."""
        now = self._clock()
        sweep = now - self._swept_at >= _SWEEP_SECONDS
        if not sweep and not score_queue.waiting(self._database):
            return False
        leadership = self._leader_lease.claim(now)
        if leadership is Leadership.NONE:
            self._watchlist, self._swept_at = None, now
            return False
        # Until the commit, memory is ahead of the store, so any failure must leave nothing of it behind.
        watchlist, self._watchlist = self._watchlist, None
        if watchlist is None or leadership is Leadership.ACQUIRED:
            watchlist = Watchlist(self._database, self._config)
        messages = score_queue.unread(self._database)
        rollups = self._rollups.rows(_apply(messages.values(), watchlist))
        if sweep:
            watchlist.sweep(now)
        changes = watchlist.settle(now)
        with self._database.writing() as connection:
            if not self._leader_lease.renew(connection, self._clock()):
                return False
            score_queue.discard(connection, list(messages))
            # In this order, as an agent may give up its place and take another within one step.
            self._regression_store.delete_monitors(connection, changes.forgotten)
            self._regression_store.save_monitors(connection, changes.monitors)
            self._regression_store.save_regressions(connection, changes.regressions)
            self._rollups.add(connection, rollups)
            if sweep:
                self._rollups.expire(connection, now)
        self._watchlist = watchlist
        self._swept_at = now if sweep else self._swept_at
        for event in changes.events:
            log.info("%s", event)
        return bool(messages)

    def resign(self) -> None:
        if self._watchlist:
            self._leader_lease.release()


def _apply(messages: Iterable[score_queue.Message], watchlist: Watchlist) -> list[Observation]:
    """Return the live observations that were taken in. Those between two commands go to the monitors together."""
    taken: list[Observation] = []
    pending: list[Observation] = []
    for message in messages:
        if isinstance(message, score_queue.Observed):
            pending += message.observations
            continue
        taken += watchlist.observe(pending)
        pending = []
        if isinstance(message, score_queue.Seed):
            watchlist.seed(message.observations)
        else:
            watchlist.accept(message.regression_id)
    return taken + watchlist.observe(pending)
