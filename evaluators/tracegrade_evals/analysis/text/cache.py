"""A cache for functions of senders' text, which can be of any length."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_CHARACTERS = 2_000_000


def text_cache(entries: int) -> Callable[[Function], Function]:
    """Like `lru_cache`, but it starts afresh rather than hold more than a few megabytes of text beside the latest.

    Text is counted only on a miss, so a hit costs no more than in `lru_cache`. Arguments must be positional.
    """

    def decorate(function: Function) -> Function:
        taken = 0

        @lru_cache(maxsize=entries)
        @wraps(function)
        def cached(*args: object) -> object:
            nonlocal taken
            size = sum([len(arg) for arg in args if isinstance(arg, (str, bytes))])
            taken += size
            if taken > _MOST_CHARACTERS:
                cached.cache_clear()
                taken = size
            return function(*args)

        return cast(Function, cached)

    return decorate
