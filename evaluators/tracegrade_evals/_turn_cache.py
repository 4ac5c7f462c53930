"""Lets evaluators share work done on a turn."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from tracegrade_evals.invocation import Invocation, Turn

TurnT = TypeVar("TurnT", bound=Turn)
T = TypeVar("T")

_MEMORY = "_derived"
_of_latest_invocation: dict[str, Any] = {}


def cached_on_turn(derive: Callable[[TurnT], T]) -> Callable[[TurnT], T]:
    """Keep a function's result, unless it is None, on the turn it was given.

    An earlier turn keeps it for as long as it lives, and an invocation until the next is graded. A batch holds
    hundreds of invocations, and memory that is used again at once is also much faster than new memory.
    """
    key = f"{derive.__module__}.{derive.__qualname__}"

    @wraps(derive)
    def cached(turn: TurnT) -> T:
        memory = turn.__dict__.get(_MEMORY)
        if memory is None:
            memory = turn.__dict__[_MEMORY] = _new_memory(turn)
        value: T | None = memory.get(key)
        if value is None:
            value = memory[key] = derive(turn)
        return value

    return cached


def _new_memory(turn: Turn) -> dict[str, Any]:
    global _of_latest_invocation
    memory: dict[str, Any] = {}
    if isinstance(turn, Invocation):
        _of_latest_invocation.clear()
        _of_latest_invocation = memory
    return memory
