"""Puts a comparison into words and figures, for the page and the command alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from tracegrade.store.regression_records import USUAL_TOOLS
from tracegrade.text import counted, dollars_text, percent_text, seconds_text
from tracegrade.workflows.compare.report import (
    Amount,
    Amounts,
    Change,
    Comparison,
    EvaluatorRow,
    FailureRow,
    Passes,
    PassRates,
    SideReport,
    Verdict,
)

LIKE_FOR_LIKE = "Like for like: within each agent and version of an evaluator, so it may not be B's figure less A's."
_Filters = Mapping[str, str]


@dataclass(frozen=True)
class Cell:
    """One side's figure, with the filters that list the invocations behind it and behind its failures."""

    text: str
    detail: str = ""
    filters: _Filters | None = field(default_factory=dict)
    """None if no list has its turns."""
    failed: int = 0
    failed_filters: _Filters = field(default_factory=dict)


@dataclass(frozen=True)
class Line:
    """A row as it is shown. The difference and the interval are those that its verdict rests on."""

    name: str
    a: Cell
    b: Cell
    change: Change
    amount: Callable[[float], str] | None = None
    """The format of an amount. None for a rate."""

    @property
    def figures(self) -> tuple[float | None, float | None, float | None]:
        shown = self.change.like_for_like or self.change
        return shown.difference, shown.low, shown.high

    @property
    def difference(self) -> str:
        value = self.figures[0]
        if value is None or self.change.verdict is Verdict.NOT_COMPARED:
            return ""
        return self._signed(value) + ("" if self.amount else " points")

    @property
    def interval(self) -> str:
        _, low, high = self.figures
        if low == high:
            return ""
        if low is None:
            return f"at most {self._signed(high or 0)}"
        return f"at least {self._signed(low)}" if high is None else f"{self._signed(low)} to {self._signed(high)}"

    @property
    def faultless(self) -> bool:
        """Whether it is an evaluator that scored both sides and failed neither."""
        row = self.change
        return isinstance(row, EvaluatorRow) and row.a.pass_rate == row.b.pass_rate == 1

    @property
    def verdict(self) -> str:
        return self.change.verdict.replace("_", " ")

    def _signed(self, value: float) -> str:
        size = abs(value) if abs(value) >= 1e-9 else 0.0
        text = self.amount(size) if self.amount else f"{size * 100:.1f}"
        return text if not size or (self.amount and not text.strip("$0.ms ")) else "+-"[value < 0] + text


def sections(found: Comparison) -> dict[str, list[Line]]:
    latency = found.latency
    evaluators = sorted(
        found.evaluators,
        key=lambda row: (row.verdict is not Verdict.WORSE, not (row.a.failed or row.b.failed), row.difference or 0),
    )
    return {
        "Quality": [
            _pass_rates("Turns with no failure", found.no_failure, {}),
            *(_pass_rates(row.evaluator, row, {"evaluator": row.evaluator}) for row in evaluators),
            _shares("Unfinished turns", found.unfinished, {"partial": "true"}),
        ],
        "Speed and cost": [
            _line("Latency p50", latency.a.p50, latency.b.p50, latency.p50, seconds_text),
            _line("Latency p95", latency.a.p95, latency.b.p95, latency.p95, seconds_text),
            _amounts("Steps per turn", found.steps, "{:,.2f}".format),
            _amounts("Tokens per turn", found.tokens, "{:,.0f}".format),
            _amounts("Cost per turn", found.cost, dollars_text),
        ],
        "Turns that call a tool": [_shares(row.tool, row, {"tool": row.tool}) for row in found.tools],
    }


def extent(side: SideReport) -> str:
    """Say how much traffic a side had, and when."""
    seen = f"{counted(side.turns, 'turn')}, {_time(side.first_at)} to {_time(side.last_at)} UTC"
    if not (side.since or side.until):
        return seen
    since, until = _time(side.since) if side.since else "the start", _time(side.until) if side.until else "now"
    return f"{seen} (counted from {since} until {until})"


def failure_name(row: FailureRow) -> str:
    return " ".join(filter(None, (row.evaluator, row.code, row.tool and f"in {row.tool}")))


def failure_status(row: FailureRow) -> str:
    if row.status != "too_few":
        return row.status
    return f"only in {'B' if row.b else 'A'}; cannot tell"


def failure_expectation(row: FailureRow) -> str:
    return f"{row.expected:,.1f} expected in {'A' if row.b else 'B'}"


def _pass_rates(name: str, row: PassRates, filters: _Filters) -> Line:
    def cell(own: Passes) -> Cell:
        if own.pass_rate is None:
            return _cell(None, str)
        detail = f"of {own.count:,}" + ("" if own.mean is None else f", mean {own.mean:.2f}")
        passed = {**filters, "outcome": "pass"} if filters else {}
        listed = None if name == USUAL_TOOLS else passed  # Only its failures are stored.
        return Cell(percent_text(own.pass_rate), detail, listed, own.failed, {**filters, "outcome": "fail"})

    return Line(name, cell(row.a), cell(row.b), row)


def _shares(name: str, row: Amounts, filters: _Filters) -> Line:
    def cell(own: Amount) -> Cell:
        return _cell(None, str) if own.mean is None else Cell(percent_text(own.mean), f"of {own.count:,}", filters)

    return Line(name, cell(row.a), cell(row.b), row)


def _amounts(name: str, row: Amounts, text: Callable[[float], str]) -> Line:
    return _line(name, row.a.mean, row.b.mean, row, text)


def _line(name: str, a: float | None, b: float | None, change: Change, text: Callable[[float], str]) -> Line:
    return Line(name, _cell(a, text), _cell(b, text), change, text)


def _cell(value: float | None, text: Callable[[float], str]) -> Cell:
    return Cell("", "not known") if value is None else Cell(text(value))


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"
