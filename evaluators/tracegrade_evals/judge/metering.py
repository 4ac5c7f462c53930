"""What each request to a judge cost, for whoever pays."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Request:
    """One HTTP attempt. `outcome` is `ok` or the code of a JudgeError."""

    outcome: str
    seconds: float
    input_tokens: int
    output_tokens: int


_meters: ContextVar[tuple[list[Request], ...]] = ContextVar("meters", default=())


@contextmanager
def metering() -> Iterator[list[Request]]:
    """Collect the requests made in this context. A new thread joins in through `contextvars.copy_context`."""
    requests: list[Request] = []
    token = _meters.set((*_meters.get(), requests))
    try:
        yield requests
    finally:
        _meters.reset(token)


def record(request: Request) -> None:
    for meter in _meters.get():
        meter.append(request)


def estimate_tokens(text: str) -> int:
    # Counting bytes allows for scripts that take a token for each character.
    return -(-len(text.encode(errors="replace")) // 4)
