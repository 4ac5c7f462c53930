"""The judge's daily tokens, shared by all replicas and paced over the UTC day."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from tracegrade.store.database import Database
from tracegrade.store.schema import spending

_DAY = 86_400
_HEAD_START = 0.05
_HELD_BACK = 0.05
# Every admission writes this account's row first, which makes replicas take turns.
_TURNSTILE = 0


class Charge(NamedTuple):
    day: int
    account: int
    """One evaluator's sampled, or escalated, work on one agent."""
    tokens: int


def charge_at(now: float, account: int, tokens: int) -> Charge:
    return Charge(int(now // _DAY), account, tokens)


def admits(spent: Mapping[int, int], account: int, cost: int, daily: int, day_share: float) -> bool:
    """Each account may use an equal share of what is released so far, and more if the others leave it."""
    total = sum(spent.values())
    if not _fits(total, cost, daily):
        return False
    # Pacing ignores the cost, or long invocations would be judged less often than short ones.
    released = daily * (_HEAD_START + (1 - _HEAD_START) * day_share)
    others = [tokens for each, tokens in spent.items() if each != account] + [0]  # and one that is yet to come
    fair = released / (len(others) + 1)
    most_held = max(daily * _HELD_BACK / len(others), 2 * cost)
    held = sum(min(fair - tokens, most_held) for tokens in others if tokens < fair)
    return spent.get(account, 0) < fair or total + held < released


def _fits(spent: int, cost: int, daily: int) -> bool:
    """The day's first job fits whatever its estimate, or a small budget would never learn the real cost."""
    return spent < daily and (not spent or spent + cost <= daily)


class Budget:
    def __init__(self, database: Database, daily_tokens: int, *, paced: bool = True) -> None:
        self._database, self._daily, self._paced = database, daily_tokens, paced
        insert = database.insert(spending)
        self._add = insert.on_conflict_do_update(
            index_elements=spending.primary_key.columns, set_={"tokens": spending.c.tokens + insert.excluded.tokens}
        )

    def reserve(self, estimates: Sequence[Charge], now: float) -> list[bool]:
        """Say which are admitted. Those are charged at once, so that a crash cannot forget what they spend."""
        if not estimates:
            return []
        today, seconds = divmod(now, _DAY)
        with self._database.writing() as connection:
            self.charge(connection, [charge_at(now, _TURNSTILE, 0)])
            connection.execute(spending.delete().where(spending.c.day < int(today) - 1))
            spent: Counter[int] = Counter()
            for day, account, tokens in connection.execute(sa.select(spending)).all():
                if account != _TURNSTILE:  # Yesterday's accounts are expected back.
                    spent[account] += tokens if day == today else 0
            admitted = []
            for _, account, cost in estimates:
                if self._paced:
                    admitted.append(admits(spent, account, cost, self._daily, seconds / _DAY))
                else:
                    admitted.append(_fits(spent.total(), cost, self._daily))
                spent[account] += cost * admitted[-1]
            self.charge(connection, [each for each, wanted in zip(estimates, admitted, strict=True) if wanted])
        return admitted

    def charge(self, connection: sa.Connection, charges: Sequence[Charge]) -> None:
        if charges:
            connection.execute(self._add, [each._asdict() for each in sorted(charges)])


def spent_today(database: Database, now: float) -> int:
    query = sa.select(sa.func.sum(spending.c.tokens)).where(spending.c.day == int(now // _DAY))
    with database.reading() as connection:
        return int(connection.execute(query).scalar() or 0)
