"""Regressions in words, for the terminal and the page."""

from __future__ import annotations

from tracegrade.store.behaviours import BEHAVIOURS
from tracegrade.store.regression_records import RATES, TOOL, Level, Measure

_MEASURES = {
    Measure.PASS_RATE: "{name} pass rate fell",
    Measure.MEAN_SCORE: "{name} mean score fell",
    Measure.CALL_RATE: "Calls to {name} fell",
    **{measure: f"{row.subject} {'rose' if row.rises else 'fell'}" for measure, row in BEHAVIOURS.items()},
}


def amount(measure: Measure, value: float) -> str:
    if measure in BEHAVIOURS and BEHAVIOURS[measure].text:
        return BEHAVIOURS[measure].text.format(value)
    if measure in RATES:
        return f"{value:.1%}"
    return f"{value:.2f}" if measure is Measure.MEAN_SCORE else f"{value:,.{1 if value < 100 else 0}f}"


def with_interval(measure: Measure, level: Level) -> str:
    interval = f"{amount(measure, level.low)} to {amount(measure, level.high)}"
    return f"{amount(measure, level.value)} ({interval}, over {level.count:,})"


def headline(evaluator: str, measure: Measure, before: Level, after: Level) -> str:
    change = _MEASURES[measure].format(name=evaluator.removeprefix(TOOL))
    return f"{change} from {amount(measure, before.value)} to {amount(measure, after.value)}"
