"""The judge's daily tokens, shared by all replicas and paced over the UTC day."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tracegrade.store.database import Connection, Database
from tracegrade.store.spending import DAY_SECONDS, Charge, Spending

_HEAD_START = 0.05
_HELD_BACK = 0.05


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
        self._spending = Spending(database)

    def reserve(self, estimates: Sequence[Charge], now: float) -> list[bool]:
        """Say which are admitted. Those are charged at once, so that a crash cannot forget what they spend."""
        if not estimates:
            return []
        day_share = now % DAY_SECONDS / DAY_SECONDS
        with self._database.writing() as connection:
            spent = self._spending.lock_today(connection, now)
            admitted = []
            for _, account, cost in estimates:
                if self._paced:
                    admitted.append(admits(spent, account, cost, self._daily, day_share))
                else:
                    admitted.append(_fits(spent.total(), cost, self._daily))
                spent[account] += cost * admitted[-1]
            self.charge(connection, [each for each, wanted in zip(estimates, admitted, strict=True) if wanted])
        return admitted

    def charge(self, connection: Connection, charges: Sequence[Charge]) -> None:
        self._spending.charge(connection, charges)
