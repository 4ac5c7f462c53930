"""The OpenAI Agents SDK under OpenTelemetry's contrib instrumentation."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tracegrade.assembly.dialects import genai
from tracegrade.assembly.dialects.messages import add_message
from tracegrade.assembly.dialects.model import Outline, ParsedSpan, SpanKind, Transcript
from tracegrade.assembly.dialects.openai_handoffs import read_handoff
from tracegrade.assembly.dialects.openinference.values import without_repr
from tracegrade.assembly.dialects.values import label, parse
from tracegrade.ingest.otlp.spans import Span, SpanEvent

_SCOPE = "opentelemetry.instrumentation.openai_agents"
_DEFAULT_AGENT = "OpenAI Agent"
_CHAT_REPR = re.compile(r"\{'(?:content|role)': ")
_ITEM_REPR = re.compile(r"Response[A-Z]\w+\(\w+=")
_CALL_REPR = "ResponseFunctionToolCall("
_FIELD = re.compile(r"""\b(\w+)=('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")


def recognises(span: Outline) -> bool:
    return span.scope == _SCOPE


def read(span: Span, logs: Sequence[SpanEvent]) -> ParsedSpan | None:
    if span.attributes.get("gen_ai.operation.name") == "agent_handoff":
        parsed = _ContribSpan(span, "other", logs)
        if target := label(span.attributes.get("gen_ai.handoff.to_agent")):
            read_handoff(parsed, target)
        return parsed
    kind = genai.kind_of(span)
    return None if kind is None else _ContribSpan(span, kind, logs)


class _ContribSpan(genai.GenAISpan):
    def __init__(self, span: Span, kind: SpanKind, logs: Sequence[SpanEvent]) -> None:
        super().__init__(span, kind, logs)
        if self.agent == _DEFAULT_AGENT:
            self.agent = None

    def output(self) -> Transcript | None:
        if self.kind != "model":
            return None  # an agent's span only repeats the output of its model calls
        items, truncated = parse(self.span.attributes.get("gen_ai.output.messages"))
        first = items[0] if items and type(items) is list else None
        parts = first.get("parts") if type(first) is dict else None
        if type(parts) is not list or not any(map(_repr_in, parts)):
            return super().output()
        # A reply with no text is recorded as the Python repr of each of its items.
        transcript = Transcript([], truncated)
        for part in parts:
            text = _repr_in(part)
            if text is None:
                add_message(transcript, {"parts": [part]}, "assistant")
            elif text.startswith(_CALL_REPR):
                call = {key: parse(without_repr(f"[{value}]"))[0] for key, value in _FIELD.findall(text)}
                fields = {key: value[0] for key, value in call.items() if value and type(value) is list}
                add_message(transcript, {"parts": [{**fields, "type": "tool_call"}]}, "assistant")
            elif _CHAT_REPR.match(text):
                message = parse(without_repr(text))[0]
                if type(message) is dict:
                    add_message(transcript, message, "assistant")
                else:
                    transcript.truncated = True
        return transcript


def _repr_in(part: object) -> str | None:
    text = part.get("content") if type(part) is dict else None
    return text if type(text) is str and (_ITEM_REPR.match(text) or _CHAT_REPR.match(text)) else None
