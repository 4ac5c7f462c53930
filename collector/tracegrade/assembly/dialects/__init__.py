"""Reads one span, in whichever convention it was written, as a neutral description.

A dialect is a module with `recognises(outline)` and `read(span, logs)`, listed in `_DIALECTS`. Its spans need a marker
in `ingest.markers`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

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
from tracegrade.assembly.dialects.model import Outline, ParsedSpan
from tracegrade.ingest.otlp.spans import Span, SpanEvent

__all__ = ["CONTENT_REFERENCES", "parse_span"]

# The first dialect to recognise and read a span decides, so a framework comes before the convention it builds on.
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
# A span with many keys has its messages flattened into them, so its outline seldom repeats.
_MAX_CACHED_KEYS = 32
_MAX_CACHED_BYTES = 50_000
_Reader = Callable[[Span, Sequence[SpanEvent]], ParsedSpan | None]


def parse_span(span: Span, logs: Sequence[SpanEvent]) -> ParsedSpan | None:
    """Parse a span of an agent's work, or return None for an ordinary span. `logs` are in time order."""
    attributes = span.attributes
    provider = attributes.get("gen_ai.provider.name") or attributes.get("gen_ai.system")
    readers = _cached_readers if len(attributes) <= _MAX_CACHED_KEYS and span.size <= _MAX_CACHED_BYTES else _readers
    for read in readers(span.scope, span.name, str(provider), span.dropped_attributes > 0, *attributes):
        parsed = read(span, logs)
        if parsed is not None:
            return parsed
    return None


def _readers(scope: str, name: str, provider: str, dropped_attributes: bool, *keys: str) -> Iterable[_Reader]:
    outline = Outline(scope, name, keys, provider, dropped_attributes)
    return (dialect.read for dialect in _DIALECTS if dialect.recognises(outline))


@lru_cache(maxsize=512)
def _cached_readers(*outline: Any) -> Iterable[_Reader]:
    return tuple(_readers(*outline))
