"""Weighted sums of values from 0 to 1, and what can be estimated from them."""

from __future__ import annotations

import math

import msgspec


class Tally(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Stored by position, as there are many: fields may only be added, at the end."""

    count: int = 0
    weight: float = 0.0
    """How many independent values these are worth."""
    total: float = 0.0
    squares: float = 0.0

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.count + other.count, self.weight + other.weight, self.total + other.total, self.squares + other.squares
        )

    def __sub__(self, other: Tally) -> Tally:
        if other.count >= self.count:
            return Tally()
        return Tally(
            self.count - other.count, self.weight - other.weight, self.total - other.total, self.squares - other.squares
        )

    @property
    def mean(self) -> float:
        return min(1.0, max(0.0, self.total / self.weight)) if self.weight > 0 else 0.0

    @property
    def variance(self) -> float:
        return max(0.0, self.squares / self.weight - self.mean**2) if self.weight > 0 else 0.0

    @property
    def error(self) -> float:
        """The standard error of the mean."""
        return math.sqrt(self.variance / self.weight) if self.weight > 0 else 1.0

    def clearly_above(self, other: Tally, margin: float) -> bool:
        """By the margin and by three standard errors. The spread is pooled, as a few equal values show none."""
        if min(self.weight, other.weight) <= 0:
            return False
        error = math.sqrt((self + other).variance * (1 / self.weight + 1 / other.weight))
        return self.mean - other.mean > max(margin, 3 * error)


class Batch:
    """Values that arrived together. Equal values are merged, so a run of passes costs as much as one."""

    __slots__ = ("at", "tally", "weights")

    def __init__(self, weights: dict[float, float], count: int, at: float) -> None:
        weight = total = squares = 0.0
        for value, share in weights.items():
            weight += share
            total += share * value
            squares += share * value * value
        self.weights, self.at, self.tally = weights, at, Tally(count, weight, total, squares)
