"""The readable output of `doctor`."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from tracegrade.cli.terminal import plain
from tracegrade.text import counted
from tracegrade.workflows.doctor.report import DoctorReport, EvaluatorCounts, Finding, Presence, ServiceReport


def print_report(console: Console, report: DoctorReport) -> None:
    for service in report.services:
        console.print(plain(service.service or "(no service name)", style="bold underline"))
        console.print(Padding(_facts(service), (0, 0, 1, 2), expand=False))
        _print_findings(console, service.findings)
    for checked in (each for each in report.judges if each.works):
        console.print(plain(f"The judge {checked.model} graded a test turn in {checked.seconds:g} s."), "\n")
    for agreement in (each for each in report.learned if not each.fallen):
        console.print(plain(f"{agreement.summary}.", 400), "\n")
    _print_findings(console, report.findings)
    findings = [*report.findings, *(finding for service in report.services for finding in service.findings)]
    problems = sum(finding.severity == "problem" for finding in findings)
    console.print(f"{counted(problems, 'problem')} found." if problems else "No problems found.", style="bold")


def _facts(service: ServiceReport) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    if service.invocations:
        table.add_row("Framework", plain(", ".join(service.frameworks) or "none recognised"))
    if service.instrumentation:
        table.add_row("Scopes", plain(", ".join(service.instrumentation)))
    table.add_row("Examined", counted(service.invocations, "invocation"))
    if present := [_share(each) for each in service.arrives if each.present]:
        table.add_row("Arrives", ", ".join(present))
    if absent := [each.name for each in service.arrives if not each.present]:
        table.add_row("Missing", Text(", ".join(absent), "yellow"))
    for index, counts in enumerate(service.evaluators):
        table.add_row("" if index else "Evaluators", _counts(counts))
    return table


def _share(arrived: Presence) -> str:
    return arrived.name if arrived.present == arrived.of else f"{arrived.name} ({arrived.present} of {arrived.of})"


def _counts(counts: EvaluatorCounts) -> Text:
    line = f"{counts.evaluator}: {counts.scored} scored" + f", {counts.errors} in error" * bool(counts.errors)
    if counts.not_applicable:
        line += f", {counts.not_applicable} not applicable"
    if counts.skipped:
        line += f", {counts.skipped} skipped ({counts.commonest_skip})"
    return plain(line, style="yellow" if (counts.skipped or counts.errors) and not counts.scored else "")


def _print_findings(console: Console, findings: Sequence[Finding]) -> None:
    for finding in findings:
        table = Table.grid(padding=(0, 2))
        table.add_column(width=10, style="dim")
        label = Text(
            finding.severity.capitalize(), "not dim bold red" if finding.severity == "problem" else "not dim cyan"
        )
        table.add_row(label, plain(finding.summary, 400))
        if finding.skipping:
            table.add_row("Skipping", plain(", ".join(finding.skipping), 400))
        table.add_row("Fix", plain(finding.fix, 600))
        console.print(Padding(table, (0, 0, 1, 2), expand=False))
