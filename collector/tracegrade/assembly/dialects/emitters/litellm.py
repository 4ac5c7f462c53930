"""LiteLLM's `otel` callback, in the library and in the proxy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from tracegrade.assembly.dialects.emitters.span import Emitter, EmitterSpan
from tracegrade.assembly.dialects.messages import read_transcript
from tracegrade.assembly.dialects.model import SpanKind, ToolRequest, Transcript
from tracegrade.assembly.dialects.openinference.values import without_repr
from tracegrade.assembly.dialects.values import indexed_items, label, parse, token_count
from tracegrade.ingest.otlp.spans import Span, SpanEvent

# Under an application's span, each call overwrites that span's attributes, and only this child is the call's own.
_RAW_REQUEST = "raw_gen_ai_request"
_MODEL_CALLS = ("completion", "text_completion", "responses")
_OTHER_CALLS = ("embedding", "image_generation", "moderation", "rerank", "speech", "transcription")


class LiteLLMSpan(EmitterSpan):
    """A span from LiteLLM."""

    emitter = Emitter(
        "litellm",
        scopes=("litellm",),
        keys=("litellm.call_id",),
        kind_key="llm.request.type",
        kinds={
            prefix + call: "model" if call in _MODEL_CALLS else "other"
            for call in (*_MODEL_CALLS, *_OTHER_CALLS)
            for prefix in ("", "a")
        },
        metadata=("metadata.",),
    )

    @classmethod
    def kind_of(cls, span: Span) -> SpanKind | None:
        if span.name == _RAW_REQUEST:
            return "model" if any(key.endswith((".choices", ".stop_reason")) for key in span.attributes) else None
        return super().kind_of(span)

    def __init__(self, span: Span, kind: SpanKind, logs: Sequence[SpanEvent]) -> None:
        super().__init__(replace(span, attributes=_from_raw(span)) if span.name == _RAW_REQUEST else span, kind, logs)

    def output(self) -> Transcript | None:
        transcript = super().output()
        if transcript and transcript.messages and not (transcript.messages[0].text and self.finish_reason == "stop"):
            # These attributes number a reply's calls as if they were choices. An earlier call's may be left over.
            calls = indexed_items(self.span.attributes, "gen_ai.completion.").values()
            requests = tuple(
                ToolRequest(name, None, call.get("function_call.arguments"))
                for call in calls
                if (name := label(call.get("function_call.name")))
            )
            if len(requests) > sum(len(message.requests) for message in transcript.messages):
                transcript.messages[0].requests, transcript.messages[0].withheld = requests, False
        return transcript

    def _transcript(self, key: str, role: str) -> Transcript | None:
        messages, truncated = parse(self.span.attributes.get(key))
        if type(messages) is not list:
            return super()._transcript(key, role)
        transcript = read_transcript([_chat_message(message) for message in messages], role)
        if transcript and truncated:
            transcript.mark_truncated()
        return transcript


def _from_raw(span: Span) -> dict[str, Any]:
    """Give the conventions' names to `llm.PROVIDER.FIELD`, the reprs of an OpenAI or Anthropic request and response."""
    raw = {key.rpartition(".")[2]: without_repr(value) for key, value in span.attributes.items()}
    choices, usage = parse(raw.get("choices"))[0], parse(raw.get("usage"))[0]
    choice = choices[0] if choices and type(choices) is list and type(choices[0]) is dict else {}
    blocks = parse(raw.get("content"))[0]
    reply = choice.get("message") or ({"content": blocks} if type(blocks) is list else None)
    return {
        **{f"gen_ai.usage.{name}": count for name, count in _counts(usage).items()},
        "gen_ai.input.messages": raw.get("messages"),
        "gen_ai.output.messages": reply,
        "gen_ai.system_instructions": raw.get("system"),
        "gen_ai.tool.definitions": raw.get("tools"),
        "gen_ai.response.id": raw.get("id"),
        "gen_ai.response.model": raw.get("model"),
        "gen_ai.response.finish_reasons": choice.get("finish_reason") or raw.get("stop_reason"),
    }


def _chat_message(message: Any) -> Any:
    """Rewrite a message that has OpenAI's fields for tools beside the conventions' parts."""
    if type(message) is not dict or not (message.get("tool_calls") or message.get("tool_call_id")):
        return message
    parts = message.get("parts")
    if type(parts) is not list:
        return message
    blocks = [{**part, "text": part["content"]} if type(part) is dict and "content" in part else part for part in parts]
    return {**message, "parts": None, "content": blocks}


def _counts(usage: Any) -> dict[str, Any]:
    """Flatten a response's usage. Anthropic's `input_tokens` leaves out the cached ones."""
    counts = dict(usage) if type(usage) is dict else {}
    for details in [each for each in counts.values() if type(each) is dict]:
        counts["reasoning_tokens"] = counts.get("reasoning_tokens") or details.get("reasoning_tokens")
        counts["cache_read_tokens"] = counts.get("cache_read_tokens") or details.get("cached_tokens")
    if (sent := token_count(counts.get("input_tokens"))) is not None:
        cached = (token_count(counts.get(f"cache_{way}_input_tokens")) or 0 for way in ("read", "creation"))
        counts["input_tokens"] = sent + sum(cached)
    return counts
