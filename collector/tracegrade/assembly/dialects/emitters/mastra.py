"""Mastra's OpenTelemetry exporter."""

from __future__ import annotations

import re
from typing import Any

from tracegrade.assembly.dialects.emitters.span import Emitter, EmitterSpan
from tracegrade.assembly.dialects.messages import read_transcript
from tracegrade.assembly.dialects.model import ChatMessage, SpanKind, ToolRequest, Transcript
from tracegrade.assembly.dialects.values import as_text, label, parse
from tracegrade.ingest.otlp.spans import Span

# What stands for a tool call or its result in a recorded prompt.
_TOOL_NOTE = re.compile(r"\[tool(?:-result)?: [^\]\n]{1,200}\]")


class MastraSpan(EmitterSpan):
    """A span from Mastra."""

    emitter = Emitter(
        "mastra",
        scopes=("@mastra/otel-exporter",),
        keys=("mastra.span.type",),
        kinds={"model_generation": "other", "model_step": "other", "model_chunk": "other"},
        metadata=("mastra.metadata.",),
    )

    @classmethod
    def kind_of(cls, span: Span) -> SpanKind | None:
        # A step holds the reply, and the `chat` span inside it the prompt and the tokens.
        return "model" if "mastra.model_step.step_index" in span.attributes else super().kind_of(span)

    def input(self) -> Transcript | None:
        transcript = super().input()
        if transcript is None:
            recorded = self._own("input")
            value, truncated = parse(recorded)
            value = value.get("messages", [value]) if type(value) is dict else value
            if type(value) is list and all(type(item) is str or "role" in _fields(item) for item in value):
                transcript = read_transcript(value, "user")
            elif self.kind == "agent" and type(value) is str:
                transcript = read_transcript([value], "user")
            if transcript and truncated:
                transcript.mark_truncated()
        if transcript:
            _drop_tool_notes(transcript)
        return transcript

    def output(self) -> Transcript | None:
        value, truncated = parse(self._own("output"))
        fields = _fields(value)
        if fields.keys().isdisjoint(("text", "object", "toolCalls")):
            return super().output()
        said, calls = fields.get("text") or fields.get("object"), fields.get("toolCalls")
        requests = tuple(
            ToolRequest(name, label(call.get("toolCallId")), call.get("args", call.get("input")))
            for call in map(_fields, calls if type(calls) is list else ())
            if (name := label(call.get("toolName")))
        )
        transcript = Transcript([ChatMessage("assistant", None if said is None else as_text(said), requests)])
        if truncated:
            transcript.mark_truncated()
        return transcript

    def _own(self, side: str) -> Any:
        attributes = self.span.attributes
        return attributes.get(f"mastra.{attributes.get('mastra.span.type')}.{side}")


def _fields(value: Any) -> dict[str, Any]:
    return value if type(value) is dict else {}


def _drop_tool_notes(transcript: Transcript) -> None:
    """Remove the notes, which nobody said, and record that the earlier calls are not known."""
    for message in transcript.messages:
        if message.role == "assistant" and message.text and _TOOL_NOTE.search(message.text):
            message.text, transcript.continued = _TOOL_NOTE.sub("", message.text).strip() or None, True
        elif message.role == "tool" and not any(reply.id for reply in message.replies):
            message.text, message.replies, transcript.continued = None, (), True
