"""The judge's daily tokens, shared by all replicas and paced over the UTC day."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tracegrade.durations import DAY
from tracegrade.store.database import Connection, Database
from tracegrade.store.spending import Charge, Spending

_SHARE_AT_MIDNIGHT = 0.05
_RESERVED_SHARE = 0.05
# Holds the most that running jobs can cost. Pacing leaves it out, as nearly all of it is given back.
_HELD_ACCOUNT = 1


def admits(spent: Mapping[int, int], account: int, cost: int, daily: int, day_share: float) -> bool:
    """Say whether a job fits. Each account gets an equal share of the tokens released so far, and any left unused."""
    total = sum(spent.values())
    if not _fits(total, cost, daily):
        return False
    # Pacing ignores the cost, or long invocations would be judged less often than short ones.
    released = daily * (_SHARE_AT_MIDNIGHT + (1 - _SHARE_AT_MIDNIGHT) * day_share)
    others = [tokens for each, tokens in spent.items() if each != account] + [0]  # The 0 is an account yet to appear.
    fair = released / (len(others) + 1)
    max_held = max(daily * _RESERVED_SHARE / len(others), 2 * cost)
    held = sum(min(fair - tokens, max_held) for tokens in others if tokens < fair)
    return spent.get(account, 0) < fair or total + held < released


def _fits(spent: int, cost: int, daily: int) -> bool:
    """Say whether the cost fits the day's tokens. The first job always does, so that its real cost is learned."""
    return spent < daily and (not spent or spent + cost <= daily)


class Budget:
    """Admits judge jobs while the day's tokens last. If `paced`, it releases them evenly over the day."""

    def __init__(self, database: Database, daily_tokens: int, *, paced: bool = True) -> None:
        self._database, self._daily, self._paced = database, daily_tokens, paced
        self._spending = Spending(database)

    def reserve(self, estimates: Sequence[Charge], now: float) -> list[bool]:
        """Say which are admitted. Those are charged at once, so that a crash cannot forget what they spend."""
        if not estimates:
            return []
        day_share = now % DAY / DAY
        with self._database.writing() as connection:
            spent = self._spending.lock_today(connection, now)
            del spent[_HELD_ACCOUNT]
            admitted = []
            for _, account, cost in estimates:
                if self._paced:
                    admitted.append(admits(spent, account, cost, self._daily, day_share))
                else:
                    admitted.append(_fits(spent.total(), cost, self._daily))
                spent[account] += cost * admitted[-1]
            self.charge(connection, [each for each, wanted in zip(estimates, admitted, strict=True) if wanted])
        return admitted

    def hold(self, reserved: Charge, tokens: int) -> bool:
        """Set tokens aside for the next request of an admitted job, unless that could overspend the job's day."""
        with self._database.writing() as connection:
            spent = self._spending.lock_today(connection, reserved.day * DAY)
            fits = spent.total() - reserved.tokens + tokens <= self._daily
            if fits:
                self.charge(connection, [Charge(reserved.day, _HELD_ACCOUNT, tokens)])
        return fits

    def settlement(self, reserved: Charge, held: int, used: int) -> list[Charge]:
        """Return the charges that replace a job's estimate and held tokens with what it used."""
        return [reserved._replace(tokens=used - reserved.tokens), Charge(reserved.day, _HELD_ACCOUNT, -held)]

    def charge(self, connection: Connection, charges: Sequence[Charge]) -> None:
        self._spending.charge(connection, charges)
