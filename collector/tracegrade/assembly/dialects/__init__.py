"""Reads one span, in whichever convention it was written, as a neutral description.

A dialect is a module with `read(span, logs)`, listed in `_DIALECTS`. Its spans need a marker in `ingest.markers`.
"""

from __future__ import annotations

from collections.abc import Sequence

from tracegrade.assembly.dialects import (
    adk,
    emitters,
    genai,
    livekit,
    openai_agents,
    openinference,
    openllmetry,
    pipecat,
    pydantic_ai,
    strands,
    vercel,
)
from tracegrade.assembly.dialects.genai import CONTENT_REFERENCES
from tracegrade.assembly.dialects.model import ParsedSpan
from tracegrade.ingest.otlp.spans import Span, SpanEvent

__all__ = ["CONTENT_REFERENCES", "parse_span"]

# The first dialect to recognise a span reads it, so a framework comes before the convention it builds on.
_DIALECTS = (
    openinference,
    adk,
    livekit,
    pipecat,
    pydantic_ai,
    strands,
    vercel,
    emitters,
    openllmetry,
    openai_agents,
    genai,
)
_READERS = tuple(dialect.read for dialect in _DIALECTS)


def parse_span(span: Span, logs: Sequence[SpanEvent]) -> ParsedSpan | None:
    """Parse a span of an agent's work, or return None for an ordinary span. `logs` are in time order."""
    for read in _READERS:
        parsed: ParsedSpan | None = read(span, logs)
        if parsed is not None:
            return parsed
    return None
