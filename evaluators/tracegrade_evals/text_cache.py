"""A memory-bounded cache for functions of trace text, which can be of any length. The service uses it too."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_MAX_CACHED_CHARS = 2_000_000


def text_cache(entries: int) -> Callable[[Function], Function]:
    """Like `lru_cache`, but emptied whenever its text arguments add up to more than a few megabytes.

    Text is counted only on a miss, so a hit costs no more than in `lru_cache`. Arguments must be positional.
    """

    def decorate(function: Function) -> Function:
        cached_chars = 0

        @lru_cache(maxsize=entries)
        @wraps(function)
        def cached(*args: object) -> object:
            nonlocal cached_chars
            size = sum([len(arg) for arg in args if isinstance(arg, (str, bytes))])
            cached_chars += size
            if cached_chars > _MAX_CACHED_CHARS:
                cached.cache_clear()
                cached_chars = size
            return function(*args)

        return cast(Function, cached)

    return decorate
