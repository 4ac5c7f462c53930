"""Passes the score queue to the monitors."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterable

from tracegrade.config import Config
from tracegrade.regression.dropped_tools import store_failures
from tracegrade.regression.monitors import Monitors
from tracegrade.regression.rescoring import Evaluators
from tracegrade.store import score_queue
from tracegrade.store.database import Database
from tracegrade.store.leases import LeaderLease, Leadership
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.rollups import Rollups
from tracegrade.store.score_queue import Observation
from tracegrade.store.topics import save_topics, settle_topics

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 60


class ScoreQueueReader:
    """Reads the score queue while it holds the leader lease, so that one process detects at a time.

    The monitors' state is committed with the removal of the messages, so each message counts once.
    """

    def __init__(
        self,
        database: Database,
        config: Config,
        clock: Callable[[], float] = time.time,
        evaluators: Evaluators | None = None,
    ) -> None:
        self._evaluators = evaluators
        self._database, self._config, self._clock = database, config, clock
        self._leader_lease = LeaderLease(database, "detect")
        self._regression_store, self._rollups = RegressionStore(database), Rollups(database)
        self._monitors: Monitors | None = None
        self._swept_at = -math.inf

    def step(self) -> bool:
        """Read the waiting messages, unless another process is the leader. Return whether there were any."""
        now = self._clock()
        sweep = now - self._swept_at >= _SWEEP_SECONDS
        if not sweep and not score_queue.waiting(self._database):
            return False
        leadership = self._leader_lease.claim(now)
        if leadership is Leadership.NONE:
            self._monitors, self._swept_at = None, now
            return False
        # Keep the monitors only after a commit. After any failure they are ahead of the store, and must be reloaded.
        monitors, self._monitors = self._monitors, None
        with self._leader_lease.renewing(self._clock):
            if monitors is None or leadership is Leadership.ACQUIRED:
                monitors = Monitors(self._database, self._config, self._evaluators)
            messages = score_queue.unread(self._database)
            observed = _apply(messages.values(), monitors)
            store_failures(self._database, observed)  # Now, as the explanations read them.
            topics = settle_topics(self._database, observed)
            rollups = self._rollups.rows(observed)
            if sweep:
                monitors.sweep(now)
            changes = monitors.take_changes(now)
        with self._database.writing() as connection:
            if not self._leader_lease.renew(connection, self._clock()):
                return False
            score_queue.discard(connection, list(messages))
            # Delete first, as an agent may be forgotten and added again within one step.
            self._regression_store.delete_monitors(connection, changes.forgotten)
            self._regression_store.save_monitors(connection, changes.monitors)
            self._regression_store.save_regressions(connection, changes.regressions)
            self._rollups.add(connection, rollups)
            save_topics(connection, topics)
            if sweep:
                self._rollups.expire(connection, now)
        self._monitors = monitors
        self._swept_at = now if sweep else self._swept_at
        for event in changes.events:
            log.info("%s", event)
        return bool(messages)

    def release_lease(self) -> None:
        if self._monitors:
            self._leader_lease.release()


def _apply(messages: Iterable[score_queue.Message], monitors: Monitors) -> list[Observation]:
    """Apply the messages in order, batching consecutive observations. Return the live ones that were monitored."""
    taken: list[Observation] = []
    pending: list[Observation] = []
    for message in messages:
        if isinstance(message, score_queue.Observed):
            pending += message.observations
            continue
        taken += monitors.observe(pending)
        pending = []
        if isinstance(message, score_queue.Seed):
            monitors.seed(message.observations)
        elif isinstance(message, score_queue.Accept):
            monitors.accept(message.regression_id)
        else:
            monitors.undo_accept(message.regression_id)
    return taken + monitors.observe(pending)
