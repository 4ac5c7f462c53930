"""Formats counts and untrusted text for output, and bounds the values of a label."""

from __future__ import annotations

import math
from collections.abc import Hashable


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as `1 span` or `1,200 spans`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def seconds_text(seconds: float) -> str:
    """Return a duration, such as `850 ms`, `2.4 s` or `3.5 min`."""
    if abs(seconds) < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if abs(seconds) < 120 else f"{seconds / 60:,.1f} min"


def dollars_text(dollars: float) -> str:
    """Return an amount in cents, or to two significant digits if it is under ten of them."""
    places = min(8, 1 - math.floor(math.log10(abs(dollars)))) if 0 < abs(dollars) < 0.1 else 2
    return f"{'-' * (dollars < 0)}${abs(dollars):,.{places}f}"


def percent_text(share: float) -> str:
    """Format a share. Only none is 0% and only all is 100%, so that rounding never hides a failure."""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"


def printable(text: str) -> str:
    """Replace control characters, so that the text is safe in a terminal or a log line."""
    return text if text.isprintable() else "".join(char if char.isprintable() else "\ufffd" for char in text)


UNKNOWN = "unknown"
"""How metrics spell an absent value. Filters and links take it too, since they are built from metrics' labels."""
OVERFLOW = "__overflow__"


class Cap:
    """A limit on cardinality: it admits the first `limit` distinct values and no others."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._admitted: set[Hashable] = set()

    def admits(self, value: Hashable) -> bool:
        if len(self._admitted) < self._limit:
            self._admitted.add(value)
        return value in self._admitted
