"""The judge's token counts, by UTC day and account, shared by all replicas."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from tracegrade.durations import DAY
from tracegrade.store.database import Database
from tracegrade.store.schema import spending

# Writing this account's row locks it, which makes replicas take turns.
_LOCK_ACCOUNT = 0


class Charge(NamedTuple):
    """Tokens to add to an account's count for a day. A refund is negative."""

    day: int
    account: int
    """One evaluator's sampled, or escalated, work on one agent."""
    tokens: int


def charge_at(now: float, account: int, tokens: int) -> Charge:
    return Charge(int(now // DAY), account, tokens)


class Spending:
    """Reads and adds to the token counts."""

    def __init__(self, database: Database) -> None:
        insert = database.insert(spending)
        self._add = insert.on_conflict_do_update(
            index_elements=spending.primary_key.columns, set_={"tokens": spending.c.tokens + insert.excluded.tokens}
        )

    def lock_today(self, connection: sa.Connection, now: float) -> Counter[int]:
        """Return today's tokens by account, and make other callers wait until this transaction ends.

        Accounts that spent only yesterday are listed with 0, as they are expected back. Earlier days are deleted.
        """
        lock = charge_at(now, _LOCK_ACCOUNT, 0)
        self.charge(connection, [lock])
        connection.execute(spending.delete().where(spending.c.day < lock.day - 1))
        spent: Counter[int] = Counter()
        for day, account, tokens in connection.execute(sa.select(spending)).all():
            if account != _LOCK_ACCOUNT:
                spent[account] += tokens if day == lock.day else 0
        return spent

    def charge(self, connection: sa.Connection, charges: Sequence[Charge]) -> None:
        if charges:
            connection.execute(self._add, [each._asdict() for each in sorted(charges)])


def spent_today(database: Database, now: float) -> int:
    query = sa.select(sa.func.sum(spending.c.tokens)).where(spending.c.day == int(now // DAY))
    with database.reading() as connection:
        return int(connection.execute(query).scalar() or 0)
