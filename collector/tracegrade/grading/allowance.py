"""Bounds the time that a hanging or crashing evaluator can take from the others."""

from __future__ import annotations

import time
from collections.abc import Callable

_SHARE_OF_TIME = 0.1
_LEAST_BURST_SECONDS = 20.0


class Allowance:
    """An evaluator may waste a burst of time, and after that a tenth of all time."""

    def __init__(self, timeout_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._burst = max(_LEAST_BURST_SECONDS, 3 * timeout_seconds)
        self._repaid_at = clock()

    def waste(self, seconds: float) -> None:
        self._repaid_at = max(self._repaid_at, self._clock() - seconds) + seconds / _SHARE_OF_TIME

    @property
    def spent(self) -> bool:
        return (self._repaid_at - self._clock()) * _SHARE_OF_TIME > self._burst
