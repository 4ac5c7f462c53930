"""Lets evaluators share work done on a turn."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

from tracegrade_evals.invocation import Turn

TurnT = TypeVar("TurnT", bound=Turn)
T = TypeVar("T")


def cached_on_turn(derive: Callable[[TurnT], T]) -> Callable[[TurnT], T]:
    """Keep a function's result on the turn it was given, for as long as that turn lives."""
    key = f"_{derive.__module__}.{derive.__qualname__}"

    @wraps(derive)
    def cached(turn: TurnT) -> T:
        memory: dict[str, T] = turn.__dict__
        if key not in memory:
            memory[key] = derive(turn)
        return memory[key]

    return cached
