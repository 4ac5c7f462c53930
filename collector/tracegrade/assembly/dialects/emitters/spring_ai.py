"""Spring AI's Micrometer observations."""

from __future__ import annotations

from typing import Any

from tracegrade.assembly.dialects.emitters.span import Emitter, EmitterSpan
from tracegrade.assembly.dialects.model import ChatMessage, SpanKind, Transcript
from tracegrade.assembly.dialects.values import parse
from tracegrade.ingest.otlp.spans import Span


class SpringAISpan(EmitterSpan):
    """A span from Spring AI."""

    emitter = Emitter(
        "spring-ai",
        scopes=("org.springframework.boot",),
        keys=("spring.ai.kind",),
        kind_key="spring.ai.kind",
        kinds={"chat_client": "agent", "tool_call": "tool", "advisor": "other"},
        names={
            "tool": {
                "gen_ai.tool.name": "spring.ai.tool.definition.name",
                "gen_ai.tool.call.id": "spring.ai.tool.call.id",
                "gen_ai.tool.call.arguments": "spring.ai.tool.call.arguments",
                "gen_ai.tool.call.result": "spring.ai.tool.call.result",
            },
            "retrieval": {"gen_ai.retrieval.documents": "db.vector.query.response.documents"},
        },
        metadata=("spring.ai.chat.client.",),
    )

    @classmethod
    def kind_of(cls, span: Span) -> SpanKind | None:
        get = span.attributes.get
        searched = get("spring.ai.kind") == "vector_store" and get("db.operation.name") == "query"
        return "retrieval" if searched else super().kind_of(span)

    def _oldest_form(self, key: str, role: str) -> Transcript | None:
        """Read the messages' texts, which are recorded without their roles."""
        recorded = next((source[key] for source in self._sources if key in source), None)
        texts = _texts(recorded)
        if texts is None:
            found = super()._oldest_form(key, role)
            if found and role == "user" and isinstance(text := parse(recorded)[0], str) and "\n" in text:
                found.truncated = found.joined = True
            return found
        if role == "assistant":
            return Transcript([ChatMessage(role, texts[0])]) if texts and texts[0] else None
        if not texts or not texts[-1]:
            return None  # it ends in a tool's result, which has no text
        earlier = [ChatMessage("context", text) for text in texts[:-1] if text]
        return Transcript([*earlier, ChatMessage(role, texts[-1])], continued=bool(earlier))


def _texts(recorded: Any) -> list[str] | None:
    """Return a list of texts. As one attribute it looks like JSON, but nothing in it is escaped."""
    if type(recorded) is list:
        return recorded if all(type(text) is str for text in recorded) else None
    if type(recorded) is str and recorded.startswith('["') and recorded.endswith('"]'):
        return recorded[2:-2].split('", "')
    return [] if recorded in ("[]", "") else None
