"""The readable output of `calibrate`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import click
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from tracegrade.cli.terminal import ProgressLine, plain
from tracegrade.text import counted
from tracegrade.workflows.calibrate.intervals import Estimate
from tracegrade.workflows.calibrate.report import CalibrationReport, Disagreement, SelfAgreement, describe
from tracegrade_evals import Outcome, Result


def with_progress(results: Iterable[Result], total: int) -> Iterator[Result]:
    """Show progress, and the first error at once, so that nobody waits out a run against a dead judge."""
    progress, errors = ProgressLine(), 0
    for count, result in enumerate(results, 1):
        yield result
        errors += result.outcome is Outcome.ERROR
        if errors == 1 and result.outcome is Outcome.ERROR:
            click.echo(f"First error: {plain(result.reason)}", err=True)
        show = progress.finish if count == total else progress.update
        show(f"Graded {count:,} of {total:,}" + (f", {errors:,} in error" if errors else ""))


def overview(report: CalibrationReport) -> RenderableType:
    scored = f"{report.scored:,} of {counted(report.invocations, 'invocation')}"
    parts: list[RenderableType] = [
        plain(
            f"{report.evaluator} scored {scored}, in {counted(report.conversations, 'conversation')}: "
            f"{report.skipped:,} skipped, {report.errors:,} in error."
        ),
        *(Text("  ") + plain(describe(each)) for each in report.unscored),
        _table(report),
        Text(f"AUROC: {_estimate(report.auroc)}"),
    ]
    if report.self_agreement:
        parts.append(Text(_repeats(report.self_agreement)))
    parts.append(Text('"Bad" is the positive class. Ranges are 95% intervals.'))
    if report.suggested and report.suggested.threshold == report.threshold:
        parts.append(Text(f"Keep the threshold at {report.threshold}: no other agrees better with these labels."))
    elif report.suggested:
        parts.append(Text("The suggested threshold's figures are from conversations that had no part in choosing it."))
    parts += map(Text, report.notes)
    if report.disagreements:
        parts.append(Text("\nWorst disagreements", style="bold"))
        parts += (line for each in report.disagreements for line in _disagreement(each))
    return Group(*parts)


def _table(report: CalibrationReport) -> Table:
    columns = {f"Threshold {report.threshold} (now)": report.figures}
    if report.suggested and report.suggested.threshold != report.threshold:
        columns[f"Threshold {report.suggested.threshold} (suggested)"] = report.suggested.held_out
    table, figures = Table("", *columns, box=box.SIMPLE_HEAD), columns.values()
    table.add_row("Precision", *(_estimate(each.precision, "nothing failed") for each in figures))
    table.add_row("Recall", *(_estimate(each.recall) for each in figures))
    table.add_row("Cohen's kappa", *(_estimate(each.kappa) for each in figures))
    for cell in report.figures.confusion:
        table.add_row(cell.replace("_", ", ").capitalize(), *(f"{each.confusion[cell]:,}" for each in figures))
    return table


def _estimate(estimate: Estimate | None, absent: str = "-") -> str:
    return f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})" if estimate else absent


def _repeats(agreement: SelfAgreement) -> str:
    kappa = "" if agreement.kappa is None else f", Fleiss' kappa {agreement.kappa:.2f}"
    return (
        f"Same verdict in all {agreement.repeats} runs: {_estimate(agreement.unanimous)}{kappa}, "
        f"mean score range {agreement.mean_score_range:.2f}"
    )


def _disagreement(each: Disagreement) -> Iterator[Text]:
    place = ", ".join(filter(None, [f"line {each.line}" if each.line else None, each.id]))
    verb = "passed" if each.outcome is Outcome.PASS else "failed"
    yield Text("\n") + plain(f"{place}: labelled {each.label}, but {verb} with {each.score:.2f}")
    details = {"User": each.user_text, "Answer": each.final_response, "Reason": each.reason, "Note": each.note}
    yield from (Text(f"  {name:<8}", style="dim") + plain(text, 180) for name, text in details.items() if text)
