"""What the demo prints: a live view on a terminal, progress lines elsewhere, and the summary."""

from __future__ import annotations

import math
import time
from collections import Counter

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Column, Table
from rich.text import Text

from tracegrade.cli.demo.conversations import HEALTHY, REGRESSED, Release
from tracegrade.cli.demo.poller import CounterValues, FailedResult, ScorePoller
from tracegrade.cli.regressions_view import card
from tracegrade.cli.terminal import plain
from tracegrade.regression.report import RegressionReport
from tracegrade.store.regression_records import Finding

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH_BESIDE_SPARKLINE = 34
_MAX_WIDTH = 120
_FAILURES_SHOWN = 4
_SECONDS_PER_LINE = 3
_RATES_PER_LINE = 2
_CLEAR_FALL = 0.1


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


def summary(before: CounterValues, after: CounterValues, examples: list[FailedResult]) -> RenderableType:
    table = Table("Pass rate", box=box.SIMPLE_HEAD)
    for title in (f"Before ({HEALTHY.version})", f"After ({REGRESSED.version})", "Change"):
        table.add_column(title, justify="right")
    fallen = []
    for name in after.evaluators:
        old, new = before.pass_rate(name), after.pass_rate(name)
        change = Text("-")
        if old is not None and new is not None:
            change = Text(f"{(new - old) * 100:+.1f} points", "dim")
            if old - new >= _CLEAR_FALL:
                change.style = "bold red"
                fallen.append(name)
        cells = (f"{_percent(each.pass_rate(name), 1)} of {each.scored(name)}" for each in (before, after))
        table.add_row(plain(name), *cells, change)
    if not fallen:
        return Group(table, "No pass rate fell clearly.")
    names = " and ".join(filter(None, [", ".join(fallen[:-1]), fallen[-1]]))
    fall = f"The agent kept answering fluently, but {names} fell. For example:\n"
    return Group(table, Text(fall, "bold"), _failures([each for each in examples if each.evaluator in fallen]))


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


def _percent(rate: float | None, decimals: int = 0) -> str:
    return "-" if rate is None else f"{rate:.{decimals}%}"
