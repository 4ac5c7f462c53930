"""Weighted sums of values from 0 to 1, and what can be estimated from them."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

import msgspec


class Moments(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The count, weight, sum and sum of squares of some values.

    Stored by position, as there are many: fields may only be added, at the end.
    """

    count: int = 0
    weight: float = 0.0
    """The effective sample size: how many independent values would hold as much evidence."""
    total: float = 0.0
    squares: float = 0.0

    def __add__(self, other: Moments) -> Moments:
        return Moments(
            self.count + other.count, self.weight + other.weight, self.total + other.total, self.squares + other.squares
        )

    def __sub__(self, other: Moments) -> Moments:
        if other.count >= self.count:
            return Moments()
        return Moments(
            self.count - other.count, self.weight - other.weight, self.total - other.total, self.squares - other.squares
        )

    @property
    def mean(self) -> float:
        if self.weight <= 0 or self.total <= 0:
            return 0.0
        return self.total / self.weight if self.total < self.weight else 1.0

    @property
    def variance(self) -> float:
        return max(0.0, self.squares / self.weight - self.mean**2) if self.weight > 0 else 0.0

    @property
    def error(self) -> float:
        """The standard error of the mean."""
        return math.sqrt(self.variance / self.weight) if self.weight > 0 else 1.0

    def mirrored(self) -> Moments:
        """Return the moments of one minus each value."""
        return Moments(self.count, self.weight, self.weight - self.total, self.weight - 2 * self.total + self.squares)

    def clearly_above(self, other: Moments, margin: float) -> bool:
        """Say whether the mean is higher by both the margin and three standard errors.

        The variance is pooled, as a few equal values show none.
        """
        if min(self.weight, other.weight) <= 0:
            return False
        error = math.sqrt((self + other).variance * (1 / self.weight + 1 / other.weight))
        return self.mean - other.mean > max(margin, 3 * error)


class Stratum(NamedTuple):
    """A kind of request, with its topic. The default is that of requests of no known kind."""

    topic: int = 0
    kind: int = 0


_UNKNOWN = Stratum()


class Batch:
    """Values that arrived together. Equal values are merged, so a run of passes costs as much as one."""

    __slots__ = ("at", "kinds", "moments", "shifts", "weights")

    def __init__(self, weights: dict[float, float], count: int, at: float) -> None:
        weight = total = squares = 0.0
        for value, share in weights.items():
            weight += share
            total += share * value
            squares += share * value * value
        self.weights, self.at, self.moments = weights, at, Moments(count, weight, total, squares)
        self.kinds: dict[Stratum, Batch] | Stratum = _UNKNOWN
        """The values of each kind of request, or the one kind of them all."""
        self.shifts: list[tuple[float, float, float]] | None = None
        """For values that were shifted and may have left the scale: each original value, its shift and its weight."""

    def by_kind(self) -> Collection[tuple[Stratum, Batch]]:
        return self.kinds.items() if isinstance(self.kinds, dict) else ((self.kinds, self),)

    def __sub__(self, part: Batch) -> Batch:
        weights = {value: max(0.0, share - part.weights.get(value, 0.0)) for value, share in self.weights.items()}
        rest, parts = Batch(weights, self.moments.count - part.moments.count, self.at), dict(part.by_kind())
        rest.kinds = self.kinds
        if isinstance(self.kinds, dict):
            left = {kind: own - parts[kind] if kind in parts else own for kind, own in self.kinds.items()}
            rest.kinds = {kind: own for kind, own in left.items() if own.moments.count}
        return rest
