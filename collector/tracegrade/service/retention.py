"""Deletes invocations by age and by size, in short transactions. Reviewed ones stay, with their earlier turns."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tracegrade.assembly.turn_links import TurnLinks
from tracegrade.config import Config
from tracegrade.durations import DAY, HOUR
from tracegrade.regression.kind_names import erase_names
from tracegrade.store.database import Database, in_slices
from tracegrade.store.deletion import Deletable, delete_unreviewed, oldest_unreviewed, reviewed_ids
from tracegrade.store.inbox import Inbox
from tracegrade.store.invocations import Invocations
from tracegrade.store.leases import LeaderLease, Leadership
from tracegrade.store.quotes import Quotes
from tracegrade.store.record_rows import light, stored_with_ids
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.review_queues import ReviewQueues
from tracegrade.store.rollups import RETENTION_SECONDS
from tracegrade.store.space import clear_log, release_space, used_bytes
from tracegrade.store.survey import service_keys

_ROWS_AT_ONCE = 1000
_MAX_SERVICES = 10_000
_RESCAN_SECONDS = HOUR
# How often quotes are checked and the log is cleared regardless, and how soon the log is cleared after a deletion.
_TIDY_SECONDS, _CLEAR_SECONDS = 60, 5
# The wait before the size is measured again. PostgreSQL's row counts lag, and would report the same excess twice.
_STATISTICS_SECONDS = 3


class SweepResult(NamedTuple):
    """What one step of retention deleted, and whether there is more to do."""

    deleted: Counter[str]
    """Invocations, by `age` or `size`."""
    unfinished: bool


class _ReviewedConversations:
    """The turns that lead up to reviewed invocations. A review cannot become a test case without them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._turns: dict[str, list[str]] = {}
        self._recent: set[str] = set()

    def forget_recent(self) -> None:
        """Have recent conversations read again, as an earlier turn can arrive late."""
        self._turns = {each: turns for each, turns in self._turns.items() if each not in self._recent}
        self._recent = set()

    def turn_ids(self, now: float) -> set[str]:
        with self._database.reading() as connection:
            reviewed = reviewed_ids(connection)
        store = Invocations(self._database)
        for some in in_slices(list(reviewed - self._turns.keys())):
            earlier = TurnLinks(store)
            records = map(light, stored_with_ids(self._database, some))
            for record in sorted(records, key=lambda each: -each.filed_at):
                each = record.invocation.id or ""
                self._turns[each] = [turn_id for _, turn_id in earlier.conversation(record)]
                if record.received_at > now - DAY:
                    self._recent.add(each)
        return {turn_id for each in reviewed for turn_id in self._turns.get(each, ())}


class Sweeper:
    """Enforces the retention settings. Only the replica that holds the leader lease deletes."""

    def __init__(self, database: Database) -> None:
        self._database, self._leader_lease, self._inbox = (
            database,
            LeaderLease(database, "retention"),
            Inbox(database, 0, 0),
        )
        # Where each service's search starts, so that rows that are kept longer are not read over and over.
        self._search_from: dict[tuple[int, bool], float] = {}
        self._rescanned_at = self._shrunk_at = -math.inf
        self._quotes, self._reviewed = Quotes(database), _ReviewedConversations(database)
        self._tidied_at = self._cleared_at = -math.inf
        self._log_holds_deleted = False
        self._excess = 0
        self._now = 0.0

    def step(self, config: Config, now: float) -> SweepResult:
        deleted: Counter[str] = Counter()
        self._now, leadership = now, self._leader_lease.claim(now)
        if leadership is Leadership.NONE:
            return SweepResult(deleted, False)
        if leadership is Leadership.ACQUIRED:
            self._excess = 0  # Another replica may have made the room since.
        if now - self._rescanned_at > _RESCAN_SECONDS:
            self._search_from, self._rescanned_at = {}, now
            self._reviewed.forget_recent()
            ReviewQueues(self._database).expire(now)
            # A regression stays for as long as the daily rollups that plot it.
            RegressionStore(self._database).delete_regressions(ended_before=now - RETENTION_SECONDS[DAY])
            expired = now - DAY * max(config.retention.days_for(failed=failed) for failed in (False, True))
            erase_names(self._database, lambda kind: kind.seen_at < expired)
        settings, services = config.retention, service_keys(self._database, _MAX_SERVICES)
        # Keep an invocation as long as its spans, or late data would rebuild it and count it again.
        settled = now - config.traces.late_seconds
        for failed in (False, True):
            before = min(settled, now - settings.days_for(failed=failed) * DAY)
            deleted["age"] += len(self._delete(services, failed, before, math.inf))
        if self._database.is_sqlite or now - self._shrunk_at > _STATISTICS_SECONDS:
            self._excess = used_bytes(self._database) - settings.max_size if settings.max_size else 0
        progress = False
        if self._excess > 0:
            self._shrunk_at = now
            progress, deleted["size"] = self._shrink(services, settled)
        unfinished = release_space(self._database) or progress or deleted["age"] >= _ROWS_AT_ONCE
        self._tidy(now)
        return SweepResult(deleted, unfinished)

    def _tidy(self, now: float) -> None:
        """Remove what deleted rows left behind, including those that other tasks and commands deleted."""
        if now - self._tidied_at > _TIDY_SECONDS:
            self._quotes.remove_orphans()
            self._tidied_at, self._log_holds_deleted = now, True
        if self._log_holds_deleted and now - self._cleared_at > _CLEAR_SECONDS:
            self._cleared_at, self._log_holds_deleted = now, not clear_log(self._database)

    def _shrink(self, services: list[int], settled: float) -> tuple[bool, int]:
        """Delete the least valuable first: old passes, spans kept for late data, recent passes, then failures.

        Returns whether anything went, and how many invocations.
        """
        rows = self._delete(services, False, settled, self._excess)
        if not rows and self._excess > 0 and (freed := self._inbox.expire_early(_ROWS_AT_ONCE, self._excess)):
            self._excess -= freed
            return True, 0
        for failed in (False, True):
            rows = rows or self._delete(services, failed, math.inf, self._excess)
        self._excess -= sum(row.size for row in rows)
        return bool(rows), len(rows)

    def _delete(self, services: list[int], failed: bool, before: float, max_bytes: float) -> list[Deletable]:
        found = sorted(self._oldest(services, failed, before))[:_ROWS_AT_ONCE]
        rows = []
        for row in found:
            if max_bytes > 0:
                rows.append(row)
                max_bytes -= row.size
        if rows:
            self._quotes.remove_orphans(leaving={row.id for row in rows})
            self._log_holds_deleted = True
            with self._database.writing() as connection:
                if not self._leader_lease.renew(connection, self._now):
                    self._excess = 0
                    return []
                delete_unreviewed(connection, rows, failed)
        return rows

    def _oldest(self, services: list[int], failed: bool, before: float) -> Iterator[Deletable]:
        kept = cache(lambda: self._reviewed.turn_ids(self._now))
        for service in services:
            since, limit = self._search_from.get((service, failed), 0.0), _ROWS_AT_ONCE
            while True:
                with self._database.reading() as connection:
                    found = oldest_unreviewed(connection, service, failed, since, before, limit)
                rows = [row for row in found if row.id not in kept()]
                if len(rows) >= _ROWS_AT_ONCE or len(found) < limit:
                    break
                limit *= 2
            if math.isfinite(before):  # Recent rows can still arrive out of order.
                self._search_from[service, failed] = rows[0].received_at if rows else max(since, before)
            yield from rows
