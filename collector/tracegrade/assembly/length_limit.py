"""Tells whether plain text was truncated by an attribute length limit, which leaves no mark."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from tracegrade.assembly.nodes import Node

_MIN_LIMIT = 64
_USUAL_LIMITS = frozenset(
    {2**power - less for power in range(8, 21) for less in (0, 1)} | {250, 500, *range(1000, 100_001, 1000)}
)


class LengthLimit(Struct):
    """The length limit inferred for some spans: their longest value's, if it is round or several values share it."""

    _nodes: list[Node]
    _limit: int | None = None
    _longest_seen: int = 0

    def reached_by(self, value: Any) -> bool:
        """Say whether the value is a text exactly as long as the limit."""
        if type(value) is not str or len(value) < _MIN_LIMIT:
            return False
        if self._limit is None:
            if len(value) < self._longest_seen or self._has_longer(len(value)):
                return False
            self._limit = self._find()
        return len(value) == self._limit

    def _has_longer(self, length: int) -> bool:
        """Look for a longer value, from the end, since the last model call's input is usually the longest."""
        for node in reversed(self._nodes):
            for text in node.span.attributes.values():
                if type(text) is str and len(text) > length:
                    self._longest_seen = len(text)
                    return True
        return False

    def _find(self) -> int:
        longest, shared = "", False
        for node in self._nodes:
            for text in node.span.attributes.values():
                if type(text) is str and len(text) >= len(longest) and text != longest:
                    longest, shared = text, len(text) == len(longest)
        return len(longest) if shared or len(longest) in _USUAL_LIMITS else 0
