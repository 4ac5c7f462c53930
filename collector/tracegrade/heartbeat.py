"""Lets long-running work tell its worker process that it is still making progress.

The work itself calls `heartbeat`, because a timer thread would go on beating for a worker that hangs.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

_listener: ContextVar[Callable[[], None] | None] = ContextVar("heartbeat listener", default=None)


def heartbeat() -> None:
    """Report progress. Call it every few seconds at least; it is cheap, and does nothing outside a worker."""
    if listener := _listener.get():
        listener()


def on_heartbeat(listener: Callable[[], None]) -> None:
    """Call `listener` for every heartbeat of the current thread."""
    _listener.set(listener)
