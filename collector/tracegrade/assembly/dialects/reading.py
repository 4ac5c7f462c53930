"""What a span means, in terms that no convention owns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from tracegrade.assembly.dialects.values import Payload, as_text, label
from tracegrade.ingest.otlp.spans import Span
from tracegrade_evals.invocation import Attachment, ToolDefinition


class UnreadableSpanError(ValueError):
    """The span belongs to a convention but lacks what that convention requires."""


Kind = Literal["agent", "model", "tool", "retrieval", "other"]


class Request(Struct):
    """A model's request for a tool call. `arguments` is as recorded: a value, JSON text, or None."""

    name: str
    id: str | None
    arguments: Any
    handoff: bool = False
    cut: bool = False


class Reply(Struct):
    """A tool's result as a model was shown it. `result` is as recorded: a value, JSON text, or None."""

    name: str | None
    id: str | None
    result: Any
    cut: bool = False


class Message(Struct):
    """`role` is system, user, assistant, tool, or context for what a framework relays or sums up."""

    role: str
    text: str | None = None
    requests: tuple[Request, ...] = ()
    replies: tuple[Reply, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    withheld: bool = False
    """It had text that was not recorded."""
    finish_reason: str | None = None


class Transcript(Struct):
    messages: list[Message]
    cut: bool = False
    """Some of it was lost on the way to us."""
    continued: bool = False
    """The model also knew turns that are not in it: they were compacted, or kept by the provider."""

    def mark_cut(self) -> None:
        """Note that the text it was read from broke off in its last part."""
        self.cut = True
        for last in self.messages[-1:]:
            if last.replies:
                last.replies[-1].cut = True
            if last.requests:
                last.requests[-1].cut = True
                if last.requests[-1].arguments is None:  # the cut may have fallen inside the name
                    last.requests = last.requests[:-1]

    def answer_through(self, is_answer_tool: Callable[[str], bool]) -> None:
        """Read calls to a framework's tool for structured answers as the answers that they are."""
        for message in self.messages:
            answers = [request.arguments for request in message.requests if is_answer_tool(request.name)]
            if answers:
                message.requests = tuple(request for request in message.requests if not is_answer_tool(request.name))
                message.withheld = answers[0] is None
                message.text = None if message.withheld else as_text(answers[0])


class Instructions(Struct, frozen=True):
    text: str | None
    cut: bool = False


class Toolset(Struct, frozen=True):
    tools: tuple[ToolDefinition, ...]
    cut: bool = False


class Reading:
    """One span's facts. Cheap ones are fields; those that need parsing are methods, called only when needed."""

    __slots__ = (
        "agent",
        "agents_step",
        "arguments",
        "call_id",
        "chain",
        "delegation",
        "failed",
        "finish_reason",
        "framework",
        "handoff",
        "input_tokens",
        "kind",
        "model",
        "output_tokens",
        "result",
        "session",
        "span",
        "tool",
    )

    def __init__(self, span: Span, kind: Kind) -> None:
        self.span = span
        self.kind = kind
        self.framework: str | None = None
        self.agent: str | None = None
        self.session: str | None = None
        self.failed: bool | None = span.failed
        self.model: str | None = None
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self.finish_reason: str | None = None
        self.tool = ""
        self.call_id: str | None = None
        self.arguments: Payload | None = None
        self.result: Payload | None = None
        # An agent used as a tool answers its caller; one that is handed the turn answers the user.
        self.delegation = False
        self.handoff = False
        # A chain is no agent, but may hold a turn's question and answer. It becomes one if an agent's step is in it.
        self.chain = False
        self.agents_step = False

    def become_agent(self) -> None:
        self.kind = "agent"

    def input(self) -> Transcript | None:
        return None

    def output(self) -> Transcript | None:
        """Return a model's one reply, in however many messages, or all that an agent produced."""
        return None

    def instructions(self) -> Instructions | None:
        """Return instructions that were recorded apart from the input."""
        return None

    def toolset(self) -> Toolset | None:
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
