"""Tells, without decoding it, whether encoded data may hold an agent's spans. Other traces are never assembled."""

from __future__ import annotations

# Every span that a dialect in `assembly.dialects` reads must contain one of these. The commonest is first.
_MARKERS = (
    b"gen_ai.",
    # OpenLLMetry
    b"traceloop.",
    b"llm.request.type",
    # Vercel AI SDK
    b"ai.generate",
    b"ai.stream",
    b"ai.toolCall",
    # Pydantic AI
    b"agent run",
    # Google ADK. Its older root and agent spans have only a name; "*\n" is protobuf's prefix for one of ten bytes.
    b"gcp.vertex.agent",
    b"*\ninvocation",
    b"agent_run [",
    # LiveKit and Pipecat
    b"lk.speech_id",
    b"lk.function_tool",
    b"turn.number",
    # OpenInference
    b"openinference.span.kind",
    b"llm.token_count.",
    b"put_messages.",
    # Emitters with names of their own
    b"spring.ai.kind",
    b"langsmith.span.kind",
    b"mastra.",
    b"raw_gen_ai_request",
    b"crewai.",
)
# The span that ends a voice call's turn, by its name with protobuf's prefix, or by an attribute.
_TURN_MARKERS = (b"*\nagent_turn", b"*\x0eassistant_turn", b"turn.number")


def has_turn_marker(encoded: bytes) -> bool:
    return any(marker in encoded for marker in _TURN_MARKERS)


def has_agent_marker(encoded: bytes) -> bool:
    return any(marker in encoded for marker in _MARKERS)
