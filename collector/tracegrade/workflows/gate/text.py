"""The report as plain text, for a terminal, a CI log or a failing test, and the lines that all formats share.

The shared lines hold users' text as it is, so each format escapes them.
"""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table

from tracegrade.workflows.gate.report import Call, CaseReport, Metric, Report, Step

STATUS_WORDS = {"passed": "passed", "failed": "FAILED", "not_run": "NOT RUN", "not_scored": "NOT SCORED"}
_MAX_LINE_LENGTH = 1000


def verdict(report: Report) -> str:
    score = f"Score {report.score:.3f}" + (f", baseline {report.baseline.score:.3f}" if report.baseline else "")
    if report.passed:
        return f"Ship: {len(report.cases)} of {len(report.cases)} passed. {score}."
    return f"Do not ship: {'; '.join(report.problems)}. {score}."


def details(case: CaseReport) -> Iterator[tuple[str, list[str]]]:
    """Yield the rows of a case's table: a label and its lines."""
    if case.problems:
        yield "Why", case.problems
    if case.file:
        yield "File", [case.file]
    for turn in case.turns:
        yield f"Prompt {turn.turn}" if len(case.turns) > 1 else "Prompt", [turn.prompt or ""]
        yield "Expected", ["(no answer in particular)" if turn.expected is None else turn.expected]
        absent = "(not recorded)" if turn.ran else "(did not run)"
        yield "Actual", [absent if turn.actual is None else turn.actual or "(empty)"]
        if turn.trajectory:
            yield "Tool calls", [_step(step) for step in turn.trajectory]
        if turn.trace_id:
            yield "Trace", [turn.trace_id]
    shown = [m for m in case.metrics if (m.gating and m.outcome != "skipped") or m.outcome == "fail"]
    if shown:
        yield "Scores", [_metric(metric) for metric in shown]


def notes(report: Report) -> Iterator[tuple[str, list[str]]]:
    """Yield the lists that follow the cases, each with its title."""
    advice = [
        f"{case.id}: {metric.name}: {metric.reason}"
        for case in report.cases
        for metric in case.metrics
        if case.status == "passed" and metric.outcome == "fail"
    ]
    lists = [("Advice, from evaluators that do not decide the verdict", advice)]
    if baseline := report.baseline:
        worse = [
            f"{c.case}: {c.metric or 'no longer passes; its score'} went from {c.before:.3f} to {_score(c.after)}"
            for c in baseline.worse
        ]
        lists += [
            ("Worse than the baseline", worse or ["nothing"]),
            ("New since the baseline", baseline.added),
            ("Only in the baseline", baseline.removed),
        ]
    return ((title, lines) for title, lines in lists if lines)


def one_line(text: str) -> str:
    """Return the text on one line and of a readable length, with control characters escaped."""
    line = " ".join(text.split())
    line = line if len(line) <= _MAX_LINE_LENGTH else f"{line[:_MAX_LINE_LENGTH]}…"
    # Joiners are part of the spelling in Persian and Indic scripts, and of emoji.
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else c.encode("unicode_escape").decode() for c in line)


def _score(score: float | None) -> str:
    return "no score" if score is None else f"{score:.3f}"


def _metric(metric: Metric) -> str:
    outcome = metric.outcome if metric.gating else "advice"
    reason = f": {metric.reason}" if metric.reason else ""
    return f"{outcome}: {metric.name} {_score(metric.score)} (needs {metric.threshold:g}){reason}"


def _step(step: Step) -> str:
    if step.kind == "other_arguments":
        return f"differs: {_call(step.actual)}, expected {_call(step.expected)}"
    return f"{step.kind}: {_call(step.actual or step.expected)}"


def _call(call: Call | None) -> str:
    assert call is not None
    return f"{call.name}({json.dumps(call.args, ensure_ascii=False, default=str) if call.args else ''})"


# CI runners obey `::name::` at the start of a line, and `##[name]` or `##vso[name]` anywhere in one.
_LOG_COMMAND = re.compile(r"(?m)^[^\S\n]*:(?=:)|##(?=\w*\[)")


def as_text(report: Report, width: int = 110) -> str:
    blocks = [
        f"{STATUS_WORDS[case.status]} {one_line(case.id)}\n{case_table(case, width)}"
        for case in report.cases
        if case.status != "passed"
    ]
    blocks.append(
        "\n".join(
            f"{STATUS_WORDS[case.status]:<10}  {case.score:.3f}  {case.runs} run{'s' if case.runs != 1 else ' '}  "
            + one_line(case.id)
            for case in report.cases
        )
    )
    blocks += ["\n".join([f"{title}:", *(f"- {one_line(line)}" for line in lines)]) for title, lines in notes(report)]
    return _LOG_COMMAND.sub(r"\g<0> ", "\n\n".join([*blocks, verdict(report)]))


def case_table(case: CaseReport, width: int = 110) -> str:
    table = Table(box=box.SQUARE, show_header=False)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for label, lines in details(case):
        if label.startswith(("Prompt", "Scores")):
            table.add_section()
        table.add_row(label, "\n".join(map(one_line, lines)))
    text = io.StringIO()
    Console(
        file=text, width=width, color_system=None, force_jupyter=False, markup=False, highlight=False, emoji=False
    ).print(table)
    return text.getvalue().rstrip()
