"""Empirical Bayes estimates of the means of groups, so that groups which differ only by chance are treated alike."""

from __future__ import annotations

import math
from collections.abc import Sequence

ALIKE = 1e9
"""The prior's weight when the groups show no real differences."""
_MAX_STANDARD_ERRORS = 2.5


def prior_weight(deviations: Sequence[tuple[float, float]], parents: int, variance: float) -> float:
    """Return how many values a parent's mean is worth in estimating a group's, by the method of moments.

    `deviations` has each group's weight and its distance from its parent. `variance` is that within a group.
    """
    freedom = len(deviations) - parents
    excess = sum([weight * distance * distance for weight, distance in deviations])
    excess -= variance * (freedom + math.sqrt(2 * max(0, freedom)))
    if freedom < 1 or excess <= 1e-12:
        return ALIKE
    return variance * sum([weight for weight, _ in deviations]) * freedom / len(deviations) / excess


def shrunk(weight: float, total: float, prior: float, weight_of_prior: float, variance: float) -> float:
    """Move a group's mean toward the prior, but never far beyond its own error: one group may be unlike all others."""
    if weight <= 0:
        return prior
    mean = total / weight
    move = (prior - mean) * weight_of_prior / (weight + weight_of_prior)
    if move * move * weight > _MAX_STANDARD_ERRORS**2 * variance:
        move = math.copysign(_MAX_STANDARD_ERRORS * math.sqrt(variance / weight), move)
    return mean + move
