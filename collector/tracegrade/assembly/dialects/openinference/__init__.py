"""OpenInference: tells which spans are written in it, and which framework's quirks apply to them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from tracegrade.assembly.dialects.model import Outline, ParsedSpan
from tracegrade.assembly.dialects.openinference.adk import ADKSpan
from tracegrade.assembly.dialects.openinference.crewai import CrewAISpan
from tracegrade.assembly.dialects.openinference.langgraph import LangGraphSpan
from tracegrade.assembly.dialects.openinference.llamaindex import LlamaIndexSpan
from tracegrade.assembly.dialects.openinference.openai_agents import OpenAIAgentsSpan
from tracegrade.assembly.dialects.openinference.smolagents import SmolagentsSpan
from tracegrade.assembly.dialects.openinference.span import OpenInferenceSpan
from tracegrade.assembly.dialects.values import MAX_LABEL
from tracegrade.ingest.otlp.spans import Span, SpanEvent

_KIND = "openinference.span.kind"
_MODEL_KEYS = ("llm.token_count.", "llm.input_messages.", "llm.output_messages.")
_INSTRUMENTOR = re.compile(r"openinference[.-]instrumentation[.-]([\w-]{1,64})")
# A span processor may add OpenInference to these frameworks' own spans, which say more.
_NATIVE_SCOPES = ("pydantic-ai", "gcp.vertex.agent", "ai")
_FRAMEWORKS: dict[str, tuple[str, type[OpenInferenceSpan]]] = {
    "crewai": ("crewai", CrewAISpan),
    "google-adk": ("adk", ADKSpan),
    "langchain": ("langgraph", LangGraphSpan),
    "llama-index": ("llamaindex", LlamaIndexSpan),
    "openai-agents": ("openai-agents", OpenAIAgentsSpan),
    "smolagents": ("smolagents", SmolagentsSpan),
}


def recognises(span: Outline) -> bool:
    if _KIND in span.keys:
        return True
    # A span with too many attributes may have lost its kind.
    lost = span.dropped_attributes and any(key.startswith(_MODEL_KEYS) for key in span.keys)
    return lost and ("gen_ai.operation.name" not in span.keys or "openinference" in span.scope)


def read(span: Span, logs: Sequence[SpanEvent]) -> ParsedSpan | None:
    attributes = span.attributes
    framework, parsed = _framework(span.scope[:MAX_LABEL])
    if framework is None and (span.scope in _NATIVE_SCOPES or "gen_ai.input.messages" in attributes):
        return None
    return parsed(span, str(attributes.get(_KIND, "LLM")).upper(), framework)


@lru_cache(maxsize=256)
def _framework(scope: str) -> tuple[str | None, type[OpenInferenceSpan]]:
    found = _INSTRUMENTOR.search(scope)
    if found is None:
        return None, OpenInferenceSpan
    name = found[1].replace("_", "-")
    return _FRAMEWORKS.get(name, (name, OpenInferenceSpan))
