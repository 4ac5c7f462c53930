"""How each measure maps to the detectors' one scale, where values run from 0 to 1 and lower is worse."""

from __future__ import annotations

import math

from tracegrade.regression.detector.moments import Moments
from tracegrade.store.behaviours import BEHAVIOURS, COUNTS, rises
from tracegrade.store.regression_records import RATES, Level, Measure

# Counts have heavy tails, so they are compared as logarithms. This spans counts up to about 500 million.
_LOG_SPAN = 20.0
_MATERIAL_SHARE_OF_CALLS = 2 / 3
_Z = 1.96


def on_scale(measure: Measure, values: list[float]) -> list[float]:
    """Map rates, scores or counts to the scale."""
    if unit := COUNTS.get(measure):
        logs = [math.log1p(value / unit) / _LOG_SPAN if value > 0 else 0.0 for value in values]
        values = [each if each < 1 else 1.0 for each in logs]
    return [1 - value for value in values] if rises(measure) else values


def in_own_units(measure: Measure, value: float) -> float:
    """Invert `on_scale`."""
    value = 1 - value if rises(measure) else value
    return math.expm1(value * _LOG_SPAN) * COUNTS[measure] if measure in COUNTS else value


def tolerance(measure: Measure, baseline: float, min_drop: float) -> float:
    """Return the largest fall that is no regression."""
    if measure in COUNTS:
        return math.log(BEHAVIOURS[measure].factor) / _LOG_SPAN
    return max(min_drop, baseline * _MATERIAL_SHARE_OF_CALLS) if measure is Measure.CALL_RATE else min_drop


def clip_range(measure: Measure, baseline: Moments) -> float:
    """Return how far from the null mean a value is clipped.

    Counts use a narrow part of the scale, and the test would be slow if it allowed for all of it.
    """
    if measure not in COUNTS:
        return 1.0
    material = tolerance(measure, baseline.mean, 0.0)
    return max(4 * math.sqrt(baseline.variance), 2 * material) + material


def interval(measure: Measure, mean: float, error: float, weight: float) -> tuple[float, float]:
    """Return the 95% interval. For a rate it is Wilson's, which keeps a width at 0% and 100%."""
    centre, half_width = mean, _Z * error
    if measure in RATES and weight > 0:
        shrinkage = _Z**2 / weight
        centre, half_width = (
            (mean + shrinkage / 2) / (1 + shrinkage),
            math.hypot(half_width, shrinkage / 2) / (1 + shrinkage),
        )
    return min(mean, centre - half_width), max(mean, centre + half_width)


def level(measure: Measure, moments: Moments) -> Level:
    """Return the mean and its interval, in the measure's own units."""
    ends = interval(measure, moments.mean, moments.error, moments.weight)
    low, high = sorted(in_own_units(measure, min(1.0, max(0.0, end))) for end in ends)
    return Level(in_own_units(measure, moments.mean), low, high, moments.count)
