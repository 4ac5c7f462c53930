"""Regressions in words, for the terminal and the page."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tracegrade.store.behaviours import BEHAVIOURS
from tracegrade.store.regression_records import NEW_KIND, RATES, TOOL, Effect, Level, Measure

if TYPE_CHECKING:
    from tracegrade.regression.report import PeriodReport, RegressionReport

FEW = 30
_MEASURES = {
    Measure.PASS_RATE: "{name} pass rate fell",
    Measure.MEAN_SCORE: "{name} mean score fell",
    Measure.CALL_RATE: "Calls to {name} fell",
    **{measure: f"{row.subject} {'rose' if row.rises else 'fell'}" for measure, row in BEHAVIOURS.items()},
}


def amount(measure: Measure, value: float) -> str:
    if measure in BEHAVIOURS and (text := BEHAVIOURS[measure].text):
        return text(value)
    if measure in RATES:
        return f"{value:.1%}"
    return f"{value:.2f}" if measure is Measure.MEAN_SCORE else f"{value:,.{1 if value < 100 else 0}f}"


def with_interval(measure: Measure, level: Level) -> str:
    if not level.count:
        return quoted(measure, level)
    interval = f"{amount(measure, level.low)} to {amount(measure, level.high)}"
    return f"{amount(measure, level.value)} ({interval}, over {'only ' * is_few(level)}{level.count:,})"


def is_few(level: Level) -> bool:
    """Say whether a level rests on so few invocations that it must not be quoted without their number."""
    return level.count < FEW


def quoted(measure: Measure, level: Level) -> str:
    if not level.count:  # A new policy is expected to hold.
        return f"an expected {amount(measure, level.value)}"
    few = f" (only {level.count} invocation{'s' * (level.count != 1)})" if is_few(level) else ""
    return amount(measure, level.value) + few


def effect(period: PeriodReport) -> str:
    """Say what a release did. It is empty for a period that did not begin with a deployment."""
    words = {Effect.WORSE: "worse than", Effect.BETTER: "better than", Effect.NO_CLEAR_CHANGE: "no clear change from"}
    return f"{words[period.effect]} {period.compared_with or 'the release before'}" if period.effect else ""


def headline(evaluator: str, measure: Measure, before: Level, after: Level, now: Level) -> str:
    if evaluator.startswith(NEW_KIND):
        own, others = quoted(measure, after), quoted(measure, before)
        return f"A new kind of request passes {evaluator.removeprefix(NEW_KIND)} at {own}, and others at {others}"
    change = _MEASURES[measure].format(name=evaluator.removeprefix(TOOL))
    moved = not now.low <= after.value <= now.high and amount(measure, now.value) != amount(measure, after.value)
    since = f", now {quoted(measure, now)}" if moved else ""
    return f"{change} from {quoted(measure, before)} to {quoted(measure, after)}{since}"


def title(report: RegressionReport) -> str:
    """Return the headline of the kind of request that did worst, if only some did badly, or else of all traffic."""
    if not report.kinds:
        return headline(report.evaluator, report.measure, report.before, report.after, report.now)
    kind = report.kinds[0]
    fall = headline(report.evaluator, report.measure, kind.before, kind.after, kind.after)
    return f'{fall}{":" if report.evaluator.startswith(NEW_KIND) else " for"} requests like "{kind.name}"'


def accepted_level(measure: Measure, now: Level, release: str | None) -> str:
    """Say what accepting does, as the object of "makes"."""
    whose = f" of release {release} alone; the other releases keep theirs" if release else ""
    return f"{with_interval(measure, now)} the baseline{whose}"
