"""Limits the time that one evaluator can take from the others."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_TICK_SECONDS = 0.25
_MAX_SHARE_OF_TIME = 0.1
_MIN_BURST_SECONDS = 20.0


class DeadlineExceeded(BaseException):
    """Raised inside an evaluator that has timed out. Not an Exception, so that the evaluator does not catch it."""


class DeadlineTimer:
    """Interrupts the main thread at a deadline. One periodic signal checks it, so setting it costs no system call."""

    def __init__(self) -> None:
        self.deadline: float | None = None
        """On the monotonic clock. None while nothing is being timed."""

    @contextmanager
    def enabled(self) -> Iterator[None]:
        """Check the deadline a few times a second. Does nothing unless this is a POSIX main thread."""
        if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
            yield
            return
        handler = signal.signal(signal.SIGALRM, self._check)
        timer = signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, *timer)
            signal.signal(signal.SIGALRM, handler)

    def _check(self, *_: object) -> None:
        if self.deadline is not None and time.monotonic() > self.deadline:
            self.deadline = None
            raise DeadlineExceeded


class LostTimeBudget:
    """A leaky bucket for the time lost to an evaluator's timeouts and crashes: a burst, then a tenth of all time."""

    def __init__(self, timeout_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._burst = max(_MIN_BURST_SECONDS, 3 * timeout_seconds)
        self._empty_at = clock()

    def charge(self, seconds: float) -> None:
        self._empty_at = max(self._empty_at, self._clock() - seconds) + seconds / _MAX_SHARE_OF_TIME

    @property
    def spent(self) -> bool:
        return (self._empty_at - self._clock()) * _MAX_SHARE_OF_TIME > self._burst
