"""The types into which every dialect parses a span."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from tracegrade.assembly.dialects.tokens import Tokens, read_tokens
from tracegrade.assembly.dialects.values import ToolPayload, as_text, label
from tracegrade.ingest.otlp.spans import Span
from tracegrade_evals.invocation import Attachment, ToolDefinition


class UnreadableSpanError(ValueError):
    """The span belongs to a convention but lacks what that convention requires."""


SpanKind = Literal["agent", "model", "tool", "retrieval", "other"]


class Outline(Struct, gc=False):
    """The parts of a span that decide its dialect. Spans from one line of code mostly share them."""

    scope: str
    name: str
    keys: tuple[str, ...]
    provider: str
    dropped_attributes: bool


class ToolRequest(Struct, gc=False):
    """A model's request for a tool call. `arguments` is as recorded: a value, JSON text, or None."""

    name: str
    id: str | None
    arguments: Any
    handoff: bool = False
    truncated: bool = False


class ToolReply(Struct, gc=False):
    """A tool's result as a model was shown it. `result` is as recorded: a value, JSON text, or None."""

    name: str | None
    id: str | None
    result: Any
    truncated: bool = False


class ChatMessage(Struct, gc=False):
    """A chat message. `role` is system, user, assistant, tool, or context for what a framework relays or sums up."""

    role: str
    text: str | None = None
    requests: tuple[ToolRequest, ...] = ()
    replies: tuple[ToolReply, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    withheld: bool = False
    """It had text that was not recorded."""
    finish_reason: str | None = None
    structured: bool = False
    """Its text was delivered as a tool call."""


class Transcript(Struct, gc=False):
    """The messages that a model or an agent was given, or produced."""

    messages: list[ChatMessage]
    truncated: bool = False
    """Part of it is missing from the trace."""
    continued: bool = False
    """The model also knew turns that are not in it: they were compacted, or kept by the provider."""
    joined: bool = False
    """Its one message may be several, recorded without their roles."""

    def mark_truncated(self) -> None:
        """Record that the source text was truncated, and with it the last request or reply."""
        self.truncated = True
        for last in self.messages[-1:]:
            if last.replies:
                last.replies[-1].truncated = True
            if last.requests:
                last.requests[-1].truncated = True
                if last.requests[-1].arguments is None:  # the name may be incomplete too
                    last.requests = last.requests[:-1]

    def convert_answer_calls(self, is_answer_tool: Callable[[str], bool]) -> None:
        """Turn calls to a framework's tool for structured answers into the message's text."""
        for message in self.messages:
            answers = [request.arguments for request in message.requests if is_answer_tool(request.name)]
            if answers:
                message.requests = tuple(request for request in message.requests if not is_answer_tool(request.name))
                message.withheld, message.structured = answers[0] is None, True
                message.text = None if message.withheld else as_text(answers[0])


class Instructions(Struct, frozen=True):
    """An agent's system instructions."""

    text: str | None
    truncated: bool = False


class Toolset(Struct, frozen=True):
    """The tools that a model was offered."""

    tools: tuple[ToolDefinition, ...]
    truncated: bool = False


class ParsedSpan:
    """A span in terms common to all dialects. Cheap facts are fields; costly ones are methods, called on demand."""

    framework: str | None = None
    agent: str | None = None
    session: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    finish_reason: str | None = None
    tool = ""
    call_id: str | None = None
    arguments: ToolPayload | None = None
    result: ToolPayload | None = None
    # An agent used as a tool answers its caller; one that is handed the turn answers the user.
    delegation = False
    handoff = False
    first_of_several = False
    """It is the handoff that was made, of several that the model asked for at once."""
    delivers_answer = False
    """It ran `tool` only to validate or convert a structured answer, and is no tool call."""
    # A chain is no agent, but may hold a turn's question and answer. It becomes one if an agent's step is in it.
    chain = False
    is_agent_step = False
    # The emitter marks each turn of a conversation with such a span. The user may interrupt its answer.
    is_turn = False
    interrupted = False
    # A model call whose output leaves out the tools that it asked for.
    omits_requests = False
    # A chain that only its name calls an agent. It becomes one if it holds a run's work.
    named_agent = False
    # A guardrail or an evaluator, and the span on which a guardrail stopped the turn.
    is_check = False
    blocked = False

    def __init__(self, span: Span, kind: SpanKind) -> None:
        self.span, self.kind = span, kind
        self.failed: bool | None = span.failed

    def become_agent(self) -> None:
        self.kind = "agent"

    def tokens(self) -> Tokens:
        return read_tokens(self.input_tokens, self.output_tokens, self.span.attributes)

    def input(self) -> Transcript | None:
        return None

    def output(self) -> Transcript | None:
        """Return a model's one reply, in however many messages, or all that an agent produced."""
        return None

    def structured_output(self) -> Any:
        """Return the object that the framework made of a model's reply."""
        return None

    def returned_result(self) -> ToolReply | None:
        """Return the tool result that an agent's run ended with: its call's id, or else the start of its text."""
        return None

    def instructions(self) -> Instructions | None:
        """Return instructions that were recorded apart from the input."""
        return None

    def toolset(self) -> Toolset | None:
        return None

    def parameters(self) -> dict[str, Any] | None:
        """Return the JSON Schema of a tool's arguments, if its own span declares one."""
        return None

    def documents(self) -> Transcript | None:
        """Return what a retrieval found, a message to each document."""
        return None


def session_of(span: Span) -> str | None:
    """Return the session under its standard names, which any span may carry."""
    attributes = span.attributes
    return label(attributes.get("gen_ai.conversation.id")) or label(attributes.get("session.id"))


def exception_message(span: Span) -> str | None:
    for event in reversed(span.events):
        if event.name == "exception":
            message = event.attributes.get("exception.message")
            if message and isinstance(message, str):
                return message
    return None
