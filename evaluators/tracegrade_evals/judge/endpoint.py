"""The limits and the health of an endpoint, shared by all its users in a process."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tracegrade_evals.judge.dialect import Dialect
from tracegrade_evals.judge.errors import JudgeError

_FIRST_PAUSE_SECONDS = 5.0
_LONGEST_PAUSE_SECONDS = 300.0


class Endpoint:
    def __init__(self) -> None:
        self.dialect = Dialect()
        self._changed = threading.Condition()
        self._in_flight = 0
        self._next_start = 0.0
        self._paused_until = 0.0
        self._backoff = _FIRST_PAUSE_SECONDS
        self._outage: JudgeError | None = None

    @property
    def paused_for(self) -> float:
        return max(0.0, self._paused_until - time.monotonic())

    @property
    def down(self) -> bool:
        """Whether it has not answered since it was last paused."""
        return self._outage is not None

    @contextmanager
    def turn(self, max_concurrency: int, requests_per_minute: float | None) -> Iterator[None]:
        """Wait until the limits allow a request, or fail at once during a pause."""
        with self._changed:
            while True:
                if self._outage and (left := self.paused_for):
                    raise JudgeError(
                        self._outage.code, f"{self._outage} (paused for {left:.0f} s more)", transient=True
                    )
                early = self._next_start - time.monotonic()
                # After a pause, one request finds out for all whether the endpoint is back.
                if early <= 0 and self._in_flight < (1 if self.down else max_concurrency):
                    break
                self._changed.wait(early if early > 0 else None)
            self._in_flight += 1
            if requests_per_minute:
                self._next_start = time.monotonic() + 60 / requests_per_minute
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def hold(self, seconds: float) -> None:
        """Make every request wait a moment."""
        with self._changed:
            self._next_start = max(self._next_start, time.monotonic() + seconds)

    def pause(self, cause: JudgeError, seconds: float | None) -> None:
        """Turn requests away for as long as the server asked, or else for longer each time."""
        with self._changed:
            if not seconds:
                # Requests that were in flight together report one outage.
                if self.paused_for:
                    return
                seconds, self._backoff = self._backoff, min(2 * self._backoff, _LONGEST_PAUSE_SECONDS)
            self._outage = JudgeError(cause.code, str(cause), transient=True)
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)
            self._changed.notify_all()

    def answered(self) -> None:
        with self._changed:
            if not self.paused_for:
                self._outage, self._backoff = None, _FIRST_PAUSE_SECONDS


_endpoints: dict[tuple[str, str], Endpoint] = {}


def endpoint_for(base_url: str, model: str) -> Endpoint:
    return _endpoints.get((base_url, model)) or _endpoints.setdefault((base_url, model), Endpoint())
