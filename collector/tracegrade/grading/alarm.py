"""Interrupts a built-in evaluator that runs too long, at next to no cost when none does."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_TICK_SECONDS = 0.25


class Overdue(BaseException):
    """Not an Exception, so that the interrupted code does not swallow it."""


class Alarm:
    def __init__(self) -> None:
        self.deadline: float | None = None
        """On the monotonic clock. None while nothing is being timed."""

    @contextmanager
    def ticking(self) -> Iterator[None]:
        """Check the deadline a few times a second. Only a POSIX main thread can be interrupted."""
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
            raise Overdue
