"""LiteLLM's `otel` callback, in the library and in the proxy."""

from __future__ import annotations

from typing import Any

from tracegrade.assembly.dialects.emitters.span import Emitter, EmitterSpan
from tracegrade.assembly.dialects.messages import read_transcript
from tracegrade.assembly.dialects.model import ToolRequest, Transcript
from tracegrade.assembly.dialects.values import indexed_items, label, parse

_MODEL_CALLS = ("completion", "text_completion", "responses")
_OTHER_CALLS = ("embedding", "image_generation", "moderation", "rerank", "speech", "transcription")


class LiteLLMSpan(EmitterSpan):
    """A span from LiteLLM."""

    __slots__ = ()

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

    def output(self) -> Transcript | None:
        transcript = super().output()
        if transcript and transcript.messages:
            # These attributes number a reply's calls as if they were choices.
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


def _chat_message(message: Any) -> Any:
    """Rewrite a message that has OpenAI's fields for tools beside the conventions' parts."""
    if type(message) is not dict or not (message.get("tool_calls") or message.get("tool_call_id")):
        return message
    parts = message.get("parts")
    if type(parts) is not list:
        return message
    blocks = [{**part, "text": part["content"]} if type(part) is dict and "content" in part else part for part in parts]
    return {**message, "parts": None, "content": blocks}
