"""Strands Agents: the GenAI conventions, old or new, around Bedrock's content blocks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tracegrade.assembly.dialects import genai
from tracegrade.assembly.dialects.declarations import read_instructions, read_toolset
from tracegrade.assembly.dialects.messages import result_in_blocks
from tracegrade.assembly.dialects.model import (
    Instructions,
    Outline,
    ParsedSpan,
    SpanKind,
    Toolset,
    Transcript,
    exception_message,
)
from tracegrade.assembly.dialects.values import ToolPayload, label, payload
from tracegrade.ingest.otlp.spans import Span, SpanEvent

_PROVIDER = "strands-agents"
_TEAMS = ("invoke_swarm", "invoke_graph")
_HANDOFF_TOOL = "handoff_to_agent"
# The answer tool is named after the application's class. Its description holds this word.
_ANSWER_TOOL = "StructuredOutputTool"


def recognises(span: Outline) -> bool:
    return span.scope.startswith("strands") or span.provider == _PROVIDER


def read(span: Span, logs: Sequence[SpanEvent]) -> ParsedSpan | None:
    kind: SpanKind | None = "agent" if span.attributes.get("gen_ai.operation.name") in _TEAMS else genai.kind_of(span)
    return None if kind is None else _StrandsSpan(span, kind, logs)


class _StrandsSpan(genai.GenAISpan):
    def __init__(self, span: Span, kind: SpanKind, logs: Sequence[SpanEvent]) -> None:
        super().__init__(span, kind, logs)
        self.framework = "strands"
        if kind == "agent":
            self.input_tokens = self.output_tokens = None  # its totals run on across turns
        elif kind == "tool":
            self._read_strands_tool()

    def _read_strands_tool(self) -> None:
        if _ANSWER_TOOL in (label(self.span.attributes.get("gen_ai.tool.description")) or ""):
            self.kind, self.delivers_answer, self.result = "other", True, None
            return
        self.handoff = self.tool == _HANDOFF_TOOL
        if label(self.span.attributes.get("gen_ai.tool.status")) == "error":
            self.failed = True
        # The "tool message" of a tool's own span holds its arguments.
        self.arguments = self.arguments or payload(self._event_field("gen_ai.tool.message", "content"))
        result = self.result or payload(self._event_field("gen_ai.choice", "message"))
        # What is recorded for a tool that raised is the framework's wording of the exception.
        self.result = None if self.failed and exception_message(self.span) else result and _unwrapped(result)

    def input(self) -> Transcript | None:
        transcript = super().input()
        for message in transcript.messages if transcript else ():
            for reply in message.replies:
                reply.result = result_in_blocks(reply.result)
        return transcript

    def output(self) -> Transcript | None:
        if self.span.attributes.get("gen_ai.operation.name") in _TEAMS:
            return None  # the repr of a result object
        transcript = super().output()
        for message in transcript.messages if transcript else ():
            if self.kind == "agent" and message.text:
                message.text = message.text.removesuffix("\n")
            for request in message.requests:
                request.handoff = request.name == _HANDOFF_TOOL
        return transcript

    def instructions(self) -> Instructions | None:
        return super().instructions() or read_instructions(self.span.attributes.get("system_prompt"))

    def toolset(self) -> Toolset | None:
        # Unless definitions are opted into, only the names are recorded.
        return super().toolset() or read_toolset(self.span.attributes.get("gen_ai.agent.tools"))

    def _event_field(self, name: str, key: str) -> Any:
        return next((event.attributes.get(key) for event in self.span.events if event.name == name), None)


def _unwrapped(result: ToolPayload) -> ToolPayload | None:
    inner = payload(result_in_blocks(result.value)) if type(result.value) is list else result
    return inner and ToolPayload(inner.value, inner.truncated or result.truncated)
