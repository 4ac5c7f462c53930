"""Tells backfill, which is filed under its own time, from live traffic, which is filed under its arrival."""

from __future__ import annotations

from datetime import UTC, datetime

import sqlalchemy as sa

from tracegrade.durations import DAY, HOUR
from tracegrade.store.database import Database
from tracegrade.store.record import decode
from tracegrade.store.record_rows import KEY_AND_RECORD, with_records
from tracegrade.store.schema import invocations as table
from tracegrade.store.schema import service_key
from tracegrade_evals import Invocation

# An earlier time comes from a clock that was never set.
_EARLIEST = datetime(2020, 1, 1, tzinfo=UTC).timestamp()
_HOST_ATTRIBUTES = ("service.instance.id", "host.name", "k8s.pod.name")
_NEWEST_READ = 20

_Sender = tuple[object, ...]


class BackfillTest:
    """Decides which invocations of one batch are backfill.

    One that arrives within an hour of its end is live, and one that takes over a day is backfill. In between, the
    cause may be a wrong clock or an outage. So it is backfill only if its sender has already sent much newer turns,
    and it did not end during a silence of its service.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._newest: dict[int, dict[_Sender, float]] = {}

    def time_of(self, invocation: Invocation, received_at: float) -> float | None:
        """Return the invocation's own time if it is backfill, and None if it is live."""
        if not (invocation.started_at and invocation.ended_at):
            return None
        started, ended = invocation.started_at.timestamp(), invocation.ended_at.timestamp()
        if received_at - ended <= HOUR or started < _EARLIEST:
            return None
        if received_at - ended > DAY:
            return started
        service = service_key(invocation.service)
        if service not in self._newest:
            self._newest[service] = self._newest_starts(service, received_at)
        overtaken = self._newest[service].get(_sender_of(invocation), 0.0) - ended > HOUR
        return started if overtaken and not self._was_silent(service, ended) else None

    def _newest_starts(self, service: int, now: float) -> dict[_Sender, float]:
        """Return when the latest turn began, for each sender of the service's latest turns."""
        query = sa.select(table.c.started_at, *KEY_AND_RECORD).order_by(table.c.started_at.desc()).limit(_NEWEST_READ)
        query = query.where(table.c.service_key == service, table.c.started_at <= int((now + HOUR) * 1e6))
        with self._database.reading() as connection:
            found = with_records(connection, connection.execute(query).all()[::-1])
            return {_sender_of(decode(stored).invocation): row.started_at / 1e6 for row, stored in found}

    def _was_silent(self, service: int, moment: float) -> bool:
        """Say whether the service had been sending, but nothing arrived for a while after that moment."""
        query = sa.select(sa.func.max(table.c.received_at))
        query = query.where(table.c.service_key == service, table.c.received_at < moment + HOUR)
        with self._database.reading() as connection:
            last = connection.scalar(query)
        return last is not None and last < moment + HOUR / 2


def _sender_of(invocation: Invocation) -> _Sender:
    """Return what tells apart the processes of a service, which may each have a clock of their own."""
    return invocation.environment, invocation.version, *map(invocation.attributes.get, _HOST_ATTRIBUTES)
