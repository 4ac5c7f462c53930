"""Lays out plots. Positions are percentages, so that a plot fits any width and its text keeps its size."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tracegrade.regression.trends import TrendPoint
from tracegrade.store.behaviours import COUNTS
from tracegrade.store.regression_records import Measure


class Dot(NamedTuple):
    """A point and its position."""

    x: float
    y: float
    point: TrendPoint


@dataclass(frozen=True)
class Plot:
    """A line chart, ready for its template."""

    measure: Measure
    dots: list[Dot]
    low: float
    high: float
    baseline_y: float | None
    onset_x: float | None


def plot(
    points: Sequence[TrendPoint],
    measure: Measure,
    *,
    span: tuple[float, float] | None = None,
    baseline: float | None = None,
    onset: float | None = None,
) -> Plot | None:
    """Place the points by their time within `span`, or evenly without one."""
    if not points:
        return None
    low, high = _range([*(point.value for point in points), *([] if baseline is None else [baseline])], measure)
    start, end = span or (0, len(points) - 1)

    def x_of(place: float) -> float:
        return round(100 * min(max((place - start) / (end - start), 0), 1), 2) if end > start else 100

    y_of = y_scale(low, high)
    dots = [Dot(x_of(each.at if span else index), y_of(each.value), each) for index, each in enumerate(points)]
    onset_x = None if onset is None else x_of(onset if span else sum(each.at < onset for each in points) - 0.5)
    return Plot(measure, dots, low, high, None if baseline is None else y_of(baseline), onset_x)


def y_scale(low: float, high: float) -> Callable[[float], float]:
    """Return a function that gives a value's distance from the top of the plot."""
    return lambda value: round(100 * (high - value) / (high - low), 2)


def _range(values: Sequence[float], measure: Measure) -> tuple[float, float]:
    if measure in COUNTS:
        return 0, max(*values, COUNTS[measure]) * 1.1
    return rate_range(values)


def rate_range(values: Sequence[float]) -> tuple[float, float]:
    # A fifth of the scale at least, so that noise does not look like a fall.
    return min(max(min(values), 0) // 0.2 * 0.2, 0.8), 1
