"""The report as plain text, for a terminal, a CI log or a failing test."""

from __future__ import annotations

import io
import re

from rich import box
from rich.console import Console
from rich.table import Table

from tracegrade.workflows.gate.report import CaseReport, Report
from tracegrade.workflows.gate.wording import STATUS_WORDS, details, notes, one_line, verdict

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
