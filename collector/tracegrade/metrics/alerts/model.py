"""The two kinds of rule, and the words that alerts share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

AGENT_LABELS = "service, environment, agent"

AGENT_TEXT = "{{ $labels.agent }} in {{ $labels.service }} ({{ $labels.environment }})"
COUNT = '{{ $value | printf "%.0f" }}'
PERCENTAGE = "{{ $value | humanizePercentage }}"


@dataclass(frozen=True)
class RecordingRule:
    """A Prometheus recording rule."""

    name: str
    expr: str


@dataclass(frozen=True)
class Alert:
    """A Prometheus alerting rule.

    `summary`, `evidence` (a path on the web port) and the values of `labels` are Go templates.
    """

    name: str
    expr: str
    severity: str
    summary: str
    description: str
    evidence: str = "/"
    wait: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)


Rule = RecordingRule | Alert


def invocations_page(*labels: str, outcome: str | None = None) -> str:
    query = [f"{name}={{{{ $labels.{name} | urlquery }}}}" for name in ("service", "environment", "agent", *labels)]
    return "/invocations?" + "&".join([*query, f"outcome={outcome}"] if outcome else query)
