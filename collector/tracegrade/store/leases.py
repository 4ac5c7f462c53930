"""Leases: a row belongs to the holder of a token until a time, after which anyone may claim it.

Parts, jobs and the leader's role are all leased this way. A holder writes only while its token is still in the row, so
a process that stalled past its lease cannot overwrite the work of the next one.
"""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto

import sqlalchemy as sa

from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.schema import duties

LEASE_SECONDS = 20.0
LEADER_LEASE_SECONDS = 15.0
_RENEW_SECONDS = 3.0


def new_token() -> int:
    """Return a lease token. Those from later milliseconds are larger."""
    return time.time_ns() // 1_000_000 << 20 | secrets.randbits(20)


@dataclass(frozen=True, eq=False)
class LeasedTable:
    """Builds the updates that claim, renew and release a table's rows. The caller adds which rows."""

    table: sa.Table
    token: sa.Column[int]
    expires_at: sa.Column[float]
    seconds: float = LEASE_SECONDS

    def claim(self, token: int | sa.BindParameter[int], now: float | sa.BindParameter[float]) -> sa.Update:
        """Take the rows whose last lease has expired."""
        return self._set(token, now + self.seconds).where(self.expires_at <= now)

    def renew(self, token: int | sa.BindParameter[int], now: float) -> sa.Update:
        """Extend the lease on the rows that `token` still holds."""
        return self.table.update().where(self.token == token).values({self.expires_at: now + self.seconds})

    def release(self, token: int | sa.BindParameter[int], free_at: float | sa.BindParameter[float]) -> sa.Update:
        """Give up the rows that `token` still holds. They can be claimed again from `free_at`."""
        return self.revoke(free_at).where(self.token == token)

    def revoke(self, free_at: float | sa.BindParameter[float]) -> sa.Update:
        """Take rows away from whoever holds them, so that the holder's next write fails."""
        return self._set(None if self.token.nullable else 0, free_at)

    def _set(self, token: int | sa.BindParameter[int] | None, expires_at: float | sa.ColumnElement[float]) -> sa.Update:
        return self.table.update().values({self.token: token, self.expires_at: expires_at})


_LEADERS = LeasedTable(duties, duties.c.holder, duties.c.until, LEADER_LEASE_SECONDS)


class Leadership(Enum):
    """The outcome of claiming a leader lease."""

    NONE = auto()
    """Another process leads."""
    ACQUIRED = auto()
    """Another process may have led since this one last did, so state in memory is out of date."""
    RENEWED = auto()
    """This process has led without a break."""


class LeaderLease:
    """Elects one process, among all replicas, to do the named task."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name
        self._token = secrets.randbits(62) + 1
        self._row = duties.c.name == name

    def claim(self, now: float) -> Leadership:
        """Become or stay the leader, unless another process is. Most calls only read."""
        with self._database.reading() as connection:
            row = connection.execute(sa.select(duties.c.holder, duties.c.until).where(self._row)).first()
        holder, until = row or (None, now)
        if holder == self._token and until > now + LEADER_LEASE_SECONDS / 2:
            return Leadership.RENEWED
        if holder != self._token and until > now:
            return Leadership.NONE
        with self._database.writing() as connection:
            if holder == self._token:
                return Leadership.RENEWED if self.renew(connection, now) else Leadership.NONE
            if row is None:
                vacant = self._database.insert(duties).values(name=self._name, holder=0, until=now)
                connection.execute(vacant.on_conflict_do_nothing())
            claimed = connection.execute(_LEADERS.claim(self._token, now).where(self._row)).rowcount
        return Leadership.ACQUIRED if claimed else Leadership.NONE

    def renew(self, connection: sa.Connection, now: float) -> bool:
        """Say whether this process still leads. If so, no other can take over before the transaction ends."""
        return connection.execute(_LEADERS.renew(self._token, now).where(self._row)).rowcount == 1

    @contextmanager
    def renewing(self, clock: Callable[[], float]) -> Iterator[None]:
        """Renew the lease from a thread while the block runs.

        Otherwise work that outlasts the lease would be taken over, and begun again, for ever.
        """
        done = threading.Event()

        def keep() -> None:
            while not done.wait(_RENEW_SECONDS):
                with suppress(StoreUnavailableError), self._database.writing() as connection:
                    self.renew(connection, clock())

        thread = threading.Thread(target=keep, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def release(self) -> None:
        with self._database.writing() as connection:
            connection.execute(_LEADERS.release(self._token, 0).where(self._row))


def revoke_leader(connection: sa.Connection, name: str) -> None:
    """Revoke the leader's lease. Its commit fails, and the next leader reloads its state."""
    connection.execute(_LEADERS.revoke(0).where(duties.c.name == name))


def revoke_all_leaders(database: Database) -> None:
    """Free every leader lease at once, when their holders are known to be dead."""
    with database.writing() as connection:
        connection.execute(_LEADERS.revoke(0))
