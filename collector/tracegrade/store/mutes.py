"""Reads and writes mutes. The config's are copied here too, so that every replica goes by the same ones."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import sqlalchemy as sa

from tracegrade.config.mutes import Mute
from tracegrade.durations import DAY
from tracegrade.store.database import Database
from tracegrade.store.schema import mutes as table

# A silent agent's baseline is kept this long, and converting it needs the mutes that it was learned under.
_KEEP_LIFTED_SECONDS = 90 * DAY
_IN_FORCE = table.c.added | table.c.configured
_ALL = sa.select(table).order_by(table.c.changed_at, table.c.id)
_ALL_IN_FORCE = sa.select(table.c.body).where(_IN_FORCE).order_by(table.c.id)


class StoredMute(NamedTuple):
    """A mute that is in force or was lifted."""

    mute: Mute
    added: bool
    configured: bool
    applied: bool
    changed_at: float

    @property
    def in_force(self) -> bool:
        return self.added or self.configured


class MuteStore:
    """The stored mutes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def in_force(self) -> tuple[Mute, ...]:
        with self._database.reading() as connection:
            return tuple(map(_decoded, connection.scalars(_ALL_IN_FORCE)))

    def all(self) -> list[StoredMute]:
        """Return them in the order in which they were last added or lifted."""
        with self._database.reading() as connection:
            rows = connection.execute(_ALL).all()
        return [StoredMute(_decoded(row.body), row.added, row.configured, row.applied, row.changed_at) for row in rows]

    def add(self, mute: Mute, now: float) -> None:
        with self._database.writing() as connection:
            self._put(connection, mute, "added", now)

    def lift(self, mute_id: str, now: float) -> None:
        with self._database.writing() as connection:
            _withdraw(connection, [mute_id], "added", now)

    def configure(self, mutes: Sequence[Mute], now: float) -> None:
        """Put the config's mutes in force, and lift those that it no longer has."""
        stored = {each.mute.id: each.mute for each in self.all() if each.configured}
        wanted = {mute.id: mute for mute in mutes}
        if stored != wanted:
            with self._database.writing() as connection:
                for mute_id in sorted(wanted):
                    if wanted[mute_id] != stored.get(mute_id):
                        self._put(connection, wanted[mute_id], "configured", now)
                _withdraw(connection, stored.keys() - wanted.keys(), "configured", now)

    def note_applied(self, stored: StoredMute) -> None:
        """Note that the stored invocations are in line with it, unless it has changed since it was read."""
        same = table.c.id == stored.mute.id, table.c.changed_at == stored.changed_at
        with self._database.writing() as connection:
            connection.execute(table.update().where(*same).values(applied=True))
            old = table.c.changed_at < stored.changed_at - _KEEP_LIFTED_SECONDS
            connection.execute(table.delete().where(~_IN_FORCE, table.c.applied, old))

    def _put(self, connection: sa.Connection, mute: Mute, source: str, now: float) -> None:
        flags = {"added": False, "configured": False, "applied": False, source: True}
        row = {"id": mute.id, "changed_at": now, "body": mute.model_dump_json().encode(), **flags}
        connection.execute(self._database.upsert(table, keep=[*{"added", "configured"} - {source}]), row)


def _withdraw(connection: sa.Connection, ids: Collection[str], source: str, now: float) -> None:
    update = table.update().where(table.c.id.in_(ids), table.c[source])
    connection.execute(update.values({source: False, "applied": False, "changed_at": now}))


@lru_cache(maxsize=1024)
def _decoded(body: bytes) -> Mute:
    return Mute.model_validate_json(body)
