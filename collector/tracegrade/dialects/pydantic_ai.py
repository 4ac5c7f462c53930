"""Pydantic AI: the GenAI conventions with its quirks."""

from __future__ import annotations

from collections.abc import Sequence

from tracegrade.dialects import genai
from tracegrade.dialects.reading import Kind, Message, Reading, Transcript
from tracegrade.dialects.values import as_text, label, payload
from tracegrade.otlp.spans import Event, Span

MARKERS = (*genai.MARKERS, b"agent run")

_SCOPE = "pydantic-ai"
# A structured answer is asked for as a call to this tool, with a suffix when there are several types.
_ANSWER_TOOL = "final_result"


def read(span: Span, logs: Sequence[Event]) -> Reading | None:
    if span.scope != _SCOPE:
        return None
    kind: Kind | None = "agent" if span.name == "agent run" else genai.kind_of(span)
    return None if kind is None else _PydanticAIReading(span, kind, logs)


class _PydanticAIReading(genai.GenAIReading):
    __slots__ = ()

    def __init__(self, span: Span, kind: Kind, logs: Sequence[Event]) -> None:
        super().__init__(span, kind, logs)
        get = span.attributes.get
        self.framework = "pydantic-ai"
        self.agent = self.agent or label(get("agent_name"))
        if kind == "tool":
            # The names it used before the conventions had any.
            self.arguments = self.arguments or payload(get("tool_arguments"))
            self.result = self.result or payload(get("tool_response"))
            if self.tool.startswith(_ANSWER_TOOL):
                self.kind = "other"

    def output(self) -> Transcript | None:
        if self.kind == "agent":
            answer = self.span.attributes.get("final_result")
            found = payload(answer)
            return Transcript([Message("assistant", as_text(answer))], found.cut) if found else None
        transcript = super().output()
        if transcript:
            transcript.answer_through(lambda name: name.startswith(_ANSWER_TOOL))
        return transcript
