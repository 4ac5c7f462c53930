"""How each measure maps to the detectors' one scale, where values run from 0 to 1 and lower is worse."""

from __future__ import annotations

import math

from tracegrade.regression.detector.tally import Tally
from tracegrade.store.regression_records import COUNTS, RATES, Level, Measure

# Counts have heavy tails, so they are compared as logarithms. This spans counts up to about 500 million.
_LOG_SPAN = 20.0
_MATERIAL_RISE = math.log(1.3) / _LOG_SPAN
_MATERIAL_SHARE_OF_CALLS = 2 / 3
_Z = 1.96


def from_count(count: int) -> float:
    return max(0.0, 1 - math.log1p(count) / _LOG_SPAN) if count > 0 else 1.0


def in_own_units(measure: Measure, value: float) -> float:
    return math.expm1((1 - value) * _LOG_SPAN) if measure in COUNTS else value


def tolerance(measure: Measure, baseline: float, min_drop: float) -> float:
    """The largest fall that is no regression."""
    if measure in COUNTS:
        return _MATERIAL_RISE
    return max(min_drop, baseline * _MATERIAL_SHARE_OF_CALLS) if measure is Measure.CALL_RATE else min_drop


def reach(measure: Measure, baseline: Tally) -> float:
    """How far from the baseline a value is believed. Counts fill a sliver of the scale, and bets must suit that."""
    return max(4 * math.sqrt(baseline.variance), 2 * _MATERIAL_RISE) + _MATERIAL_RISE if measure in COUNTS else 1.0


def interval(measure: Measure, mean: float, error: float, weight: float) -> tuple[float, float]:
    """The 95% interval. For a rate it is Wilson's, which keeps a width at 0% and 100%."""
    centre, half = mean, _Z * error
    if measure in RATES and weight > 0:
        pull = _Z**2 / weight
        centre, half = (mean + pull / 2) / (1 + pull), math.hypot(half, pull / 2) / (1 + pull)
    return min(mean, centre - half), max(mean, centre + half)


def level(measure: Measure, tally: Tally) -> Level:
    ends = interval(measure, tally.mean, tally.error, tally.weight)
    low, high = sorted(in_own_units(measure, min(1.0, max(0.0, end))) for end in ends)
    return Level(in_own_units(measure, tally.mean), low, high, tally.count)
