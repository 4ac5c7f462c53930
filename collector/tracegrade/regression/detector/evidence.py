"""The sequential test: a mixture of Shiryaev-Roberts e-detectors for the mean of bounded values.

Each bet stakes a fixed share of its wealth on the next value lying beyond a line. While the true mean is on the
near side no bet can expect to gain, whatever the distribution. Wealth comes only from an allowance, so the
allowance paid in bounds the expected number of times that it reaches 1.
"""

from __future__ import annotations

import math

import msgspec

from tracegrade.regression.detector.tally import Batch, Tally

# For passes and failures, each is the likelihood ratio test for losing that share of the passes.
# Bets are stored in this order.
_STAKES = (0.003, 0.007, 0.016, 0.036, 0.08, 0.18, 0.4, 0.8)
_MOST_WEALTH = 1e6
_MOST_GAIN = 200.0


class Bet(msgspec.Struct, omit_defaults=True, gc=False):
    wealth: float = 0.0
    streak: float = 0.0
    """The CUSUM of its log gains. Where that last left zero is the likeliest onset."""
    since: float = 0.0
    marks: tuple[Tally, ...] = ()
    """The caller's running tallies at that time."""


class Evidence(msgspec.Struct, omit_defaults=True):
    bets: list[Bet] = []

    def longest_streak(self) -> tuple[Tally, ...]:
        """The marks of the smallest stake, whose streak is the last to end."""
        return self.bets[0].marks if self.bets else ()

    def weigh(self, batch: Batch, line: float, limit: float, allowance: float, marks: tuple[Tally, ...]) -> Bet | None:
        """Bet on values across the line from `limit`, the value that loses the whole stake.

        Return the bet with the best streak while the evidence is conclusive.
        """
        if not self.bets:
            self.bets = [Bet() for _ in _STAKES]
        span = limit - line
        returns = [(max(-1.0, (line - value) / span), weight) for value, weight in batch.weights.items()]
        share, wealth, log1p = allowance / len(_STAKES), 0.0, math.log1p
        for stake, bet in zip(_STAKES, self.bets, strict=False):
            gain = 0.0
            for outcome, weight in returns:
                gain += weight * log1p(stake * outcome)
            bet.wealth = min(_MOST_WEALTH, (bet.wealth + share) * math.exp(min(gain, _MOST_GAIN)))
            wealth += bet.wealth
            if bet.streak + gain <= 0:
                bet.streak, bet.since, bet.marks = 0.0, 0.0, ()
            elif bet.streak:
                bet.streak += gain
            else:
                bet.streak, bet.since, bet.marks = gain, batch.at, marks
        if wealth < 1:
            return None
        best = max(self.bets, key=lambda bet: bet.streak)
        return best if best.streak else None


def opening_allowance(chance: float, span: float, spent: float, weight: float) -> float:
    """Spread one chance of error over a whole stream, half of it over the first `span` values."""
    return chance * span * weight / ((span + spent) * (span + spent + weight))
