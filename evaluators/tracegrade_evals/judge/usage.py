"""Meters the time and tokens of each request to a judge, for budgets and metrics."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class JudgeRequest:
    """The cost of one HTTP request to a judge. `outcome` is `ok` or the code of a JudgeError."""

    outcome: str
    seconds: float
    input_tokens: int
    output_tokens: int


_meters: ContextVar[tuple[list[JudgeRequest], ...]] = ContextVar("meters", default=())


@contextmanager
def metering() -> Iterator[list[JudgeRequest]]:
    """Collect the requests made in this context. A new thread joins in through `contextvars.copy_context`."""
    requests: list[JudgeRequest] = []
    token = _meters.set((*_meters.get(), requests))
    try:
        yield requests
    finally:
        _meters.reset(token)


_reserve: ContextVar[Callable[[int], None] | None] = ContextVar("reserve", default=None)


@contextmanager
def reserving(reserve: Callable[[int], None]) -> Iterator[None]:
    """Call `reserve` before each request in this context, with the most tokens it can use. Raising stops it."""
    token = _reserve.set(reserve)
    try:
        yield
    finally:
        _reserve.reset(token)


def reserve_tokens(tokens: int) -> None:
    if reserve := _reserve.get():
        reserve(tokens)


def record_request(request: JudgeRequest) -> None:
    for meter in _meters.get():
        meter.append(request)


def estimate_tokens(text: str) -> int:
    """Estimate a token per four bytes. Counting bytes allows for scripts that take a token per character."""
    return -(-len(text.encode(errors="replace")) // 4)
