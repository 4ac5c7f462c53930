"""The readable output of `train`."""

from __future__ import annotations

import json
import re
from pathlib import Path

from rich.console import Console
from rich.table import Table

from tracegrade.cli.terminal import plain
from tracegrade.store.filter import Filter
from tracegrade.text import counted
from tracegrade.workflows.calibrate.intervals import Estimate
from tracegrade.workflows.train.quality import Quality
from tracegrade.workflows.train.run import TrainingReport


def print_report(console: Console, report: TrainingReport, wanted: Filter, out: Path) -> None:
    labels = f"{report.good} good and {report.bad} bad labels from {report.source}"
    console.print(plain(f"{labels}, in {counted(report.conversations, 'conversation')}."))
    if report.left_out:
        console.print(f"Left out for lack of the answer or the tool calls: {counted(report.left_out, 'turn')}.")
    if report.previous:
        console.print(plain(f"{report.previous.summary}.", 400))
    if report.quality:
        _print_quality(console, report.quality)
    if report.refusal or not report.quality:
        console.print(f"\nNo model was written. {report.refusal}", style="yellow")
        return
    name = re.sub(r"[^\w.-]", "_", f"learned_{report.source}")[:64]
    options = f"type: learned, model: {_in_quotes(str(out.absolute()))}, threshold: {report.quality.threshold:g}"
    where = [f"{key}: {_in_quotes(value)}" for key in ("service", "agent") if (value := getattr(wanted, key))]
    options += f", where: {{{', '.join(where)}}}" * bool(where)
    console.print(f"\nWrote {out}. To grade with it, add to the config:\n", soft_wrap=True)
    console.print(f"evaluators:\n  {name}: {{{options}}}", soft_wrap=True)


def _in_quotes(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _print_quality(console: Console, quality: Quality) -> None:
    console.print("\nCross-validated by conversation, with 95% intervals", style="bold")
    figures = Table.grid(padding=(0, 2))
    figures.add_row("AUROC", _shown(quality.auroc), "0.5 is chance")
    figures.add_row(
        "Brier score", _shown(quality.brier), f"lower is better; a constant gets {quality.brier_of_constant:.2f}"
    )
    figures.add_row(
        "Precision", _shown(quality.verdicts.precision), f"of failures, at a threshold of {quality.threshold:g}"
    )
    figures.add_row("Recall", _shown(quality.verdicts.recall), "of bad turns")
    console.print(figures)
    console.print("\nCalibration", style="bold")
    bands = Table("Score", "Turns", "Mean score", "Share labelled good", box=None, pad_edge=False, header_style="dim")
    for band in quality.calibration:
        bands.add_row(
            f"{band.low:.1f} to {band.high:.1f}", str(band.turns), f"{band.predicted:.2f}", _shown(band.observed)
        )
    console.print(bands)


def _shown(estimate: Estimate | None) -> str:
    return f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})" if estimate else "-"
