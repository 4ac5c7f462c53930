"""The keys of the config file."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    PrivateAttr,
    model_validator,
)

from tracegrade.config.mutes import MAX_MUTES, Mute
from tracegrade.config.scores import ScoreSetting
from tracegrade.text import UNKNOWN
from tracegrade_evals import Invocation, Judge, Outcome, ToolSetting
from tracegrade_evals.safety import ALL_KINDS, SensitiveKind

_DAILY_TOKENS = 2_000_000

Share = Annotated[float, Field(ge=0, le=1)]
Seconds = Annotated[float, Field(ge=0)]
Days = Annotated[float, Field(ge=0, le=36_500)]


class Section(BaseModel):
    """The base of the config's sections: frozen, with unknown keys rejected."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, value: Any) -> Any:
        return {} if value is None else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _texts(value: Any) -> Any:
    for item in _listed(value):
        if not isinstance(item, str):
            # YAML reads 1.10 as the number 1.1, so the text that was meant is already lost.
            raise ValueError(f"{item!r} is not text; put it in quotes")
    return _listed(value)


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("it must be an http:// or https:// URL")
    return url


def _names_the_trace(url: str) -> str:
    if "{trace_id}" not in url:
        raise ValueError("it must hold {trace_id}")
    return url


WebAddress = Annotated[str, AfterValidator(_web_address)]
Choices = Annotated[tuple[str, ...], BeforeValidator(_texts), Field(min_length=1)]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: () if value is None else _texts(value))]


class Where(Section):
    """Chooses invocations. Each key that is set must match one of its values."""

    service: Choices | None = None
    environment: Choices | None = None
    version: Choices | None = None
    agent: Choices | None = None
    model: Choices | None = None
    attributes: dict[str, Annotated[tuple[str | bool | int | float, ...], BeforeValidator(_listed)]] = {}

    def matches(self, invocation: Invocation) -> bool:
        for key in ("service", "environment", "version", "agent", "model"):
            choices = getattr(self, key)
            if choices and (getattr(invocation, key) or UNKNOWN) not in choices:
                return False
        return all(invocation.attributes.get(key) in choices for key, choices in self.attributes.items())


class EvaluatorEntry(Section):
    """When an evaluator runs. Any other key is one of its own options."""

    model_config = ConfigDict(extra="allow")

    type: str | None = None
    enabled: bool = True
    sample_rate: Share = 1.0
    where: Where | None = None
    timeout_seconds: Annotated[float, Field(gt=0)] = 5.0
    escalate: bool | Choices = False
    concurrency: Annotated[int, Field(ge=1, le=64)] = 1

    @model_validator(mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return {"enabled": value} if isinstance(value, bool) else value


class Traces(Section):
    """How long to wait for spans and later turns, and what share of the traffic to grade."""

    grace_seconds: Seconds = 10
    idle_seconds: Seconds = 300
    late_seconds: Seconds = 3600
    conversation_seconds: Seconds = 600
    sample_rate: Share = 1.0


class Limits(Section):
    """Caps on input size, backlog, label sets and the wait for slow evaluators."""

    request_bytes: Annotated[int, Field(ge=1024, lt=2**31)] = 64 << 20
    trace_spans: Annotated[int, Field(ge=1, lt=2**30)] = 50_000
    trace_bytes: Annotated[int, Field(ge=1024, lt=2**40)] = 256 << 20
    backlog_traces: Annotated[int, Field(ge=1)] = 250_000
    label_sets: Annotated[int, Field(ge=1)] = 200
    slow_wait_seconds: Annotated[float, Field(gt=0)] = 3600


class Retention(Section):
    """How long invocations are kept, and how large the store may grow."""

    days: Days = 7
    passed_days: Days | None = None
    failed_days: Days | None = None
    max_size: Annotated[ByteSize, Field(ge=1 << 20)] | None = ByteSize(10 << 30)

    def days_for(self, *, failed: bool) -> float:
        own = self.failed_days if failed else self.passed_days
        return self.days if own is None else own


class Regressions(Section):
    """The smallest drop to report, the attributes that may explain one, and what to ignore."""

    min_drop: Annotated[float, Field(ge=0.001, le=0.5)] = 0.02
    attributes: Names = ()
    ignore: Names = ()


class JudgeSection(Judge):
    """The judge that evaluators share, with its daily token budget."""

    daily_tokens: Annotated[int, Field(ge=0, lt=2**60)] = _DAILY_TOKENS


class Emit(Section):
    """Where results are sent as OpenTelemetry events, and which of them."""

    endpoint: WebAddress
    protocol: Literal["http/protobuf", "grpc"] = "http/protobuf"
    outcomes: Annotated[frozenset[Outcome], BeforeValidator(_listed), Field(min_length=1)] = frozenset(Outcome)
    reasons: bool = True


def _one_line(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError(f"{text!r} is not one line of text")
    return text


Line = Annotated[str, AfterValidator(_one_line)]


class Objective(Section):
    """A pass rate that each matching agent should keep. `evaluator` defaults to the objective's name."""

    evaluator: Line | None = None
    target: Annotated[float, Field(gt=0, lt=1)]
    service: Choices | None = None
    environment: Choices | None = None
    agent: Choices | None = None
    severity: Line = "warning"
    min_count: Annotated[int, Field(ge=1, le=10**9)] = 20


_MASKED_BY_DEFAULT: frozenset[SensitiveKind] = frozenset({"secret", "card", "national_id"})


def _kinds(value: Any) -> Any:
    if value is None:
        return _MASKED_BY_DEFAULT
    if isinstance(value, bool):
        return ALL_KINDS if value else ()
    return value if isinstance(value, frozenset) else _listed(value)


class ExportSection(Section):
    """How test cases are exported."""

    keep: Annotated[tuple[Line, ...], BeforeValidator(lambda value: () if value is None else _listed(value))] = ()
    """The team's own addresses and names, which masking leaves as they are."""


PerMillion = Annotated[float, Field(ge=0, le=1e6, strict=True)]


class Price(Section):
    """A model's price in US dollars per million tokens. Cached tokens cost as much as other input unless stated."""

    input: PerMillion
    output: PerMillion
    cached_input: PerMillion | None = None
    cache_write: PerMillion | None = None


class Config(Section):
    """The whole config file."""

    traces: Traces = Traces()
    default_evaluators: bool = True
    evaluators: Annotated[dict[str, EvaluatorEntry], BeforeValidator(lambda value: {} if value is None else value)] = {}
    tools: Annotated[dict[Line, ToolSetting], BeforeValidator(lambda value: {} if value is None else value)] = {}
    scores: Annotated[dict[str, ScoreSetting], BeforeValidator(lambda value: {} if value is None else value)] = {}
    prices: Annotated[dict[Line, Price], BeforeValidator(lambda value: {} if value is None else value)] = {}
    evalsets: Annotated[tuple[Path, ...], BeforeValidator(lambda value: () if value is None else _listed(value))] = ()
    judge: JudgeSection | None = None
    mutes: Annotated[
        tuple[Mute, ...],
        Field(max_length=MAX_MUTES),
        BeforeValidator(lambda value: () if value is None else _listed(value)),
    ] = ()
    regressions: Regressions = Regressions()
    emit: Emit | None = None
    trace_url: Annotated[WebAddress, AfterValidator(_names_the_trace)] | None = None
    objectives: dict[Line, Objective] | None = None
    retention: Retention = Retention()
    export: ExportSection = ExportSection()
    workers: Annotated[int, Field(ge=1, le=256)] | None = None
    limits: Limits = Limits()
    mask: Annotated[frozenset[SensitiveKind], BeforeValidator(_kinds)] = _MASKED_BY_DEFAULT

    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @property
    def folder(self) -> Path:
        """Where the config's relative paths start."""
        return self._folder

    @property
    def judge_budget(self) -> int:
        return self.judge.daily_tokens if self.judge else _DAILY_TOKENS

    def located_in(self, folder: Path) -> Self:
        self._folder = folder
        return self
