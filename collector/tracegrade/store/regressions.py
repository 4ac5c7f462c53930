"""Reads and writes regressions and the detectors' state."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import msgspec
import sqlalchemy as sa

from tracegrade.durations import DAY
from tracegrade.store.compression import pack, unpack
from tracegrade.store.conditions import service_keys_for
from tracegrade.store.database import Database, in_slices
from tracegrade.store.regression_records import AgentKey, AgentStatus, Regression
from tracegrade.store.schema import key_of, monitors, regressions, service_key

_REGRESSION = msgspec.json.Decoder(Regression)
_STATUS = msgspec.json.Decoder(AgentStatus)


class RegressionStore:
    """The stored regressions, and each agent's monitor: its status, and the state to resume from."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def regressions(
        self, *, active: bool | None = None, service: str | None = None, limit: int | None = None
    ) -> list[Regression]:
        """Active ones first, then the newest."""
        query = sa.select(regressions.c.body).limit(limit)
        query = query.order_by(regressions.c.active.desc(), regressions.c.detected_at.desc(), regressions.c.id)
        if active is not None:
            query = query.where(regressions.c.active == active)
        if service:
            query = query.where(regressions.c.service_key.in_(service_keys_for(service)))
        with self._database.reading() as connection:
            return [_REGRESSION.decode(body) for body in connection.execute(query).scalars()]

    def regression(self, regression_id: str) -> Regression | None:
        if not regression_id.isalnum():
            return None
        with self._database.reading() as connection:
            body = connection.execute(sa.select(regressions.c.body).where(regressions.c.id == regression_id)).scalar()
        return _REGRESSION.decode(body) if body else None

    def statuses(self) -> list[AgentStatus]:
        """Return the agents that are watched."""
        return [status for status in self.all_statuses() if status.watched]

    def all_statuses(self) -> list[AgentStatus]:
        with self._database.reading() as connection:
            return [_STATUS.decode(each) for each in connection.execute(sa.select(monitors.c.standing)).scalars()]

    def status(self, agent_key: AgentKey) -> AgentStatus | None:
        with self._database.reading() as connection:
            found = connection.scalar(sa.select(monitors.c.standing).where(monitors.c.subject_key == _key(agent_key)))
        return _STATUS.decode(found) if found else None

    def state(self, agent_key: AgentKey) -> bytes | None:
        query = sa.select(monitors.c.state).where(monitors.c.subject_key == _key(agent_key))
        with self._database.reading() as connection:
            state = connection.execute(query).scalar()
        return unpack(state) if state else None

    def save_regressions(self, connection: sa.Connection, changed: Iterable[Regression]) -> None:
        rows = [
            {
                "id": each.id,
                "service_key": service_key(each.agent_key.service),
                "active": each.active,
                "detected_at": each.drop.detected_at,
                "body": msgspec.json.encode(each),
            }
            for each in changed
        ]
        if rows:
            connection.execute(self._database.upsert(regressions), rows)

    def delete_regressions(self, ended_before: float) -> None:
        # Narrow by the time of detection first: only the body holds the end, which is never earlier.
        old = regressions.c.active == sa.false(), regressions.c.detected_at < ended_before
        with self._database.reading() as connection:
            bodies = connection.execute(sa.select(regressions.c.body).where(*old)).scalars().all()
        ids = [each.id for each in map(_REGRESSION.decode, bodies) if (each.ended_at or 0) < ended_before]
        for some in in_slices(ids):
            with self._database.writing() as connection:
                connection.execute(regressions.delete().where(regressions.c.id.in_(some)))

    def save_monitors(self, connection: sa.Connection, changed: Iterable[tuple[AgentStatus, bytes]]) -> None:
        rows = [
            {"subject_key": _key(status.agent_key), "standing": msgspec.json.encode(status), "state": pack(state)}
            for status, state in changed
        ]
        if rows:
            connection.execute(self._database.upsert(monitors), rows)

    def delete_monitors(self, connection: sa.Connection, agent_keys: Collection[AgentKey]) -> None:
        if agent_keys:
            connection.execute(monitors.delete().where(monitors.c.subject_key.in_(list(map(_key, agent_keys)))))


def unwatched(statuses: Iterable[AgentStatus], now: float) -> list[AgentKey]:
    """Return the agents that have no place and had traffic in the last day, the busiest first."""
    missed = [each for each in statuses if each.missed_at is not None and now - each.missed_at < DAY]
    return [each.agent_key for each in sorted(missed, key=lambda each: -each.activity.count if each.activity else 0)]


def _key(agent_key: AgentKey) -> int:
    return key_of(msgspec.json.encode(agent_key))
