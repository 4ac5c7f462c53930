"""Names that senders choose: how an absent one is spelt, and how many distinct ones are kept."""

from __future__ import annotations

from collections.abc import Hashable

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
