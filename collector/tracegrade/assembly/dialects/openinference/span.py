"""One span by the OpenInference specification: https://arize-ai.github.io/openinference/spec/."""

from __future__ import annotations

from typing import Any, ClassVar

from tracegrade.assembly.dialects.declarations import read_instructions, read_toolset
from tracegrade.assembly.dialects.model import (
    ChatMessage,
    Instructions,
    ParsedSpan,
    SpanKind,
    Toolset,
    Transcript,
    UnreadableSpanError,
)
from tracegrade.assembly.dialects.openinference.messages import flattened_messages, plain_message, raw_messages
from tracegrade.assembly.dialects.openinference.values import fields_of, recorded_value
from tracegrade.assembly.dialects.values import PLACEHOLDERS, as_text, indexed_items, label, parse, token_count
from tracegrade.ingest.otlp.spans import Span

_KINDS: dict[str, SpanKind] = {
    "AGENT": "agent",
    "LLM": "model",
    "TOOL": "tool",
    "RETRIEVER": "retrieval",
    "RERANKER": "retrieval",
}
_CONTINUATION_KEYS = ("previous_response_id", "conversation", "previous_interaction_id")


class OpenInferenceSpan(ParsedSpan):
    """An OpenInference span. A subclass for each framework corrects its quirks."""

    roles: ClassVar[dict[str, str]] = {}
    """A framework's own names for the roles of messages."""

    def __init__(self, span: Span, declared: str, framework: str | None) -> None:
        super().__init__(span, _KINDS.get(declared, "other"))
        self._parameters: dict[str, Any] | None = None
        get = span.attributes.get
        self.framework = framework
        self.chain = declared == "CHAIN"
        self.is_check = declared in ("GUARDRAIL", "EVALUATOR")
        self.agent = label(get("agent.name"))
        if declared == "TOOL" or (declared == "AGENT" and "tool.name" in span.attributes):
            self._read_tool()
        elif self.kind in ("model", "agent"):
            self.model = label(get("llm.response.model_name") or get("llm.model_name"))
            self.input_tokens = token_count(get("llm.token_count.prompt"))
            self.output_tokens = token_count(get("llm.token_count.completion"))
            self.finish_reason = label(get("llm.finish_reason"))
            if self.kind == "agent":
                self.agent = self.agent or label(get("graph.node.name")) or label(span.name.removesuffix(".run"))
            elif self.model is None:
                self.model = label(get("llm.request.model_name") or self._invocation_parameters().get("model"))
        self.adapt()

    def adapt(self) -> None:
        """Correct the fields for a framework's quirks."""

    def _read_tool(self) -> None:
        get = self.span.attributes.get
        name = label(get("tool.name")) or label(get("tool_call.function.name")) or label(self.span.name)
        if name is None:
            raise UnreadableSpanError("a tool span names no tool")
        self.kind, self.tool = "tool", name
        self.call_id = label(get("tool.id") or get("tool_call.id"))
        self.arguments = recorded_value(get("input.value", get("tool_call.function.arguments")))
        self.result = recorded_value(get("output.value"))

    def input(self) -> Transcript | None:
        get = self.span.attributes.get
        if self.kind != "model":
            return raw_messages(get("input.value"), "user") or plain_message(get("input.value"), "user")
        found = flattened_messages(self.span, "llm.input_messages.", "user", self.roles)
        if found is None or self.span.dropped_attributes:
            raw = raw_messages(get("input.value"), "user")
            found = raw if raw and not (found and raw.truncated) else found
        found = found or plain_message(self._prompt(), "user")
        if found and any(map(self._invocation_parameters().get, _CONTINUATION_KEYS)):
            found.continued = True
        return found

    def output(self) -> Transcript | None:
        get = self.span.attributes.get
        recorded = get("output.value")
        if self.kind != "model":
            return raw_messages(recorded, "assistant") or plain_message(recorded, "assistant")
        found = flattened_messages(self.span, "llm.output_messages.", "assistant", self.roles)
        if found and (token_count(self._invocation_parameters().get("n")) or 1) > 1:
            del found.messages[1:]
        if found is None or self.span.dropped_attributes:
            raw = raw_messages(recorded, "assistant")
            found = raw if raw and not (found and raw.truncated) else found
        return found or plain_message(get("llm.choices.0.completion.text", recorded), "assistant")

    def instructions(self) -> Instructions | None:
        if self.kind != "model":
            return None
        parameters = self._invocation_parameters()
        return read_instructions(parameters.get("system") or parameters.get("instructions"))

    def toolset(self) -> Toolset | None:
        tools = indexed_items(self.span.attributes, "llm.tools.")
        schemas = [schema for tool in tools.values() if type(schema := tool.get("tool.json_schema")) is str]
        if not schemas or self.span.dropped_attributes:
            whole = read_toolset(self._invocation_parameters().get("tools"))
            return whole or (Toolset((), truncated=True) if schemas else None)
        if not PLACEHOLDERS.isdisjoint(schemas):
            return None
        # As one text the list is read once for all the calls that repeat it.
        found = read_toolset(f"[{','.join(schemas)}]")
        return found if found and len(found.tools) == len(schemas) else read_toolset(schemas)

    def parameters(self) -> dict[str, Any] | None:
        declared, truncated = parse(self.span.attributes.get("tool.parameters"))
        if type(declared) is not dict or truncated:
            return None
        if "properties" in declared or not all(type(each) is dict for each in declared.values()):
            return declared
        # smolagents lists the properties alone.
        return {"properties": declared, "required": [name for name in declared if not declared[name].get("nullable")]}

    def documents(self) -> Transcript | None:
        attributes = self.span.attributes
        items = indexed_items(attributes, "retrieval.documents.") or indexed_items(
            attributes, "reranker.output_documents."
        )
        if not items:
            returned = recorded_value(attributes.get("output.value"))
            if returned is None:
                return None
            empty = not returned.value or (fields_of(returned) and not any(fields_of(returned).values()))
            return Transcript([] if empty else [ChatMessage("context", as_text(returned.value))], returned.truncated)
        contents = [item.get("document.content") for item in items.values()]
        texts = [text for text in contents if type(text) is str and text not in PLACEHOLDERS]
        truncated = len(texts) < len(contents) or self.span.dropped_attributes > 0
        return Transcript([ChatMessage("context", text) for text in texts], truncated)

    def _prompt(self) -> Any:
        """Return the input of a call that has no messages, under whichever name it was recorded."""
        get = self.span.attributes.get
        prompts = get("llm.prompts")
        if prompts and type(prompts) is list:
            return prompts[0]
        return get("llm.prompts.0.prompt.text", get("input.value"))

    def _invocation_parameters(self) -> dict[str, Any]:
        if self._parameters is None:
            value, truncated = parse(self.span.attributes.get("llm.invocation_parameters"))
            self._parameters = value if type(value) is dict and not truncated else {}
        return self._parameters
