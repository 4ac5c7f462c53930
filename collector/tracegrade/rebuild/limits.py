"""Tells whether plain text was cut by an attribute length limit, which leaves no mark."""

from __future__ import annotations

from typing import Any

from tracegrade.rebuild.nodes import Node

_SHORTEST_LIMIT = 64
_USUAL_LIMITS = frozenset(
    {2**power - less for power in range(8, 21) for less in (0, 1)} | {250, 500, *range(1000, 100_001, 1000)}
)


class LengthLimit:
    """A limit shows as the longest value's length, when that is a round number or different values share it."""

    __slots__ = ("_limit", "_nodes")

    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = nodes
        self._limit: int | None = None

    def reached_by(self, value: Any) -> bool:
        if type(value) is not str or len(value) < _SHORTEST_LIMIT:
            return False
        if self._limit is None:
            self._limit = self._find()
        return len(value) == self._limit

    def _find(self) -> int:
        longest, shared = "", False
        for node in self._nodes:
            for text in node.span.attributes.values():
                if type(text) is str and len(text) >= len(longest) and text != longest:
                    longest, shared = text, len(text) == len(longest)
        return len(longest) if shared or len(longest) in _USUAL_LIMITS else 0
