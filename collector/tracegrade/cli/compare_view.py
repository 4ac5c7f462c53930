"""Prints a comparison."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from tracegrade.cli.terminal import console, plain
from tracegrade.workflows.compare import wording
from tracegrade.workflows.compare.report import Comparison, Verdict

_STYLES = {Verdict.WORSE: "bold red", Verdict.BETTER: "green", Verdict.NO_WORSE: "green"}
_MAX_CHARS = 600
_WIDE = 130


def report(found: Comparison) -> RenderableType:
    sides = [
        Text.assemble(plain(f"{label}: {found.by} {side.name}", style="bold"), f", {wording.extent(side)}")
        for label, side in (("A", found.a), ("B", found.b))
    ]
    return Group(
        *sides,
        *(rows(title, lines) for title, lines in wording.sections(found).items() if lines),
        *_failures(found),
        "",
        *(plain(f"Different traffic. {each.message}", _MAX_CHARS, "yellow") for each in found.traffic),
        *(plain(note, _MAX_CHARS, "yellow") for note in found.notes),
        plain(found.summary, _MAX_CHARS, _STYLES.get(found.verdict, "bold")),
    )


def rows(title: str, lines: Sequence[wording.Line], sides: tuple[str, str] = ("A", "B")) -> RenderableType:
    """Return a table. A narrow terminal gets it without counts and means, so that a row stays on one line."""
    wide = console().width >= _WIDE
    figures = (Column(name, justify="right", overflow="fold") for name in (*sides, "B less A", "Interval"))
    table = Table(Column(title, overflow="fold"), *figures, "Verdict", box=box.SIMPLE_HEAD, show_edge=False)
    table.collapse_padding, table.pad_edge = not wide, False
    faultless = [line.name for line in lines if line.faultless]
    for line in (line for line in lines if not line.faultless):
        cells = (
            Text.assemble(cell.text, (f" {cell.detail}".rstrip() if wide or not cell.text else "", "dim"))
            for cell in (line.a, line.b)
        )
        difference = line.difference if wide else line.difference.removesuffix(" points")
        difference += "*" * bool(line.change.like_for_like)
        verdict = Text(line.verdict, _STYLES.get(line.change.verdict, "dim"))
        table.add_row(plain(line.name, 60), *cells, difference, line.interval, verdict)
    notes = [f"No failure on either side: {', '.join(faultless)}"] * bool(faultless)
    notes += [f"{line.name}: {line.change.note}" for line in lines if line.change.note]
    notes += [f"* {wording.LIKE_FOR_LIKE}"] * any(line.change.like_for_like for line in lines)
    return Group("", table, *(plain(note, _MAX_CHARS, "dim") for note in notes))


def _failures(found: Comparison) -> Iterator[RenderableType]:
    if found.failures:
        counts = Column("A", justify="right"), Column("B", justify="right")
        table = Table(Column("Failures on one side only", overflow="fold"), *counts, "", "", box=box.SIMPLE_HEAD)
        table.show_edge = table.pad_edge = False
        for row in found.failures:
            status = Text(wording.failure_status(row), {"new": "bold red", "gone": "green"}.get(row.status, "dim"))
            name = plain(wording.failure_name(row))
            table.add_row(name, f"{row.a:,}", f"{row.b:,}", wording.failure_expectation(row), status)
        yield Group("", table)
