"""Limits the time that one evaluator can take from the others."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

_TICK_SECONDS = 0.25
_MAX_SHARE_OF_TIME = 0.1
_MIN_BURST_SECONDS = 20.0
_AGENTS_AT_WORST = 5
_MAX_AGENTS = 1000


class DeadlineExceeded(BaseException):
    """Raised inside an evaluator that has timed out. Not an Exception, so that the evaluator does not catch it."""


class DeadlineTimer:
    """Interrupts the main thread at a deadline. One periodic signal checks it, so setting it costs no system call."""

    def __init__(self) -> None:
        self.deadline: float | None = None
        """On the monotonic clock. None while nothing is being timed."""
        self.extension: Callable[[], float] | None = None
        """Gives the seconds to add, once, when the deadline passes. Work that ends in time never pays for asking."""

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
            extension, self.extension = self.extension, None
            if extension:
                self.deadline += extension()
            if time.monotonic() > self.deadline:
                self.deadline = None
                raise DeadlineExceeded


class LostTimeBudget:
    """A leaky bucket for the time lost to timeouts and crashes: a burst, then a tenth of all time, for each agent."""

    def __init__(self, timeout_seconds: float, clock: Callable[[], float] = time.monotonic, agents: int = 1) -> None:
        self._clock, self._share = clock, agents * _MAX_SHARE_OF_TIME
        self._burst = agents * max(_MIN_BURST_SECONDS, 3 * timeout_seconds)
        self._empty_at = clock()

    def charge(self, seconds: float) -> None:
        self._empty_at = max(self._empty_at, self._clock() - seconds) + seconds / self._share

    @property
    def spent(self) -> bool:
        return (self._empty_at - self._clock()) * self._share > self._burst


class Pauses:
    """Decides for which agents one evaluator is paused.

    Each agent has a budget of its own. All share a larger one, and while that is spent, the evaluator runs only for
    the agents on which it last finished.
    """

    def __init__(self, timeout_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._timeout_seconds, self._clock = timeout_seconds, clock
        self._shared = LostTimeBudget(timeout_seconds, clock, _AGENTS_AT_WORST)
        self._own: dict[Hashable, LostTimeBudget] = {}
        self._finished: dict[Hashable, None] = {}

    def holds(self, agent: Hashable) -> bool:
        own = self._own.get(agent)
        return (own is not None and own.spent) or (self._shared.spent and agent not in self._finished)

    def note(self, agent: Hashable, lost_seconds: float) -> None:
        """Record a run, and the time that it lost, if any."""
        self._finished.pop(agent, None)
        if lost_seconds:
            own = self._own.pop(agent) if agent in self._own else LostTimeBudget(self._timeout_seconds, self._clock)
            self._own[agent] = own
            own.charge(lost_seconds)
            self._shared.charge(lost_seconds)
        else:
            self._finished[agent] = None
        for latest in (self._own, self._finished):
            if len(latest) > _MAX_AGENTS:
                del latest[next(iter(latest))]
