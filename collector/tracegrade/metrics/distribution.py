"""Histogram buckets, as workers fill them. The parent then adds once for each batch, and not for each value."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence

SCORE_BOUNDS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99, 1.0)
STEP_BOUNDS = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 100, 250)
TOKEN_BOUNDS = (250, 500, 1000, 2000, 4000, 8000, 16_000, 32_000, 64_000, 128_000, 256_000, 1_000_000, 4_000_000)
SECOND_BOUNDS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0)

BucketExemplar = tuple[float, str | None, bool]
"""A value, its trace id, and whether it is a failure."""


class Distribution:
    """Values counted into buckets, with an exemplar for each bucket."""

    __slots__ = ("bounds", "counts", "exemplars", "total")

    def __init__(self, bounds: Sequence[float]) -> None:
        self.bounds = bounds
        self.counts = [0] * (len(bounds) + 1)
        self.total = 0.0
        self.exemplars: dict[int, BucketExemplar] = {}
        """By bucket: the latest failure, else the latest value."""

    def add(self, value: float, trace_id: str | None, failed: bool = False, times: int = 1) -> None:
        bucket = bisect_left(self.bounds, value)
        self.counts[bucket] += times
        self.total += value * times
        if failed or bucket not in self.exemplars or not self.exemplars[bucket][2]:
            self.exemplars[bucket] = (value, trace_id, failed)
