"""A job that one process at a time does for all replicas."""

from __future__ import annotations

import secrets
from enum import Enum, auto

import sqlalchemy as sa

from tracegrade.store.database import Database
from tracegrade.store.schema import duties

DUTY_SECONDS = 15.0


class Tenure(Enum):
    NONE = auto()
    NEW = auto()
    """Another process may have done the job since this one last did."""
    UNBROKEN = auto()


class Duty:
    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name
        self._holder = secrets.randbits(62) + 1
        self._row = duties.c.name == name

    def take(self, now: float) -> Tenure:
        """Take or keep the duty, unless another process has it."""
        with self._database.reading() as connection:
            holder, until = connection.execute(sa.select(duties.c.holder, duties.c.until).where(self._row)).first() or (
                None,
                0.0,
            )
        if holder == self._holder and until > now + DUTY_SECONDS / 2:
            return Tenure.UNBROKEN
        if holder != self._holder and until > now:
            return Tenure.NONE
        mine = {"holder": self._holder, "until": now + DUTY_SECONDS}
        claim = self._database.insert(duties).values(name=self._name, **mine)
        unchanged = (duties.c.holder == holder) & (duties.c.until == until)
        claim = claim.on_conflict_do_update(index_elements=[duties.c.name], set_=mine, where=unchanged)
        with self._database.writing() as connection:
            if connection.execute(claim.returning(duties.c.holder)).first() is None:
                return Tenure.NONE
        return Tenure.UNBROKEN if holder == self._holder else Tenure.NEW

    def hold(self, connection: sa.Connection, now: float) -> bool:
        """Say whether it is still ours. If so, nobody can take it before this transaction ends."""
        keep = duties.update().where(self._row, duties.c.holder == self._holder).values(until=now + DUTY_SECONDS)
        return connection.execute(keep).rowcount == 1

    def resign(self) -> None:
        with self._database.writing() as connection:
            connection.execute(duties.update().where(self._row, duties.c.holder == self._holder).values(until=0))


def unseat(connection: sa.Connection, name: str) -> None:
    """Void the holder's work in hand, so that whoever goes on starts from the store."""
    connection.execute(duties.update().where(duties.c.name == name).values(holder=0, until=0))


def lapse_duties(database: Database) -> None:
    """For when every holder is known to be dead."""
    with database.writing() as connection:
        connection.execute(duties.update().values(until=0))
