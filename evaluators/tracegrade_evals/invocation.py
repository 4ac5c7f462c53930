"""What an agent was asked, did and said in one user turn."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from tracegrade_evals._frozen import quick_init
from tracegrade_evals.tool_settings import NO_TOOL_SETTINGS, ToolSettings, ToolsLike

Approval = Literal["waiting", "granted", "denied", "unknown"]


class Need(StrEnum):
    """A kind of evidence that telemetry may withhold or cut short."""

    USER_TEXT = "user_text"
    RESPONSE = "response"
    TOOL_CALLS = "tool_calls"
    TOOL_ARGS = "tool_args"
    TOOL_RESULTS = "tool_results"
    INSTRUCTIONS = "instructions"
    TOOL_DEFINITIONS = "tool_definitions"
    CONTEXT = "context"
    HISTORY = "history"
    USAGE = "usage"
    REFERENCE = "reference"


@quick_init
@dataclass(frozen=True)
class ToolCall:
    """One call to a tool or to another agent. `args` and `result` are any JSON, or None if not recorded."""

    name: str
    args: Any = None
    result: Any = None
    _: KW_ONLY
    error: bool | None = False
    """None when the telemetry cannot signal a failure, as for a call that has no span of its own."""
    returned_null: bool = False
    """Tells a tool that returned nothing from one whose result was not recorded."""
    id: str | None = None
    agent: str | None = None
    delegation: bool = False
    """A handoff, or an agent used as a tool."""
    parent_call_id: str | None = None
    """The delegation inside which this call was made."""
    step: int | None = None
    """The position of the model call that asked for it. Calls made in parallel share a step."""
    span_id: str | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    approval: Approval | None = None
    """Set if the run paused for this call. `unknown` means that it ran after a reply that could not be read."""

    @property
    def held(self) -> bool:
        """It waits for approval or was denied, and so neither ran nor failed."""
        return self.approval in ("waiting", "denied")

    @property
    def has_result(self) -> bool:
        return self.result is not None or self.returned_null


@dataclass(frozen=True)
class ToolDefinition:
    """A tool as it was declared to the model. `parameters` is a JSON Schema."""

    name: str
    description: str | None = None
    parameters: Mapping[str, Any] | None = None
    read_only: bool | None = None
    """What its declared hints say, such as MCP's `readOnlyHint`. None if it has none."""


@dataclass(frozen=True)
class Agent:
    """The set-up of one agent that took part. `tools` is None unless the whole list was recorded."""

    name: str | None = None
    instructions: str | None = None
    tools: tuple[ToolDefinition, ...] | None = None


@quick_init
@dataclass(frozen=True)
class ModelUsage:
    """The calls to one model, but for those that failed with no tokens."""

    model: str | None = None
    calls: int = 0
    uncounted_calls: int = 0
    """Those that lack their token counts. The figures below leave them out."""
    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None
    """None if the model has no price."""


@quick_init
@dataclass(frozen=True)
class Usage:
    """Totals over the model calls, sub-agents' included."""

    model_calls: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_input_tokens: int | None = None
    """The part of `input_tokens` that was read from the provider's cache."""
    cache_write_tokens: int | None = None
    """The part of `input_tokens` that was written to it."""
    reasoning_tokens: int | None = None
    """The part of `output_tokens` that the model thought with."""
    cost_usd: float | None = field(default=None, compare=False)
    """None unless every call has a price. Like `models`, it is not compared: a new price changes no invocation."""
    models: tuple[ModelUsage, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Attachment:
    """A part of a message that is not text. Its content is not kept."""

    role: str
    modality: str
    mime_type: str | None = None


@quick_init
@dataclass(frozen=True, kw_only=True)
class Turn:
    """One user message and all that the agent did about it. None means not recorded; "" means empty."""

    id: str | None = None
    """The invocation's id. None for an earlier turn known only from history that was resent to the model."""
    user_text: str | None = None
    final_response: str | None = None
    interim_responses: tuple[str, ...] = ()
    """What agents said before the final response, such as text beside a tool call."""
    tool_calls: tuple[ToolCall, ...] = ()
    """In the order the model asked for them, sub-agents' calls included."""
    context: tuple[str, ...] = ()
    """Other text the model was given: retrieved documents, summaries, further user messages."""
    attachments: tuple[Attachment, ...] = ()
    incomplete: frozenset[Need] = frozenset()
    """Evidence that was cut short, or is known to exist but was not recorded."""
    waiting: bool = False
    """It paused for approval, and has no answer yet. It goes on in a later invocation."""

    @property
    def is_greeting(self) -> bool:
        """It is an application's scripted words in a history, which answer nobody and were never an invocation."""
        asked = self.user_text or self.attachments or Need.USER_TEXT in self.incomplete
        return bool(self.final_response) and not (asked or self.tool_calls or self.id)

    def lacks(self, need: Need) -> bool:
        """Say whether that evidence is absent from this turn, or only partly there."""
        return need in self.incomplete or (need in _TURN_LACKS and _TURN_LACKS[need](self))


@quick_init
@dataclass(frozen=True, kw_only=True)
class Invocation(Turn):
    """One user turn to its final answer, in one service, with the conversation that led to it."""

    trace_id: str | None = None
    span_id: str | None = None
    """The outermost span."""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    service: str | None = None
    environment: str | None = None
    version: str | None = None
    agent: str | None = None
    model: str | None = None
    """As the provider reported it, else as requested."""
    framework: str | None = None
    session_id: str | None = None
    user_id: str | None = None
    """The end user, as the application names them."""
    partial: bool = False
    """Some of its spans are missing."""
    doubts: tuple[str, ...] = ()
    """Why evidence in `incomplete` is a guess, as the codes of `tracegrade doctor`'s findings."""
    history: tuple[Turn, ...] = ()
    """Earlier turns, oldest first. If some may be missing, `incomplete` holds `Need.HISTORY`."""
    agents: tuple[Agent, ...] = ()
    """The outermost agent first."""
    usage: Usage = Usage()
    finish_reason: str | None = None
    """Why the last model call stopped: `length` for a token limit, `content_filter`, `error`, or `stop`."""
    response_id: str | None = None
    """The provider's id for the model response that gave the answer, or else for the last one."""
    error: str | None = None
    """The failure that ended the turn, if one did."""
    attributes: Mapping[str, str | int | float | bool] = field(default_factory=dict)
    """Plain attributes of the resource, the outermost span and the spans above it."""

    @property
    def instructions(self) -> str | None:
        """The outermost agent's instructions."""
        return self.agents[0].instructions if self.agents else None

    @property
    def turns(self) -> tuple[Turn, ...]:
        """The conversation so far, ending with this turn."""
        return (*self.history, self)

    @property
    def calls_before_pause(self) -> tuple[ToolCall, ...]:
        """The calls that ran in the waiting turns which this one resumes."""
        calls: list[ToolCall] = []
        for turn in reversed(self.history):
            if not (turn.waiting and turn.user_text == self.user_text):
                break
            calls[:0] = [call for call in turn.tool_calls if not call.held]
        return tuple(calls)

    @property
    def tool_settings(self) -> ToolSettings:
        """What the user has stated about the tools, in the config or through `with_tools`."""
        return NO_TOOL_SETTINGS

    def with_tools(self, tools: ToolsLike | None) -> Invocation:
        """Return the invocation with settings for its tools, given as in the config's `tools:`. None keeps its own."""
        if tools is None:
            return self
        settings = tools if isinstance(tools, ToolSettings) else ToolSettings(tools)
        if settings == self.tool_settings:
            return self
        return _InvocationWithSettings(**{name: getattr(self, name) for name in _FIELDS}, settings=settings)

    def tools_of(self, agent: str | None) -> tuple[ToolDefinition, ...] | None:
        """Return the tools declared to that agent, or None if they are not known."""
        for candidate in self.agents:
            if candidate.name == agent:
                return candidate.tools
        return self.agents[0].tools if agent is None and len(self.agents) == 1 else None

    def lacks(self, need: Need) -> bool:
        return need in self.incomplete or (need in _INVOCATION_LACKS and _INVOCATION_LACKS[need](self))


@quick_init
@dataclass(frozen=True, kw_only=True)
class _InvocationWithSettings(Invocation):
    """An invocation on its way to evaluators. It is a subclass so that the settings are never stored with a trace."""

    settings: ToolSettings

    @property
    def tool_settings(self) -> ToolSettings:
        return self.settings


_FIELDS = [each.name for each in fields(Invocation)]
_TURN_LACKS: dict[Need, Callable[[Turn], bool]] = {
    Need.USER_TEXT: lambda turn: turn.user_text is None,
    Need.RESPONSE: lambda turn: turn.final_response is None,
    Need.TOOL_ARGS: lambda turn: any(call.args is None for call in turn.tool_calls),
    # A handoff returns nothing, and a sub-agent's evidence is in its own calls.
    Need.TOOL_RESULTS: lambda turn: (
        not all(call.has_result or call.delegation or call.held for call in turn.tool_calls)
    ),
}
_INVOCATION_LACKS: dict[Need, Callable[[Invocation], bool]] = {
    **_TURN_LACKS,
    Need.INSTRUCTIONS: lambda invocation: invocation.instructions is None,
    Need.TOOL_DEFINITIONS: lambda invocation: all(agent.tools is None for agent in invocation.agents),
    Need.USAGE: lambda invocation: invocation.usage.input_tokens is None and invocation.usage.output_tokens is None,
    Need.TOOL_CALLS: lambda invocation: invocation.partial,
}


@dataclass(frozen=True)
class Rubric:
    """A property that a good answer or trajectory has, in words."""

    id: str
    text: str
    type: str | None = None


@dataclass(frozen=True, kw_only=True)
class Reference:
    """What a test case expects of one turn."""

    case_id: str | None = None
    user_text: str | None = None
    final_response: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    rubrics: tuple[Rubric, ...] = ()
