"""Reads one span, in whichever convention it was written, as a neutral description.

A dialect is a module with `read(span, logs)`, listed in `_DIALECTS`. Its spans need a marker in `ingest.markers`.
"""

from __future__ import annotations

from collections.abc import Sequence

from tracegrade.assembly.dialects import adk, genai, openinference, openllmetry, pydantic_ai, strands, vercel
from tracegrade.assembly.dialects.reading import Reading
from tracegrade.ingest.otlp.spans import Event, Span

__all__ = ["describe"]

# The first to claim a span reads it, so a framework stands before the convention it builds on.
_DIALECTS = (openinference, adk, pydantic_ai, strands, vercel, openllmetry, genai)
_READERS = tuple(dialect.read for dialect in _DIALECTS)


def describe(span: Span, logs: Sequence[Event]) -> Reading | None:
    """Return what the span says about an agent's work, or None for an ordinary span. `logs` are in time order."""
    for read in _READERS:
        reading: Reading | None = read(span, logs)
        if reading is not None:
            return reading
    return None
