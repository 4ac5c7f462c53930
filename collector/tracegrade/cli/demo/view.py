"""What the demo prints: a live view on a terminal, progress lines elsewhere, and the summary."""

from __future__ import annotations

import math
import time
from collections import Counter

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Column, Table
from rich.text import Text

from tracegrade.cli.compare_view import rows
from tracegrade.cli.demo.agent import SERVICE
from tracegrade.cli.demo.conversations import HEALTHY, Release
from tracegrade.cli.demo.poller import FailedResult, ScorePoller
from tracegrade.cli.regressions_view import card
from tracegrade.cli.terminal import plain
from tracegrade.regression.report import RegressionReport
from tracegrade.store.regression_records import Finding
from tracegrade.workflows.compare.report import Comparison
from tracegrade.workflows.compare.wording import sections

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH_BESIDE_SPARKLINE = 34
_MAX_WIDTH = 120
_FAILURES_SHOWN = 4
_SECONDS_PER_LINE = 3
_RATES_PER_LINE = 2


class LiveView:
    """Draws pass rates and the latest failures on an interactive terminal."""

    def __init__(self, live: Live, readings_expected: int) -> None:
        self._live, self._readings_expected = live, readings_expected

    def show(self, release: Release, poller: ScorePoller) -> None:
        width = min(self._live.console.width, _MAX_WIDTH)
        stage = ("learning what is normal", "green") if release is HEALTHY else ("just deployed", "bold yellow")
        heading = Text.assemble(
            (f"Release {release.version}", "bold"),
            "  ",
            stage,
            f"  {poller.history[-1].invocations} invocations graded",
        )
        rates = self._rates(poller, max(width - _WIDTH_BESIDE_SPARKLINE, 8))
        panels = Group(
            Panel(Group(heading, "", rates), title="Pass rates", title_align="left", width=width),
            Panel(
                _failures(poller.failures[:_FAILURES_SHOWN]), title="Latest failures", title_align="left", width=width
            ),
        )
        self._live.update(panels, refresh=True)

    def _rates(self, poller: ScorePoller, columns: int) -> Table:
        table = Table.grid(Column(no_wrap=True), Column(justify="right", width=6), Column(no_wrap=True), padding=(0, 2))
        readings_per_column = max(self._readings_expected, len(poller.history)) / columns
        shown = range(math.ceil(len(poller.history) / readings_per_column))
        readings = [min(int(column * readings_per_column), len(poller.history) - 1) for column in shown]
        for evaluator in poller.history[-1].evaluators:
            rate = poller.recent_rate(evaluator)
            sparkline = Text().join(_bar(poller.recent_rate(evaluator, at)) for at in readings)
            table.add_row(plain(evaluator), Text(_percent(rate), f"bold {_colour(rate)}"), sparkline)
            table.add_row()
        return table


class ProgressLines:
    """Prints a line of progress every few seconds, for output that is not a terminal."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._release: Release | None = None
        self._printed_at = -math.inf

    def show(self, release: Release, poller: ScorePoller) -> None:
        if release is not self._release:
            self._release = release
            self._console.print(f"Deployed release {release.version}")
        counts = poller.history[-1]
        if counts.evaluators and time.monotonic() - self._printed_at >= _SECONDS_PER_LINE:
            self._printed_at = time.monotonic()
            known = [(rate, name) for name in counts.evaluators if (rate := poller.recent_rate(name)) is not None]
            lowest = ", ".join(f"{name} {_percent(rate)}" for rate, name in sorted(known)[:_RATES_PER_LINE])
            self._console.print(f"{counts.invocations:>6} graded; lowest pass rates: {lowest}")


def summary(found: Comparison, examples: list[FailedResult]) -> RenderableType:
    """Show the quality rows of `tracegrade compare`, and an example for each evaluator that is worse."""
    command = Text(f"\ntracegrade compare {found.a.name} {found.b.name} --service {SERVICE}", "bold")
    table = rows("Quality", sections(found)["Quality"], (found.a.name, found.b.name))
    conclusion = plain(found.summary + " For example:" * bool(examples), 600, "bold")
    return Group(command, table, "", conclusion, *(["", _failures(examples)] if examples else []))


def verdict(regressions: list[RegressionReport]) -> RenderableType:
    """Say what the service found by itself, knowing nothing of the demo."""
    if not regressions:
        return Text("\nThe service found no regression.", "bold")
    suspects = Counter(
        (each.suspects[0].attribute, each.suspects[0].value) for each in regressions if each.finding is Finding.SUSPECT
    )
    cause = (
        "The likeliest cause is {} {}.".format(*suspects.most_common(1)[0][0]) if suspects else "No cause stands out."
    )
    return Group(
        Text("\nWith no threshold set, the service raised these:\n", "bold"),
        *(card(each) for each in sorted(regressions, key=lambda each: each.detected_at)),
        plain(cause, style="bold red"),
    )


def _failures(failures: list[FailedResult]) -> RenderableType:
    table = Table.grid(Column(style="red", no_wrap=True), Column(), Column(style="dim", no_wrap=True), padding=(0, 2))
    for failure in failures:
        table.add_row(plain(failure.evaluator), plain(failure.reason, 160), plain(f"trace {failure.trace_id[:8]}"))
    return table if failures else Text("None yet", "dim")


def _bar(rate: float | None) -> Text:
    return Text(" ") if rate is None else Text(_BARS[round(rate * (len(_BARS) - 1))], _colour(rate))


def _colour(rate: float | None) -> str:
    if rate is None:
        return "dim"
    return "green" if rate >= 0.9 else "yellow" if rate >= 0.8 else "red"


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.0%}"
