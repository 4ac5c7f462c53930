"""LiveKit Agents. A call is one trace, with a span for each turn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tracegrade.assembly.dialects.genai import GenAISpan, kind_of
from tracegrade.assembly.dialects.model import ChatMessage, Outline, SpanKind, Transcript
from tracegrade.assembly.dialects.values import label, payload
from tracegrade.ingest.otlp.spans import Span, SpanEvent

_KINDS: dict[str, SpanKind] = {
    "agent_turn": "agent",
    "assistant_turn": "agent",
    "llm_request": "model",
    "function_tool": "tool",
}
_TOOL_KEYS = {"name": "name", "call.id": "id", "call.arguments": "arguments"}
_NAMES = frozenset({*_KINDS, "agent_session", "user_turn", "llm_node", "tts_node", "tts_request"})


def recognises(span: Outline) -> bool:
    return span.scope == "livekit-agents" or (span.name in _NAMES and any(key.startswith("lk.") for key in span.keys))


def read(span: Span, logs: Sequence[SpanEvent]) -> GenAISpan:
    # Speech spans name a model too, and the session calls itself a workflow.
    calls_model = "gen_ai.operation.name" in span.attributes and kind_of(span) == "model"
    return LiveKitSpan(span, _KINDS.get(span.name, "model" if calls_model else "other"), logs)


class LiveKitSpan(GenAISpan):
    """A LiveKit span. Its own attributes fill what the GenAI ones lack."""

    def __init__(self, span: Span, kind: SpanKind, logs: Sequence[SpanEvent]) -> None:
        super().__init__(span, "other" if kind == "tool" else kind, logs)
        self.kind, self.framework = kind, "livekit"
        self.is_turn = kind == "agent"
        self.interrupted = self._own("interrupted") is True
        self.agent = self.agent or label(self._own("agent_label"))
        if kind == "tool":
            named = {f"gen_ai.tool.{key}": self._own(f"function_tool.{own}") for key, own in _TOOL_KEYS.items()}
            self._read_tool({**named, **span.attributes})
            self.failed = self.failed or self._own("function_tool.is_error") is True
            self.result = self.result or payload(self._own("function_tool.output"))

    def input(self) -> Transcript | None:
        if self.is_turn:
            return self._message("user", "user_input")
        transcript = super().input()
        if transcript and self._own("input.delta"):
            transcript.continued = True
        return transcript

    def output(self) -> Transcript | None:
        return self._message("assistant", "response.text") if self.is_turn else super().output()

    def _message(self, role: str, key: str) -> Transcript | None:
        text = self._own(key)
        return Transcript([ChatMessage(role, text)]) if type(text) is str and label(text) else None

    def _own(self, key: str) -> Any:
        """Return a LiveKit attribute. Later releases put those with content under `lk.pii.`."""
        attributes = self.span.attributes
        return attributes.get(f"lk.pii.{key}", attributes.get(f"lk.{key}"))
