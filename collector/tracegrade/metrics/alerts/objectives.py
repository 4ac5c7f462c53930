"""Alerts on pass-rate objectives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tracegrade.config.model import Objective
from tracegrade.metrics.alerts.model import (
    AGENT_LABELS,
    AGENT_TEXT,
    PERCENTAGE,
    Alert,
    RecordingRule,
    Rule,
    invocations_page,
)
from tracegrade.metrics.alerts.promql import (
    WINDOW,
    WITHOUT_WINDOW,
    first_of,
    increase,
    matcher,
    sum_of_quarter_hours,
    template_text,
)
from tracegrade.metrics.labels import label_value


class _BurnRate(NamedTuple):
    long: str
    short: str
    factor: float
    """How many times the allowed share of failures."""


_BURN_RATES = (_BurnRate("1h", "5m", 6), _BurnRate("1d", "2h", 1.5))
# The square root of a count has a standard deviation of about 0.5 at any volume, so this is three of them.
_BEYOND_CHANCE = 1.5
_SCORES = "outcome:tracegrade_scores:increase"


def objective_rules(objectives: Mapping[str, Objective], job: str) -> list[Rule]:
    if not objectives:
        return []
    evaluators = sorted({objective.evaluator or name for name, objective in objectives.items()})
    scores = f'{{{matcher("evaluator", evaluators)}, outcome=~"pass|fail"}}'
    counter, by = f"tracegrade_evaluations_total{scores}", f"{AGENT_LABELS}, evaluator, outcome"
    quarter_hours = f"outcome:tracegrade_evaluations:increase15m{scores}"
    return [
        *(RecordingRule(_SCORES + window, increase(counter, window, by, job)) for window in ("5m", "1h")),
        *(RecordingRule(_SCORES + window, sum_of_quarter_hours(quarter_hours, window)) for window in ("2h", "1d")),
        *(_alert(name, objective) for name, objective in objectives.items()),
    ]


def _alert(name: str, objective: Objective) -> Alert:
    matchers = [matcher("evaluator", [objective.evaluator or name])]
    for label in ("service", "environment", "agent"):
        if values := getattr(objective, label):
            matchers.append(matcher(label, [label_value(value) for value in values]))
    return Alert(
        "TracegradeObjectiveBurning",
        first_of({burn.long: _burning(objective, ", ".join(matchers), burn) for burn in _BURN_RATES}),
        template_text(objective.severity),
        f"{{{{ $labels.evaluator }}}} of {AGENT_TEXT} passed {PERCENTAGE} in the last {WINDOW}, "
        f"against a target of {objective.target * 100:.10g}%",
        "More invocations fail than the objective allows, and by more than chance explains.",
        invocations_page("evaluator", outcome="fail"),
        wait="2m",
        labels={"objective": template_text(name), **WITHOUT_WINDOW},
    )


def _burning(objective: Objective, matchers: str, burn: _BurnRate) -> str:
    """The pass rate over the long window, where it is too low."""

    def count(window: str, outcome: str | None = None) -> str:
        chosen = f'{matchers}, outcome="{outcome}"' if outcome else matchers
        return f"sum without (outcome) ({_SCORES}{window}{{{chosen}}})"

    def pass_rate(window: str) -> str:
        return f"{count(window, 'pass')}\n  / ({count(window)} >= {objective.min_count})"

    allowed = 1 - objective.target
    # With a low target, several times the error budget would be more than everything.
    floor = max(1 - burn.factor * allowed, objective.target / 2)
    # The short window can only show a recovery. If it had to show the failures, each quiet hour would end the alert.
    return (
        f"{pass_rate(burn.long)} < {floor:.10g}\n"
        f"and sqrt({count(burn.long, 'fail')})\n"
        f"  > sqrt({allowed:.10g} * {count(burn.long)}) + {_BEYOND_CHANCE}\n"
        f"unless {pass_rate(burn.short)} >= {floor:.10g}"
    )
