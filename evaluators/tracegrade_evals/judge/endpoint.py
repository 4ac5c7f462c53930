"""The rate limits and the circuit breaker of a judge's endpoint, shared by all its users in a process."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tracegrade_evals.judge.errors import JudgeError
from tracegrade_evals.judge.openai_api import RequestFormat

_FIRST_PAUSE_SECONDS = 5.0
_MAX_PAUSE_SECONDS = 300.0
_KEY_REFUSED_SECONDS = 30.0
_MAX_RATE_LIMIT_WAIT_SECONDS = 120.0


class CircuitBreaker:
    """Tracks an endpoint's outages. All decisions on when to try a failing judge again are made here.

    It is closed while the endpoint answers. A failure that outlasts its retries opens it for a pause, in which
    requests fail at once. After the pause it is half-open: one request at a time tests the endpoint.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outage: JudgeError | None = None
        self._paused_until = 0.0
        self._next_pause = _FIRST_PAUSE_SECONDS
        self._key_refused_until = 0.0
        self._waiting_since: float | None = None

    @property
    def closed(self) -> bool:
        return self._outage is None

    @property
    def paused_for(self) -> float:
        return max(0.0, self._paused_until - time.monotonic())

    @property
    def available(self) -> bool:
        """Whether new work should start: not during a pause, nor soon after the key was refused."""
        return time.monotonic() >= max(self._paused_until, self._key_refused_until)

    @property
    def quota_spent(self) -> bool:
        return (outage := self._outage) is not None and outage.quota_spent

    def raise_if_open(self) -> None:
        if (outage := self._outage) and (left := self.paused_for):
            raise JudgeError(outage.code, f"{outage} (paused for {left:.0f} s more)", transient=True)

    def open(self, cause: JudgeError, seconds: float | None) -> None:
        """Pause for as long as the server asked, or else for twice as long as the last time."""
        with self._lock:
            if not seconds:
                # Requests that were in flight together count as one failure.
                if self.paused_for:
                    return
                seconds, self._next_pause = self._next_pause, min(2 * self._next_pause, _MAX_PAUSE_SECONDS)
            self._outage = JudgeError(cause.code, str(cause), transient=True)
            self._outage.quota_spent = cause.quota_spent
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def close(self) -> None:
        """Record that the endpoint answered. A late answer does not shorten a pause."""
        with self._lock:
            self._waiting_since = None
            if not self.paused_for:
                self._outage, self._next_pause = None, _FIRST_PAUSE_SECONDS

    def record_refused_key(self) -> None:
        """Hold back new work, but let requests through, so that each of them reports the cause itself."""
        self._key_refused_until = time.monotonic() + _KEY_REFUSED_SECONDS

    def may_wait(self, seconds: float) -> bool:
        """Whether to wait that much longer for a rate limit. Callers share the time, so a spent quota costs it once."""
        with self._lock:
            now = time.monotonic()
            if self._waiting_since is None:
                self._waiting_since = now
            return now + seconds - self._waiting_since <= _MAX_RATE_LIMIT_WAIT_SECONDS


class JudgeEndpoint:
    """What a process knows of one model at one URL: its request format, its health and the requests in flight."""

    def __init__(self) -> None:
        self.request_format = RequestFormat()
        self.breaker = CircuitBreaker()
        self._slot_freed = threading.Condition()
        self._in_flight = 0
        self._next_start = 0.0

    @contextmanager
    def slot(self, max_concurrency: int, requests_per_minute: float | None) -> Iterator[None]:
        """Wait until the limits allow a request. Raise JudgeError while the breaker is open."""
        with self._slot_freed:
            while True:
                self.breaker.raise_if_open()
                wait = self._next_start - time.monotonic()
                if wait <= 0 and self._in_flight < (max_concurrency if self.breaker.closed else 1):
                    break
                self._slot_freed.wait(wait if wait > 0 else None)
            self._in_flight += 1
            if requests_per_minute:
                self._next_start = time.monotonic() + 60 / requests_per_minute
        try:
            yield
        finally:
            with self._slot_freed:
                self._in_flight -= 1
                self._slot_freed.notify_all()

    def delay_requests(self, seconds: float) -> None:
        """Start no request for that long."""
        with self._slot_freed:
            self._next_start = max(self._next_start, time.monotonic() + seconds)


_endpoints: dict[tuple[str, str], JudgeEndpoint] = {}


def endpoint_for(base_url: str, model: str) -> JudgeEndpoint:
    return _endpoints.get((base_url, model)) or _endpoints.setdefault((base_url, model), JudgeEndpoint())
