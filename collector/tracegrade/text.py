"""Counts in words."""

from __future__ import annotations

from collections.abc import Hashable


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(char if char.isprintable() else "\ufffd" for char in text)


UNKNOWN = "unknown"
"""How metrics spell an absent value. Filters and links take it too, since they are built from metrics' labels."""
OVERFLOW = "__overflow__"


class Cap:
    """Admits the first so many distinct values."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._admitted: set[Hashable] = set()

    def admits(self, value: Hashable) -> bool:
        if len(self._admitted) < self._most:
            self._admitted.add(value)
        return value in self._admitted
