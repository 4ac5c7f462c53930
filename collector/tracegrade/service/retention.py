"""Deletes by age and by size, a short transaction at a time. Reviewed invocations stay."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from tracegrade.config import Config
from tracegrade.store.database import Database
from tracegrade.store.duty import Duty, Tenure
from tracegrade.store.inbox import Inbox
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.rollups import DAY, RETENTION_SECONDS
from tracegrade.store.schema import invocations as table
from tracegrade.store.schema import reviews
from tracegrade.store.space import INVOCATION_OVERHEAD, release_space, used_bytes
from tracegrade.store.survey import service_keys

_ROWS_AT_ONCE = 1000
_MOST_SERVICES = 10_000
_RESCAN_SECONDS = 3600
# PostgreSQL's row counts lag by about a second, and must not make it delete twice for one excess.
_STATISTICS_SECONDS = 3
_UNREVIEWED = ~sa.exists().where(reviews.c.trace_id == table.c.trace_id, reviews.c.span_id == table.c.span_id)


class Swept(NamedTuple):
    deleted: Counter[str]
    """Invocations, by `age` or `size`."""
    unfinished: bool


class _Row(NamedTuple):
    received_at: float
    trace_id: bytes
    span_id: bytes
    size: int


class Sweeper:
    def __init__(self, database: Database) -> None:
        self._database, self._duty, self._inbox = database, Duty(database, "retention"), Inbox(database, 0, 0)
        # Where each service's search starts, so that rows that are kept longer are not read over and over.
        self._marks: dict[tuple[int, bool], float] = {}
        self._rescanned_at = self._shrunk_at = -math.inf
        self._excess = 0
        self._now = 0.0

    def step(self, config: Config, now: float) -> Swept:
        deleted: Counter[str] = Counter()
        self._now, tenure = now, self._duty.take(now)
        if tenure is Tenure.NONE:
            return Swept(deleted, False)
        if tenure is Tenure.NEW:
            self._excess = 0  # Another replica may have made the room since.
        if now - self._rescanned_at > _RESCAN_SECONDS:
            self._marks, self._rescanned_at = {}, now
            # A regression stays for as long as the daily figures that plot it.
            RegressionStore(self._database).delete_regressions(ended_before=now - RETENTION_SECONDS[DAY])
        settings, services = config.retention, service_keys(self._database, _MOST_SERVICES)
        # While its spans are kept, late data would rebuild a deleted invocation and count it again.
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
        return Swept(deleted, release_space(self._database) or progress or deleted["age"] >= _ROWS_AT_ONCE)

    def _shrink(self, services: list[int], settled: float) -> tuple[bool, int]:
        """Give up the least valuable first: old passes, spans kept for late data, recent passes, and then failures."""
        rows = self._delete(services, False, settled, self._excess)
        if not rows and self._excess > 0 and (freed := self._inbox.expire_early(_ROWS_AT_ONCE, self._excess)):
            self._excess -= freed
            return True, 0
        for failed in (False, True):
            rows = rows or self._delete(services, failed, math.inf, self._excess)
        self._excess -= sum(row.size for row in rows)
        return bool(rows), len(rows)

    def _delete(self, services: list[int], failed: bool, before: float, most_bytes: float) -> list[_Row]:
        found = sorted(self._oldest(services, failed, before))[:_ROWS_AT_ONCE]
        rows = []
        for row in found:
            if most_bytes > 0:
                rows.append(row)
                most_bytes -= row.size
        if rows:
            this_row = table.c.trace_id == sa.bindparam("trace"), table.c.span_id == sa.bindparam("span")
            keys = [{"trace": row.trace_id, "span": row.span_id} for row in sorted(rows, key=lambda row: row[1:3])]
            with self._database.writing() as connection:
                if not self._duty.hold(connection, self._now):
                    self._excess = 0
                    return []
                # A slow evaluator may have failed it since it was chosen.
                unchanged = sa.cast(table.c.failed, sa.Integer) == int(failed), _UNREVIEWED
                connection.execute(table.delete().where(*this_row, *unchanged), keys)
        return rows

    def _oldest(self, services: list[int], failed: bool, before: float) -> Iterator[_Row]:
        size = sa.func.length(table.c.record) + INVOCATION_OVERHEAD
        # The cast keeps the planners on the index that is in the order of arrival.
        query = sa.select(table.c.received_at, table.c.trace_id, table.c.span_id, size)
        query = query.where(sa.cast(table.c.failed, sa.Integer) == int(failed), _UNREVIEWED)
        query = query.order_by(table.c.received_at).limit(_ROWS_AT_ONCE)
        with self._database.reading() as connection:
            for service in services:
                mark = self._marks.get((service, failed), 0.0)
                window = table.c.service_key == service, table.c.received_at >= mark, table.c.received_at < before
                rows = [_Row(*row) for row in connection.execute(query.where(*window))]
                if math.isfinite(before):  # Recent rows can still arrive out of order.
                    self._marks[service, failed] = rows[0].received_at if rows else max(mark, before)
                yield from rows
