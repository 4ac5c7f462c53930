"""What `doctor` reports. This is also the JSON of `/api/v1/doctor`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal


@dataclass
class Finding:
    code: str
    severity: Literal["problem", "advice"]
    """A problem costs scores; advice would make them more useful."""
    summary: str
    fix: str
    skipping: list[str] = field(default_factory=list)
    """The evaluators that skip because of it."""


@dataclass
class Arrived:
    """Of the invocations that could carry something, how many do."""

    name: str
    present: int
    of: int


@dataclass
class EvaluatorCounts:
    evaluator: str
    scored: int = 0
    skipped: int = 0
    errors: int = 0
    commonest_skip: str | None = None


@dataclass
class ServiceReport:
    service: str | None
    invocations: int
    """How many of the latest were examined."""
    frameworks: list[str]
    instrumentation: list[str]
    """The scopes of its latest spans."""
    arrives: list[Arrived]
    evaluators: list[EvaluatorCounts]
    findings: list[Finding]


@dataclass
class JudgeTrial:
    model: str
    evaluator: str
    works: bool
    seconds: float


@dataclass
class Report:
    services: list[ServiceReport]
    findings: list[Finding] = field(default_factory=list)
    """Those that belong to no one service."""
    judges: list[JudgeTrial] = field(default_factory=list)
