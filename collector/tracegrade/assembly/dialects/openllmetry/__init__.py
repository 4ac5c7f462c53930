"""OpenLLMetry: the GenAI conventions with `traceloop.*` attributes, and the forms it used before them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tracegrade.assembly.dialects import genai
from tracegrade.assembly.dialects.endings import langchain_object, last_reply
from tracegrade.assembly.dialects.langchain_runs import CONTROL_FLOW, UNNAMED_GRAPH
from tracegrade.assembly.dialects.model import (
    ChatMessage,
    Outline,
    ParsedSpan,
    SpanKind,
    ToolReply,
    Toolset,
    Transcript,
)
from tracegrade.assembly.dialects.openllmetry import flattened, langchain
from tracegrade.assembly.dialects.values import ToolPayload, label, parse, payload, session_under, token_count
from tracegrade.ingest.otlp.spans import Span, SpanEvent

_LANGCHAIN_SCOPE = "opentelemetry.instrumentation.langchain"
_PROPERTIES = "traceloop.association.properties."
_FLATTENED_KEYS = frozenset(
    f"gen_ai.{side}.0.{field}" for side in ("prompt", "completion") for field in ("role", "content")
)
_KEYS = _FLATTENED_KEYS | {"traceloop.span.kind", "traceloop.workflow.name", "llm.request.type"}
_ENTITIES: dict[str | None, SpanKind] = {"workflow": "agent", "agent": "agent", "tool": "tool"}
# Any runnable that is called on its own is a "workflow", these included.
_CHAIN_LINKS = ("PromptTemplate", "OutputParser")
_UNKNOWN_MODEL = "unknown"


def recognises(span: Outline) -> bool:
    return span.scope == _LANGCHAIN_SCOPE or not _KEYS.isdisjoint(span.keys)


def read(span: Span, logs: Sequence[SpanEvent]) -> ParsedSpan | None:
    kind = _kind(span)
    return None if kind is None else _OpenLLMetrySpan(span, kind, logs)


def _kind(span: Span) -> SpanKind | None:
    attributes = span.attributes
    get = attributes.get
    name, entity = label(get("traceloop.entity.name")), label(get("traceloop.span.kind"))
    if name and entity == "workflow" and name.endswith(_CHAIN_LINKS):
        return "other"
    # A sub-agent's work is under a task of its name, beside an empty `invoke_agent` span.
    if name and entity == "task" and name in (get(_PROPERTIES + "lc_agent_name"), UNNAMED_GRAPH):
        return "agent"
    if "gen_ai.operation.name" in attributes:
        kind = "retrieval" if get("gen_ai.operation.name") == "vector_db_retrieve" else genai.kind_of(span)
        if kind != "other" or "llm.request.type" not in attributes:
            return kind
    if "llm.request.type" in attributes:
        request = label(get("llm.request.type")) or ""
        return "model" if request in ("chat", "completion") or genai.is_model_call(request, attributes) else "other"
    if "traceloop.span.kind" in attributes:
        return _ENTITIES.get(entity, "other")
    if not _FLATTENED_KEYS.isdisjoint(attributes) and "embed" not in span.name.lower():
        return "model"
    return genai.kind_of(span)


class _OpenLLMetrySpan(genai.GenAISpan):
    def __init__(self, span: Span, kind: SpanKind, logs: Sequence[SpanEvent]) -> None:
        super().__init__(span, kind, logs)
        get = span.attributes.get
        if kind != "other":
            self.session = session_under(span.attributes, _PROPERTIES)
        self.agent = label(get(_PROPERTIES + "lc_agent_name")) or self.agent
        if kind == "agent":
            self.agent = self.agent or label(get("traceloop.entity.name"))
        if get("gen_ai.provider.name") == "langgraph" or _PROPERTIES + "langgraph_node" in span.attributes:
            self.framework = "langgraph"
        elif self.framework == "langchain" and kind != "model":
            self.framework = None  # only the spans inside a graph's nodes tell it from a chain
        if self.failed and _is_control_flow(span):
            self.failed = False
        if kind == "model":
            models = (self.model, label(get("gen_ai.request.model") or get("llm.request.model")))
            self.model = next((model for model in models if model and model != _UNKNOWN_MODEL), None)
            if self.input_tokens is None and self.output_tokens is None:
                self.input_tokens = token_count(get("llm.usage.prompt_tokens"))
                self.output_tokens = token_count(get("llm.usage.completion_tokens"))

    def _read_tool(self, attributes: Mapping[str, Any]) -> None:
        get = attributes.get
        older = {
            "gen_ai.tool.name": get("traceloop.entity.name"),
            "gen_ai.tool.call.arguments": get("traceloop.entity.input"),
            "gen_ai.tool.call.result": get("traceloop.entity.output"),
        }
        super()._read_tool({**older, **attributes})
        outcome = langchain.tool_outcome(self.result)
        self.arguments, self.result = _without_decorator_wrapper(self.arguments), outcome.result
        self.call_id = self.call_id or outcome.call_id or label(get(_PROPERTIES + "lc_tool_call_id"))
        self.failed, self.handoff = self.failed or outcome.failed, outcome.handoff

    def input(self) -> Transcript | None:
        if self.kind == "agent":
            return super().input() or langchain.run_input(self.span.attributes.get("traceloop.entity.input"))
        return super().input() or flattened.prompt(self.span)

    def output(self) -> Transcript | None:
        if self.kind == "agent":
            return super().output() or langchain.run_answer(self.span.attributes.get("traceloop.entity.output"))
        return super().output() or flattened.completion(self.span)

    def structured_output(self) -> Any:
        return langchain_object(self.span.name, self.span.attributes.get("traceloop.entity.output"), "outputs")

    def returned_result(self) -> ToolReply | None:
        return last_reply(langchain.run_ending(self.span.attributes.get("traceloop.entity.output")))

    def toolset(self) -> Toolset | None:
        return super().toolset() or flattened.functions(self.span)

    def documents(self) -> Transcript | None:
        get = self.span.attributes.get
        output, truncated = parse(get("traceloop.entity.output") or get("gen_ai.task.output"))
        found = output.get("documents") if type(output) is dict else None
        if type(found) is not list:
            return super().documents()
        return Transcript([ChatMessage("context", genai.document_text(document)) for document in found], truncated)


def _is_control_flow(span: Span) -> bool:
    raised = (span.attributes.get("error.type"), *(event.attributes.get("exception.type") for event in span.events))
    return any(type(name) is str and name.endswith(CONTROL_FLOW) for name in raised)


def _without_decorator_wrapper(arguments: ToolPayload | None) -> ToolPayload | None:
    """Unwrap the `@tool` decorator's `args` and `kwargs`. The former lack names, so they count as truncated."""
    wrapper = arguments and arguments.value
    if arguments is None or type(wrapper) is not dict or wrapper.keys() != {"args", "kwargs"}:
        return arguments
    if wrapper["args"]:
        return ToolPayload(wrapper, truncated=True)
    named = payload(wrapper["kwargs"])
    return named and ToolPayload(named.value, arguments.truncated)
