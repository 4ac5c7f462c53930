"""Runs many tasks a stage at a time. A task is a generator that yields between its stages.

Code that goes straight from one turn to the next stays in the CPU's caches and branch predictor, and runs about a
quarter faster than when each turn goes through all the code on its own.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable
from itertools import zip_longest
from typing import TypeVar

T = TypeVar("T")
Stages = Generator[None, None, T]
"""A task that returns a `T`."""


def run_together(tasks: Iterable[Stages[None]]) -> None:
    """Run the first stage of every task, then the second, and so on."""
    deque(zip_longest(*tasks), maxlen=0)


def run_alone(task: Stages[T]) -> T:
    try:
        while True:
            next(task)
    except StopIteration as end:
        result: T = end.value
        return result
