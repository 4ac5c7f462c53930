"""Pipecat. A call is one trace, with a span for each turn. Tools have no spans."""

from __future__ import annotations

from collections.abc import Sequence

from tracegrade.assembly.dialects.declarations import read_instructions, read_toolset
from tracegrade.assembly.dialects.genai import GenAISpan
from tracegrade.assembly.dialects.messages import read_transcript
from tracegrade.assembly.dialects.model import ChatMessage, Instructions, Outline, SpanKind, Toolset, Transcript
from tracegrade.assembly.dialects.values import label
from tracegrade.ingest.otlp.spans import Span, SpanEvent

_SCOPES = frozenset({"pipecat", "pipecat.turn"})
_KINDS: dict[str, SpanKind] = {"turn": "agent", "llm": "model"}
# An attribute by which a span is known in files that name no scope.
_MARKS = {"turn": "turn.number", "llm": "gen_ai.output.type"}


def recognises(span: Outline) -> bool:
    return span.scope in _SCOPES or (not span.scope and _MARKS.get(span.name) in span.keys)


def read(span: Span, logs: Sequence[SpanEvent]) -> GenAISpan:
    return PipecatSpan(span, _KINDS.get(span.name, "other"), logs)


class PipecatSpan(GenAISpan):
    """A Pipecat span. A model's output has only its text."""

    def __init__(self, span: Span, kind: SpanKind, logs: Sequence[SpanEvent]) -> None:
        super().__init__(span, kind, logs)
        get = span.attributes.get
        self.framework, self.session = "pipecat", label(get("conversation.id"))
        self.is_turn, self.omits_requests = kind == "agent", kind == "model"
        self.interrupted = get("turn.was_interrupted") is True and not get("turn.ended_by_conversation_end")

    def input(self) -> Transcript | None:
        return read_transcript(self.span.attributes.get("input"), "user") or super().input()

    def output(self) -> Transcript | None:
        text = self.span.attributes.get("output")
        if type(text) is str and label(text):
            return Transcript([ChatMessage("assistant", text)])
        # With no text, the model either called tools or was cut off.
        return super().output() or (Transcript([], truncated=True) if self.omits_requests and not self.failed else None)

    def instructions(self) -> Instructions | None:
        return super().instructions() or read_instructions(self.span.attributes.get("system"))

    def toolset(self) -> Toolset | None:
        tools = self.span.attributes.get("tools")
        return read_toolset(tools) if tools else super().toolset()
