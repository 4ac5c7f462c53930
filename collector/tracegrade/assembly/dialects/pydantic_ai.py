"""Pydantic AI: the GenAI conventions with its quirks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tracegrade.assembly.dialects import genai
from tracegrade.assembly.dialects.messages import add_message
from tracegrade.assembly.dialects.model import ChatMessage, Outline, ParsedSpan, SpanKind, Transcript
from tracegrade.assembly.dialects.values import as_text, label, parse, payload
from tracegrade.ingest.otlp.spans import Span, SpanEvent

_SCOPE = "pydantic-ai"
# A structured answer is asked for as a call to this tool, with a suffix when there are several types.
_ANSWER_TOOL = "final_result"


def recognises(span: Outline) -> bool:
    return span.scope == _SCOPE


def read(span: Span, logs: Sequence[SpanEvent]) -> ParsedSpan | None:
    kind: SpanKind | None = "agent" if span.name == "agent run" else genai.kind_of(span)
    return None if kind is None else _PydanticAISpan(span, kind, logs)


class _PydanticAISpan(genai.GenAISpan):
    def __init__(self, span: Span, kind: SpanKind, logs: Sequence[SpanEvent]) -> None:
        super().__init__(span, kind, logs)
        get = span.attributes.get
        self.framework = "pydantic-ai"
        self.agent = self.agent or label(get("agent_name"))
        if kind == "tool":
            # The names it used before the conventions had any.
            self.arguments = self.arguments or payload(get("tool_arguments"))
            self.result = self.result or payload(get("tool_response"))
            if self.tool.startswith(_ANSWER_TOOL):
                self.kind, self.delivers_answer = "other", True

    def input(self) -> Transcript | None:
        transcript = super().input() or self._listed_events(choices=False)
        if transcript:
            transcript.convert_answer_calls(lambda name: name.startswith(_ANSWER_TOOL))
        return transcript

    def output(self) -> Transcript | None:
        if self.kind == "agent":
            answer = self.span.attributes.get("final_result")
            found = payload(answer)
            return Transcript([ChatMessage("assistant", as_text(answer))], found.truncated) if found else None
        transcript = super().output() or self._listed_events(choices=True)
        if transcript:
            transcript.convert_answer_calls(lambda name: name.startswith(_ANSWER_TOOL))
        return transcript

    def structured_output(self) -> Any:
        return parse(self.span.attributes.get("final_result"))[0]

    def _listed_events(self, *, choices: bool) -> Transcript | None:
        """Before 1.0 a model span held its message events, the reply last, as one JSON list."""
        events, truncated = parse(self.span.attributes.get("events"))
        if type(events) is not list:
            return None
        replied = [event["message"] for event in events if type(event) is dict and "message" in event]
        transcript = Transcript([])
        for item in replied[:1] if choices else [e for e in events if type(e) is dict and "message" not in e]:
            add_message(transcript, item, "assistant" if choices else "user")
        if truncated and (choices or not replied):
            transcript.mark_truncated()
        return transcript if transcript.messages or transcript.truncated else None
