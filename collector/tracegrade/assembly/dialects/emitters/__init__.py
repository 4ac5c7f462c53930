"""Emitters that follow the GenAI conventions in part, and have attribute names of their own for the rest."""

from __future__ import annotations

from collections.abc import Sequence

from tracegrade.assembly.dialects.emitters.any_agent import AnyAgentSpan
from tracegrade.assembly.dialects.emitters.crewai import CrewAISpan
from tracegrade.assembly.dialects.emitters.koog import KoogSpan
from tracegrade.assembly.dialects.emitters.langsmith import LangSmithSpan
from tracegrade.assembly.dialects.emitters.litellm import LiteLLMSpan
from tracegrade.assembly.dialects.emitters.mastra import MastraSpan
from tracegrade.assembly.dialects.emitters.span import EmitterSpan
from tracegrade.assembly.dialects.emitters.spring_ai import SpringAISpan
from tracegrade.assembly.dialects.model import Outline, ParsedSpan
from tracegrade.ingest.otlp.spans import Span, SpanEvent

_EMITTERS: tuple[type[EmitterSpan], ...] = (
    AnyAgentSpan,
    CrewAISpan,
    KoogSpan,
    LangSmithSpan,
    LiteLLMSpan,
    MastraSpan,
    SpringAISpan,
)
_BY_SCOPE = {scope: each for each in _EMITTERS for scope in each.emitter.scopes}
_BY_KEY = {key: each for each in _EMITTERS for key in each.emitter.keys}


def recognises(span: Outline) -> bool:
    return span.scope in _BY_SCOPE or not _BY_KEY.keys().isdisjoint(span.keys)


def read(span: Span, logs: Sequence[SpanEvent]) -> ParsedSpan | None:
    parsed = _BY_SCOPE.get(span.scope) or next(each for key, each in _BY_KEY.items() if key in span.attributes)
    kind = parsed.kind_of(span)
    return None if kind is None else parsed(span, kind, logs)
