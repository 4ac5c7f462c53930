"""The Vercel AI SDK: the GenAI conventions from version 7, and its own `ai.*` attributes before and beside them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tracegrade.assembly.dialects import genai
from tracegrade.assembly.dialects.declarations import read_toolset
from tracegrade.assembly.dialects.messages import add_message, result_in_blocks
from tracegrade.assembly.dialects.model import Outline, ParsedSpan, SpanKind, Toolset, Transcript, UnreadableSpanError
from tracegrade.assembly.dialects.tokens import Tokens, read_tokens
from tracegrade.assembly.dialects.values import as_text, label, parse, payload, session_under, token_count
from tracegrade.ingest.otlp.spans import Span, SpanEvent

_SCOPE = "gen_ai"
_METADATA = ("ai.settings.context.", "ai.telemetry.metadata.")
_NATIVE_KINDS: dict[str, SpanKind] = {
    **dict.fromkeys(("ai.generateText", "ai.generateObject", "ai.streamText", "ai.streamObject"), "agent"),
    **dict.fromkeys(("ai.generateText.doGenerate", "ai.generateObject.doGenerate"), "model"),
    **dict.fromkeys(("ai.streamText.doStream", "ai.streamObject.doStream"), "model"),
    "ai.toolCall": "tool",
}
_CACHE_COUNTS = re.compile(r'"cache_?(read|creation|write)_?input_?tokens": ?(\d+)', re.IGNORECASE)
_CACHE_KEYS = {
    "read": "gen_ai.usage.cache_read_tokens",
    **dict.fromkeys(("creation", "write"), "gen_ai.usage.cache_write_tokens"),
}


def recognises(span: Outline) -> bool:
    return "ai.operationId" in span.keys or span.name in _NATIVE_KINDS or _is_marked(span, span.keys)


def read(span: Span, logs: Sequence[SpanEvent]) -> ParsedSpan | None:
    operation = span.attributes.get("ai.operationId")
    kind = _NATIVE_KINDS.get(operation if type(operation) is str else span.name)
    if kind is not None:
        return _NativeSpan(span, kind, logs)
    kind = genai.kind_of(span) if _is_marked(span, span.attributes) else None
    return None if kind is None else _VercelSpan(span, kind, logs)


def _is_marked(span: Span | Outline, keys: Iterable[str]) -> bool:
    """Recognise the SDK's GenAI spans. Under an application's own tracer, only the outermost has the SDK's metadata."""
    return span.scope == _SCOPE or (span.name.startswith("invoke_agent") and any(k.startswith(_METADATA) for k in keys))


class _VercelSpan(genai.GenAISpan):
    def __init__(self, span: Span, kind: SpanKind, logs: Sequence[SpanEvent]) -> None:
        super().__init__(span, kind, logs)
        get = span.attributes.get
        self.framework = "vercel-ai"
        self.session = session_under(span.attributes, *_METADATA)
        # The span's name holds the model, never the agent.
        self.agent = label(get("gen_ai.agent.name") or get("ai.telemetry.functionId"))


class _NativeSpan(_VercelSpan):
    """A span with the SDK's own `ai.*` attributes. Of several names for one fact, the newest is tried first."""

    def __init__(self, span: Span, kind: SpanKind, logs: Sequence[SpanEvent]) -> None:
        super().__init__(span, kind, logs)
        self.model = label(self._first("ai.response.model")) or self.model or label(self._first("ai.model.id"))
        self.finish_reason = label(self._first("ai.response.finishReason", "ai.finishReason")) or self.finish_reason
        if self.input_tokens is None:
            self.input_tokens = token_count(self._first("ai.usage.inputTokens", "ai.usage.promptTokens"))
        if self.output_tokens is None:
            self.output_tokens = token_count(self._first("ai.usage.outputTokens", "ai.usage.completionTokens"))

    def tokens(self) -> Tokens:
        """Before version 6, the input leaves out Anthropic's cached tokens, which only its own metadata has in full."""
        reported, provider = self.span.attributes, label(self._first("ai.model.provider")) or ""
        apart = (
            ("anthropic" in provider or "bedrock" in provider)
            and "ai.usage.inputTokenDetails.noCacheTokens" not in reported
            and "gen_ai.usage.cache_read.input_tokens" not in reported
        )
        if apart and type(metadata := reported.get("ai.response.providerMetadata")) is str:
            found = {_CACHE_KEYS[way.lower()]: count for way, count in _CACHE_COUNTS.findall(metadata)}
            reported = {**found, **reported}
        return read_tokens(self.input_tokens, self.output_tokens, reported, cache_apart=apart)

    def _read_tool(self, attributes: Mapping[str, Any]) -> None:
        name = label(self._first("ai.toolCall.name", "gen_ai.tool.name"))
        if name is None:
            raise UnreadableSpanError("a tool span names no tool")
        self.tool = name
        self.call_id = label(self._first("ai.toolCall.id", "gen_ai.tool.call.id"))
        self.arguments = payload(self._first("ai.toolCall.args", "ai.toolCall.input", "gen_ai.tool.call.arguments"))
        self.result = payload(self._first("ai.toolCall.result", "ai.toolCall.output", "gen_ai.tool.call.result"))

    def input(self) -> Transcript | None:
        prompt, truncated = parse(self._first("ai.prompt.messages", "ai.prompt"))
        if type(prompt) is dict:
            system, given = prompt.get("system"), prompt.get("messages") or prompt.get("prompt") or []
            prompt = [{"role": "system", "content": system}] if system and type(system) is str else []
            prompt += given if type(given) is list else [given]
        if type(prompt) is not list:
            return Transcript([], truncated=True) if truncated else super().input()
        transcript = Transcript([])
        for item in prompt:
            add_message(transcript, _standard_message(item), "user")
        if truncated:
            transcript.mark_truncated()
        return transcript

    def output(self) -> Transcript | None:
        text = self._first("ai.response.object", "ai.response.text", "ai.result.object", "ai.result.text")
        # The outer span lists the calls of every step, which the steps' own spans already tell.
        calls, truncated = parse(
            self._first("ai.response.toolCalls", "ai.result.toolCalls") if self.kind == "model" else None
        )
        if text is None and calls is None:
            return super().output()
        parts: list[Any] = [as_text(text)] if text else []
        parts += [_tool_call(call) for call in calls if type(call) is dict] if type(calls) is list else []
        transcript = Transcript([])
        add_message(transcript, {"parts": parts}, "assistant")
        if truncated:
            transcript.mark_truncated()
        return transcript

    def toolset(self) -> Toolset | None:
        return read_toolset(self._first("ai.prompt.tools")) or super().toolset()

    def _first(self, *keys: str) -> Any:
        attributes = self.span.attributes
        return next((attributes[key] for key in keys if attributes.get(key) is not None), None)


def _standard_message(item: Any) -> Any:
    if type(item) is not dict or type(item.get("content")) is not list:
        return item
    return {"role": item.get("role"), "parts": [_standard_part(part) for part in item["content"]]}


def _standard_part(part: Any) -> Any:
    kind = part.get("type") if type(part) is dict else None
    if kind == "tool-call":
        return _tool_call(part)
    if kind != "tool-result":
        return part
    output = part.get("output", part.get("result"))
    if "output" in part and type(output) is dict and "value" in output:
        output = result_in_blocks(output["value"]) if output.get("type") == "content" else output["value"]
        output = "null" if output is None else output
    return {"type": "tool_call_response", "id": part.get("toolCallId"), "name": part.get("toolName"), "result": output}


def _tool_call(call: dict[str, Any]) -> dict[str, Any]:
    return {**call, "type": "tool_call", "id": call.get("toolCallId"), "name": call.get("toolName")}
