"""OpenInference: tells which spans are written in it, and which framework's quirks apply to them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tracegrade.assembly.dialects.openinference.adk import ADKReading
from tracegrade.assembly.dialects.openinference.langgraph import LangGraphReading
from tracegrade.assembly.dialects.openinference.llamaindex import LlamaIndexReading
from tracegrade.assembly.dialects.openinference.openai_agents import OpenAIAgentsReading
from tracegrade.assembly.dialects.openinference.reading import OpenInferenceReading
from tracegrade.assembly.dialects.openinference.smolagents import SmolagentsReading
from tracegrade.assembly.dialects.reading import Reading
from tracegrade.ingest.otlp.spans import Event, Span
from tracegrade_evals.text_cache import text_cache

_KIND = "openinference.span.kind"
_MODEL_KEYS = ("llm.token_count.", "llm.input_messages.", "llm.output_messages.")
_INSTRUMENTOR = re.compile(r"openinference[.-]instrumentation[.-]([\w-]{1,64})")
# A span processor may add OpenInference to these frameworks' own spans, which say more.
_NATIVE_SCOPES = ("pydantic-ai", "gcp.vertex.agent", "ai")
_FRAMEWORKS: dict[str, tuple[str, type[OpenInferenceReading]]] = {
    "google-adk": ("adk", ADKReading),
    "langchain": ("langgraph", LangGraphReading),
    "llama-index": ("llamaindex", LlamaIndexReading),
    "openai-agents": ("openai-agents", OpenAIAgentsReading),
    "smolagents": ("smolagents", SmolagentsReading),
}


def read(span: Span, logs: Sequence[Event]) -> Reading | None:
    attributes = span.attributes
    if _KIND not in attributes:
        # A span with too many attributes may have lost its kind.
        if not (span.dropped_attributes and any(key.startswith(_MODEL_KEYS) for key in attributes)):
            return None
        if "gen_ai.operation.name" in attributes and "openinference" not in span.scope:
            return None
    framework, reading = _framework(span.scope)
    if framework is None and (span.scope in _NATIVE_SCOPES or "gen_ai.input.messages" in attributes):
        return None
    return reading(span, str(attributes.get(_KIND, "LLM")).upper(), framework)


@text_cache(256)
def _framework(scope: str) -> tuple[str | None, type[OpenInferenceReading]]:
    found = _INSTRUMENTOR.search(scope)
    if found is None:
        return None, OpenInferenceReading
    name = found[1].replace("_", "-")
    return _FRAMEWORKS.get(name, (name, OpenInferenceReading))
