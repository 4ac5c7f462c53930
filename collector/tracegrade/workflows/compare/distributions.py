"""Quantiles of the beta and t distributions. SciPy has them, but is too large to require."""

from __future__ import annotations

import math
from functools import lru_cache

_MAX_TERMS = 10_000
_MAX_STEPS = 50


def beta_quantile(tail: float, a: float, b: float) -> float:
    """Return the value below which a small share, `tail`, of Beta(a, b) lies."""
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    # Newton's method. The logarithm of the distribution function is concave in the log odds, so it converges.
    log_odds = math.log(a / b)
    for _ in range(_MAX_STEPS):
        log_x, log_rest = -_softplus(-log_odds), -_softplus(log_odds)
        log_density, x = a * log_x + b * log_rest - log_beta, math.exp(log_x)
        if x < (a + 1) / (a + b + 2):
            log_below = log_density + math.log(_continued_fraction(x, a, b) / a)
        else:
            log_below = math.log1p(-math.exp(log_density) * _continued_fraction(math.exp(log_rest), b, a) / b)
        step = (log_below - math.log(tail)) * math.exp(log_below - log_density)
        log_odds -= step
        if abs(step) < 1e-6:
            break
    return math.exp(-_softplus(-log_odds))


@lru_cache(maxsize=1024)
def t_quantile(tail: float, freedom: int) -> float:
    """Return the value above which that share of Student's t lies."""
    return math.sqrt(freedom * (1 / beta_quantile(2 * tail, freedom / 2, 0.5) - 1))


def _softplus(value: float) -> float:
    return max(value, 0) + math.log1p(math.exp(-abs(value)))


def _continued_fraction(x: float, a: float, b: float) -> float:
    """Evaluate that of the incomplete beta function, by Lentz's method."""
    upper, lower = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    value = lower
    for m in range(1, _MAX_TERMS):
        at = a + 2 * m
        for term in (m * (b - m) * x / ((at - 1) * at), -(a + m) * (a + b + m) * x / (at * (at + 1))):
            lower, upper = 1 / (1 + term * lower), 1 + term / upper
            value *= lower * upper
        if abs(lower * upper - 1) < 1e-10:
            break
    return value
