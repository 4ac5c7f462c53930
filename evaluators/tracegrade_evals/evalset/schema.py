"""The shapes of ADK's evalset files. Keys may be in snake or camel case, and null means absent."""

from __future__ import annotations

import difflib
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from tracegrade_evals.analysis.text.words import snake_case
from tracegrade_evals.text_cache import text_cache

_snake_key = text_cache(512)(snake_case)
_NOTES = frozenset({"comment", "description", "note", "notes"})


def is_note(key: str, value: object) -> bool:
    """Say whether a key is one of those that people add because JSON has no comments."""
    return isinstance(value, str) and (key.startswith(("_comment", "_note", "//", "$")) or key in _NOTES)


class FileModel(BaseModel):
    """The base of the objects in an evalset file. It normalises keys and rejects misspelt ones."""

    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)

    unused: ClassVar[tuple[str, ...]] = ()
    """Keys of the format that play no part in scoring."""
    open_ended: ClassVar[bool] = False
    """Whether other keys may stand here, unless they look like a typo for one that is read."""
    other_names: ClassVar[dict[str, str]] = {}
    """The names that TypeScript ports give to keys."""
    misplaced: ClassVar[dict[str, str]] = {}
    """Keys that would have no effect here, and where they belong."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields, known = cls.model_fields, {}
        for key, value in given.items():
            name = _snake_key(key)
            name = cls.other_names.get(name, name)
            if value is None or name in cls.unused or is_note(key, value):
                continue
            if name in cls.misplaced:
                raise ValueError(f"{key!r} has no effect here; it belongs {cls.misplaced[name]}")
            if name in known:
                raise ValueError(f"{name!r} is given twice, in two spellings")
            if name in fields:
                known[name] = value
            elif (close := difflib.get_close_matches(name, fields, 3, 0.75)) and set(close).isdisjoint(
                map(_snake_key, given)
            ):
                raise ValueError(f"unknown key {key!r}; did you mean {close[0]!r}?")
            elif not cls.open_ended:
                raise ValueError(f"unknown key {key!r}; the keys are {', '.join((*fields, *cls.unused))}")
        return known


class FunctionCall(FileModel):
    """A tool call."""

    unused = ("partial_args", "will_continue")
    name: str = Field(min_length=1)
    args: dict[str, Any] = {}
    id: str | None = None


class FunctionResponse(FileModel):
    """A tool's result."""

    unused = ("parts", "scheduling", "will_continue")
    name: str | None = None
    response: Any = None
    id: str | None = None


class MessagePart(FileModel):
    """One part of a message: text, a tool call or a tool's result."""

    open_ended = True
    text: str | None = None
    thought: bool = False
    function_call: FunctionCall | None = None
    function_response: FunctionResponse | None = None
    inline_data: Any = None
    file_data: Any = None


class Content(FileModel):
    """A message."""

    unused = ("role",)
    parts: list[MessagePart] = []


class InvocationEvent(FileModel):
    """A message within a turn, before its final response."""

    open_ended = True
    content: Content = Field(default_factory=Content)


class IntermediateData(FileModel):
    """A turn's tool calls and results, as two lists or as events."""

    unused = ("intermediate_responses",)
    tool_uses: list[FunctionCall] = []
    tool_responses: list[FunctionResponse] = []
    invocation_events: list[InvocationEvent] = []

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.invocation_events and (self.tool_uses or self.tool_responses):
            raise ValueError("give invocation_events, or tool_uses and tool_responses, but not both")
        return self


class RubricContent(FileModel):
    """The text of a rubric."""

    text_property: str


class RubricEntry(FileModel):
    """A rubric of a turn or a case."""

    unused = ("description",)
    rubric_id: str
    rubric_content: RubricContent
    type: str | None = None


class TurnEntry(FileModel):
    """One turn of a case, which ADK calls an invocation."""

    unused = ("creation_timestamp", "app_details", "duration", "model_duration", "tool_duration")
    invocation_id: Any = None
    user_content: Content
    final_response: Content | None = None
    intermediate_data: IntermediateData = Field(default_factory=IntermediateData)
    rubrics: list[RubricEntry] = []


class Scenario(FileModel):
    """The opening prompt and plan of a simulated user."""

    unused = ("user_persona",)
    starting_prompt: str
    conversation_plan: str


class Extension(FileModel):
    """What a case holds under its `tracegrade` key."""

    checks: dict[str, Any] = {}
    draft: bool = False
    trace_ids: list[str] = []


class SessionInput(FileModel):
    """The session that a case starts in."""

    open_ended = True
    app_name: str | None = None
    user_id: str | None = None
    session_id: str | None = None
    state: dict[str, Any] = {}
    events: list[dict[str, Any]] = []


_IN_CONFIG = dict.fromkeys(("criteria", "multi_run_config"), "in test_config.json")
_NOT_ON_A_CASE = {"checks": "under the case's `tracegrade` key", **_IN_CONFIG}


class CaseEntry(FileModel):
    """A case: a conversation or a scenario."""

    open_ended = True
    misplaced = _NOT_ON_A_CASE
    unused = ("session_id",)
    eval_id: str = Field(min_length=1)
    session_input: SessionInput = Field(default_factory=SessionInput)
    final_session_state: Any = None
    conversation: list[TurnEntry] = []
    conversation_scenario: Scenario | None = None
    rubrics: list[RubricEntry] = []
    tracegrade: Extension = Field(default_factory=Extension)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.conversation) == bool(self.conversation_scenario):
            raise ValueError("give either a conversation of one turn or more, or a conversation_scenario")
        return self


class EvalSet(FileModel):
    """A file of cases in ADK's current format."""

    open_ended = True
    misplaced: ClassVar = {"tracegrade": "on each case, or its checks in test_config.json", **_IN_CONFIG}
    eval_set_id: str
    eval_cases: list[CaseEntry] = Field(min_length=1)


class LegacyCall(FileModel):
    """An expected tool call in ADK's older format."""

    unused = ("mock_tool_output", "id")
    other_names: ClassVar = {"name": "tool_name", "args": "tool_input"}
    tool_name: str = Field(min_length=1)
    tool_input: dict[str, Any] = {}


class LegacyTurn(FileModel):
    """A turn in ADK's older format."""

    unused = ("expected_intermediate_agent_responses", "name", "id")
    query: str
    reference: str | None = None
    expected_tool_use: list[LegacyCall] = []


class LegacyCase(FileModel):
    """A named case in ADK's older format."""

    open_ended = True
    misplaced = _NOT_ON_A_CASE
    name: str = Field(min_length=1)
    data: list[LegacyTurn] = Field(min_length=1)
    initial_session: SessionInput = Field(default_factory=SessionInput)
    tracegrade: Extension = Field(default_factory=Extension)


class CodeConfig(FileModel):
    """The dotted name of a custom metric's function."""

    unused = ("args",)
    name: str


class CustomMetric(FileModel):
    """A metric that the user's own function computes."""

    unused = ("description", "metric_info")
    code_config: CodeConfig


class RunRule(FileModel):
    """A method that turns a case's runs into one number, and the least that passes."""

    method: str
    threshold: float | None = Field(default=None, ge=0, le=1)
    k: int | None = Field(default=None, ge=1)


class MultiRunConfig(FileModel):
    """How often each case runs, and how its runs are judged together."""

    num_runs: int = Field(default=1, ge=1)
    max_crashed_runs: int = Field(default=0, ge=0)
    cross_run_scoring: RunRule = Field(default_factory=lambda: RunRule(method="mean_over_invocations"))
    cross_run_scoring_by_metric: dict[str, RunRule] = {}
    cross_run_criteria: list[RunRule] = []
    custom_methods: dict[str, Any] = {}

    @field_validator("cross_run_scoring", mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"method": given} if isinstance(given, str) else given

    @field_validator("cross_run_scoring_by_metric", mode="before")
    @classmethod
    def _from_names(cls, given: Any) -> Any:
        return {name: cls._from_name(rule) for name, rule in given.items()} if isinstance(given, dict) else given


class EvalConfig(FileModel):
    """A suite's `test_config.json`."""

    unused = ("user_simulator_config", "live_model_config", "parallelism", "name", "version")
    criteria: dict[str, Any] = {}
    custom_metrics: dict[str, CustomMetric] = {}
    multi_run_config: MultiRunConfig = Field(default_factory=MultiRunConfig)
