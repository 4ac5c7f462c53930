"""What `doctor` reports. This is also the JSON of `/api/v1/doctor`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from tracegrade.workflows.train.agreement import Agreement


@dataclass
class Finding:
    """One thing that is wrong, and how to fix it. It quotes traces, so it is plain text and never Markdown."""

    code: str
    severity: Literal["problem", "advice"]
    """A problem costs scores; advice would make them more useful."""
    summary: str
    fix: str
    skipping: list[str] = field(default_factory=list)
    """The evaluators that skip because of it."""


@dataclass
class Presence:
    """How many invocations carry something, of those that could."""

    name: str
    present: int
    of: int


@dataclass
class EvaluatorCounts:
    """One evaluator's outcomes on the invocations examined."""

    evaluator: str
    scored: int = 0
    skipped: int = 0
    """Those that it could not judge."""
    not_applicable: int = 0
    errors: int = 0
    commonest_skip: str | None = None


@dataclass
class ServiceReport:
    """What arrives from one service, and what is wrong with it."""

    service: str | None
    invocations: int
    """How many of the latest were examined."""
    frameworks: list[str]
    instrumentation: list[str]
    """The scopes of its latest spans."""
    arrives: list[Presence]
    evaluators: list[EvaluatorCounts]
    findings: list[Finding]


@dataclass
class JudgeCheck:
    """Whether a judge graded a test turn, and how long it took."""

    model: str
    evaluator: str
    works: bool
    seconds: float


@dataclass
class DoctorReport:
    """All that `doctor` found."""

    services: list[ServiceReport]
    findings: list[Finding] = field(default_factory=list)
    """Those that belong to no one service."""
    judges: list[JudgeCheck] = field(default_factory=list)
    learned: list[Agreement] = field(default_factory=list)
    """How each `learned` evaluator agrees with labels that it was not trained on."""
