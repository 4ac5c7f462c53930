"""Lays out plots that share their steps of time and their marks of releases. Positions are percentages."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from tracegrade.service.web.pages.plots import rate_range, y_scale

_MAX_MARKS, _LABEL_WIDTH = 12, 22


class Mark(NamedTuple):
    """Where a release was first seen. It is not `labelled` if a later one's label is in the way."""

    x: float
    release: str
    at: datetime
    labelled: bool


class Column(NamedTuple):
    """One step of a plot, with its point in the middle."""

    left: float
    width: float
    x: float
    y: float
    value: float
    point: Any


class Curve(NamedTuple):
    """One figure over time."""

    columns: list[Column]
    low: float
    high: float
    baseline_y: float | None


class TimeAxis:
    """Places steps by their time or, `evenly`, side by side. `releases` are given the newest first."""

    def __init__(
        self, steps: Sequence[tuple[datetime, datetime]], releases: Sequence[tuple[str, datetime]], *, evenly: bool
    ) -> None:
        self._steps, self._evenly = steps, evenly
        self.since, self.until = steps[0][0], steps[-1][1]
        self.marks: list[Mark] = []
        free_below = 100.0
        for release, at in releases[:_MAX_MARKS]:
            if self.since <= at <= self.until:
                x = self._x(at)
                self.marks.append(Mark(x, release, at, labelled=x <= free_below))
                if x <= free_below:  # Near the right edge, a label stands on the left of its line.
                    free_below = x - _LABEL_WIDTH * (2 if x > 100 - _LABEL_WIDTH else 1)

    def curve(
        self, points: Sequence[Any], values: Sequence[float | None], *, rate: bool, baseline: float | None = None
    ) -> Curve | None:
        """Plot points that have `since` and `until`. Those with no value are left out."""
        known = [(point, value) for point, value in zip(points, values, strict=True) if value is not None]
        if not known:
            return None
        levels = [value for _, value in known] + ([] if baseline is None else [baseline])
        low, high = rate_range(levels) if rate else (0, max(levels) * 1.1 or 1)
        y_of = y_scale(low, high)
        columns = []
        for point, value in known:
            left, right = self._x(point.since), self._x(point.until)
            columns.append(
                Column(left, round(right - left, 2), round((left + right) / 2, 2), y_of(value), value, point)
            )
        return Curve(columns, low, high, None if baseline is None else y_of(baseline))

    def _x(self, at: datetime) -> float:
        if not self._evenly:
            return round(100 * ((at - self.since) / (self.until - self.since)), 2)
        index = bisect_right(self._steps, at, key=lambda step: step[0]) - 1
        since, until = self._steps[index]
        return round(100 * (index + min(1, (at - since) / (until - since))) / len(self._steps), 2)
