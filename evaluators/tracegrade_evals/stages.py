"""Runs many tasks a stage at a time. A task is a generator that yields between its stages.

Code that goes straight from one turn to the next stays in the CPU's caches and branch predictor, and runs about a
quarter faster than when each turn goes through all the code on its own.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from itertools import zip_longest
from typing import TypeVar

_STEPS_PER_CALL = 8

T = TypeVar("T")
Stages = Generator[None, None, T]
"""A task that returns a `T`."""


def run_together(tasks: Sequence[Stages[None]], on_progress: Callable[[], None]) -> None:
    """Run the first stage of every task, then the second, and so on. `on_progress` is called every few steps."""
    running = [zip_longest(*tasks[at : at + _STEPS_PER_CALL]) for at in range(0, len(tasks), _STEPS_PER_CALL)]
    while running:
        current, running = running, []
        for some in current:
            on_progress()
            if next(some, None):
                running.append(some)


def run_alone(task: Stages[T]) -> T:
    try:
        while True:
            next(task)
    except StopIteration as end:
        result: T = end.value
        return result
