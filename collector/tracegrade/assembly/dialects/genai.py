"""The OpenTelemetry GenAI conventions, with content on the span, in its events or in log records."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from tracegrade.assembly.dialects.declarations import read_instructions, read_toolset
from tracegrade.assembly.dialects.messages import add_flat_message, read_standard_transcript, read_transcript
from tracegrade.assembly.dialects.model import (
    ChatMessage,
    Instructions,
    Outline,
    ParsedSpan,
    SpanKind,
    Toolset,
    Transcript,
    UnreadableSpanError,
)
from tracegrade.assembly.dialects.values import MAX_LABEL, ToolPayload, as_text, label, parse, payload, token_count
from tracegrade.ingest.otlp.spans import Span, SpanEvent

_KINDS: dict[str, SpanKind] = {
    "invoke_agent": "agent",
    "invoke_workflow": "agent",
    "chat": "model",
    "generate_content": "model",
    "text_completion": "model",
    "execute_tool": "tool",
    "retrieval": "retrieval",
}
_MODEL_KEYS = frozenset(("gen_ai.request.model", "gen_ai.response.model"))
_CALL_KEYS = (
    "gen_ai.input.messages",
    "gen_ai.output.messages",
    "gen_ai.completion",
    "gen_ai.completion.0.role",
    "gen_ai.response.finish_reasons",
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
)
# Models that hold no conversation, and steps that repeat the model and the totals of the calls inside them.
_OTHER_OPERATIONS = re.compile(
    "embed|rerank|retriev|search|moderat|image|video|speech|transcri|translat|ocr|tts|stt|token|batch"
    "|agent|task|tool|step|workflow|chain|cycle|handoff|guardrail|memory|eval",
    re.IGNORECASE,
)
# Events that hold what could as well be the span's attributes.
_DETAILS_EVENTS = ("gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion")
_CHOICE_EVENT = "gen_ai.choice"
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_CONTINUATION_KEYS = (
    "gen_ai.conversation.compacted",
    "gen_ai.request.previous_response.id",
    "gen_ai.request.previous_response_id",
    "openai.request.previous_response_id",
)
_INSTRUCTION_REFERENCES = frozenset({"gen_ai.system_instructions_ref", "gen_ai.system_instructions.ref"})
# Each holds the address of content that was uploaded to external storage.
CONTENT_REFERENCES = _INSTRUCTION_REFERENCES | {
    f"gen_ai.{name}{mark}ref" for name in ("input.messages", "output.messages", "tool.definitions") for mark in "_."
}
# A word in the instrumentation scope's name, and the framework that it indicates.
_FRAMEWORKS = {
    "langchain": "langchain",
    "langgraph": "langgraph",
    "openai_agents": "openai-agents",
    "llamaindex": "llamaindex",
    "crewai": "crewai",
    "autogen": "autogen",
    "semantic_kernel": "semantic-kernel",
    "agent_framework": "agent-framework",
    "openai": "openai",
}


def recognises(span: Outline) -> bool:
    return "gen_ai." in "".join(span.keys)


def read(span: Span, logs: Sequence[SpanEvent]) -> ParsedSpan | None:
    kind = kind_of(span)
    return None if kind is None else GenAISpan(span, kind, logs)


def kind_of(span: Span) -> SpanKind | None:
    """Return the span's kind by the GenAI conventions, or None if it has none of their attributes."""
    attributes = span.attributes
    operation = attributes.get("gen_ai.operation.name")
    if type(operation) is str:
        return _KINDS.get(operation) or ("model" if is_model_call(operation, attributes) else "other")
    if "gen_ai." not in "".join(attributes):
        return None
    # The operation is set first, so it is the first to be evicted from a full span. Early emitters never set it.
    named = _KINDS.get(span.name.partition(" ")[0])
    if named is not None:
        return named
    if "gen_ai.tool.name" in attributes:
        return "tool"
    return "model" if "gen_ai.request.model" in attributes and "embed" not in span.name.lower() else "other"


def is_model_call(operation: str, attributes: Mapping[str, Any]) -> bool:
    """Recognise a call under an operation name of the emitter's own: it names a model, and has messages or a reply."""
    if _MODEL_KEYS.isdisjoint(attributes) or _OTHER_OPERATIONS.search(operation):
        return False
    return any(map(attributes.get, _CALL_KEYS))


class GenAISpan(ParsedSpan):
    """A span in the GenAI conventions. Frameworks that build on them subclass it."""

    def __init__(self, span: Span, kind: SpanKind, logs: Sequence[SpanEvent]) -> None:
        ParsedSpan.__init__(self, span, kind)
        self._logs = logs
        attributes = span.attributes
        self._sources: Sequence[Mapping[str, Any]] = (attributes,)
        if logs or span.events:
            details = [_fields(event) for event in (*span.events, *logs) if event.name in _DETAILS_EVENTS]
            if details:
                self._sources = (attributes, *details)
                attributes = {key: value for source in reversed(self._sources) for key, value in source.items()}
        get = attributes.get
        self.framework = _framework(span.scope[:MAX_LABEL])
        if "gen_ai.agent.name" in attributes:
            self.agent = label(attributes["gen_ai.agent.name"])
        if get("error.type"):
            self.failed = True
        if kind == "tool":
            self._read_tool(attributes)
            return
        self.model = label(get("gen_ai.response.model") or get("gen_ai.request.model"))
        self.input_tokens = token_count(get("gen_ai.usage.input_tokens", get("gen_ai.usage.prompt_tokens")))
        self.output_tokens = token_count(get("gen_ai.usage.output_tokens", get("gen_ai.usage.completion_tokens")))
        if reasons := get("gen_ai.response.finish_reasons"):
            reasons = parse(reasons)[0]
            self.finish_reason = label(reasons[0] if reasons and type(reasons) is list else reasons)
        if kind == "agent" and self.agent is None and span.name.startswith("invoke_agent "):
            self.agent = label(span.name.partition(" ")[2])

    def _read_tool(self, attributes: Mapping[str, Any]) -> None:
        get = attributes.get
        name = label(get("gen_ai.tool.name")) or label(self.span.name.partition("execute_tool ")[2])
        if name is None:
            raise UnreadableSpanError("a tool span names no tool")
        self.tool = name
        self.call_id = label(get("gen_ai.tool.call.id"))
        arguments, result = get("gen_ai.tool.call.arguments"), get("gen_ai.tool.call.result")
        if arguments is None and result is None:
            arguments, result = get("input.value"), get("output.value")
        if arguments == result == "{}":  # what some emitters write with content off
            return
        self.arguments, self.result = _without_langchain_wrapper(payload(arguments)), payload(result)

    def input(self) -> Transcript | None:
        transcript = self._transcript("gen_ai.input.messages", "user") or self._input_events()
        transcript = transcript or self._oldest_form("gen_ai.prompt", "user")
        if transcript and any(map(self.span.attributes.get, _CONTINUATION_KEYS)):
            transcript.continued = True
        return transcript

    def output(self) -> Transcript | None:
        transcript = self._transcript("gen_ai.output.messages", "assistant") or self._choice_event()
        transcript = transcript or self._oldest_form("gen_ai.completion", "assistant")
        if transcript and len(transcript.messages) > 1 and self.kind == "model":
            transcript.messages = self._first_candidate(transcript.messages)
        return transcript

    def instructions(self) -> Instructions | None:
        found = None
        for source in self._sources:
            found = read_instructions(source.get("gen_ai.system_instructions")) or found
            if found and not found.truncated:
                break
            if found is None and not source.keys().isdisjoint(_INSTRUCTION_REFERENCES):
                found = Instructions(None, truncated=True)
        return found

    def toolset(self) -> Toolset | None:
        # Where content goes to events, the span's own list lacks the parameters.
        for source in reversed(self._sources):
            if "gen_ai.tool.definitions" in source:
                return read_toolset(source["gen_ai.tool.definitions"])
        return None

    def documents(self) -> Transcript | None:
        found = payload(self.span.attributes.get("gen_ai.retrieval.documents"))
        if found is None:
            return None
        documents = found.value if type(found.value) is list else [found.value]
        # The convention requires only an id and a score, which tell nothing of what the model read.
        bare = any(type(document) is dict and document.keys() <= {"id", "score"} for document in documents)
        return Transcript([ChatMessage("context", document_text(item)) for item in documents], found.truncated or bare)

    def _transcript(self, key: str, role: str) -> Transcript | None:
        found = None
        for source in self._sources:
            found = read_standard_transcript(source.get(key), role) or found
            if found and not found.truncated:
                break
        return found

    def _oldest_form(self, key: str, role: str) -> Transcript | None:
        return next((_prompt_or_completion(source[key], role) for source in self._sources if key in source), None)

    def _first_candidate(self, messages: list[ChatMessage]) -> list[ChatMessage]:
        """Keep the first of several alternative replies, whole even where an emitter split it over messages."""
        if (token_count(self.span.attributes.get("gen_ai.request.choice.count")) or 1) > 1:
            return messages[:1]
        for index, message in enumerate(messages):
            if message.text and message.finish_reason:
                return messages[: index + 1] + [later for later in messages[index + 1 :] if later.requests]
        return messages

    def _input_events(self) -> Transcript | None:
        events = [event for event in self.span.events if event.name in _MESSAGE_EVENTS]
        truncated = self.span.dropped_events > 0
        if not events:
            events = [event for event in self._logs if event.name in _MESSAGE_EVENTS]
            # Only its time gives a log record's place in the conversation.
            times = [event.time for event in events if event.name != "gen_ai.system.message"]
            truncated = any(earlier == later for earlier, later in pairwise(times))
        transcript = Transcript([], truncated)
        for event in events:
            add_flat_message(transcript, _fields(event), _MESSAGE_EVENTS[event.name])
        return transcript if events else None

    def _choice_event(self) -> Transcript | None:
        choices = [_fields(event) for event in (*self.span.events, *self._logs) if event.name == _CHOICE_EVENT]
        if not choices:
            return None
        choice = next((choice for choice in reversed(choices) if not choice.get("index")), choices[0])
        message = choice.get("message", choice)
        transcript = Transcript([])
        fields = message if type(message) is dict else {"content": message}
        add_flat_message(transcript, {"tool_calls": choice.get("tool_calls"), **fields}, "assistant")
        transcript.messages[-1].finish_reason = label(choice.get("finish_reason"))
        return transcript


def _fields(event: SpanEvent) -> Mapping[str, Any]:
    """Return an event's content, which a log record may hold in its body and a span event in one attribute."""
    body = parse(event.attributes.get("gen_ai.event.content") if event.body is None else event.body)[0]
    return {**event.attributes, **body} if type(body) is dict else event.attributes


def _prompt_or_completion(recorded: Any, role: str) -> Transcript | None:
    """Read the first conventions' one attribute for each side: OpenAI chat messages, or just the text."""
    value, truncated = parse(recorded)
    first = value[0] if value and type(value) is list else value
    if type(first) is dict and "role" in first:
        return read_transcript(recorded, role)
    if payload(recorded) is None:
        return None
    transcript = Transcript([], truncated)
    add_flat_message(transcript, {"content": as_text(recorded)}, role)
    return transcript


def document_text(document: Any) -> str:
    fields = document if type(document) is dict else {}
    return as_text(fields.get("content") or fields.get("text") or fields.get("page_content") or document)


def _without_langchain_wrapper(arguments: ToolPayload | None) -> ToolPayload | None:
    """Take a tool's arguments out of the wrapper in which LangChain's callbacks record them."""
    if arguments is None or type(arguments.value) is not dict or "input_str" not in arguments.value:
        return arguments
    wrapper = arguments.value
    if arguments.truncated and "kwargs" not in wrapper:
        return ToolPayload(wrapper.get("inputs"), truncated=True)
    if "inputs" not in wrapper or "kwargs" not in wrapper:
        return arguments
    return payload(wrapper["input_str"] if wrapper["inputs"] is None else wrapper["inputs"])


@lru_cache(maxsize=256)
def _framework(scope: str) -> str | None:
    return next((name for word, name in _FRAMEWORKS.items() if word in scope.lower()), None)
