"""One quick pass over a text that tells which slower searches are worth making."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Screen(Generic[T]):
    """Holds an RE2 pattern for each thing sought, and tries them all in less time than `re` takes to try one.

    A hint may match more than the search that it stands for, but never less.
    """

    def __init__(self, hints: Mapping[T, str]) -> None:
        self._sought = tuple(hints)
        self._hints = tuple(hints.values())

    def __call__(self, text: str) -> list[T]:
        """Return what the text hints at, in the order of the hints."""
        found = self._compiled.Match(text.encode(errors="replace"))
        return [self._sought[at] for at in sorted(found)] if found else []

    @cached_property
    def _compiled(self) -> Any:
        import re2

        patterns = re2.Set.SearchSet()
        for hint in self._hints:
            patterns.Add(hint)
        patterns.Compile()
        return patterns
