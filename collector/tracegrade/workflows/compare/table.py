"""Lists the rows of a comparison, with each side's figures, and says why any cannot be compared."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from tracegrade.store.regression_records import STEPS, UNFINISHED
from tracegrade.store.sums import NO_FAILURE, Sum, Sums, total_of
from tracegrade.workflows.compare import intervals
from tracegrade.workflows.compare.intervals import Estimator, Sample
from tracegrade.workflows.compare.report import (
    Amount,
    Amounts,
    Change,
    EvaluatorRow,
    Latency,
    Passes,
    PassRates,
    Quantiles,
    ToolRow,
)
from tracegrade.workflows.compare.rows import Row
from tracegrade.workflows.compare.selection import Question
from tracegrade.workflows.compare.sides import Part, Side, stratification, together

_MAX_TOOLS = 20
_MIN_KNOWN = 0.9
"""The share of a side's turns whose tokens or cost must be known."""
_MAX_COVERAGE_RATIO = 2
_NEGLIGIBLE = 0.005
"""A share of the turns."""


class Table:
    """Each method returns a part of the report, and adds to `rows` what is to be judged."""

    def __init__(self, a: Side, b: Side, question: Question, regraded: Mapping[str, set[int]]) -> None:
        self._sides, self._question, self._regraded = (a, b), question, regraded
        self.stratify = stratification(a, b)
        self.rows: list[Row] = []
        self.evaluator_names = sorted(a.evaluators | b.evaluators)
        self.tools_left_out = 0

    def no_failure(self) -> PassRates:
        a, b = (_passes(side.sums.outcomes, scores=False) for side in self._sides)
        change = PassRates(a=a, b=b)
        failing = [name for name in self.evaluator_names if any(_failed(side, name) for side in self._sides)]
        dropped = set[int]().union(*(self._regraded.get(name, ()) for name in failing))
        if a.count and b.count and (uneven := [name for name in failing if self._graded_unevenly(name)]):
            change.note = f"One side has far more scores from {', '.join(uneven)}, and so more ways to fail."
        self._quality(change, NO_FAILURE, dropped)
        return change

    def evaluator(self, name: str) -> EvaluatorRow:
        a, b = (_passes(side.sums.measure(name), scores=True) for side in self._sides)
        change = EvaluatorRow(evaluator=name, a=a, b=b)
        if not (a.count and b.count):
            change.note = f"It scored nothing in {'B' if a.count else 'A'}."
        self._quality(change, name, self._regraded.get(name, set()))
        return change

    def unfinished(self) -> Amounts:
        change = Amounts(**self._means(UNFINISHED))
        self._add(
            change,
            (change.a.mean, change.b.mean),
            lambda part: part.events(UNFINISHED),
            intervals.rate,
            good=-1,
            margin=self._question.margin / 100,
            decides=True,
            # The missing root may have held the agent's name.
            stratify=together if self.stratify is together else lambda key: key.service,
        )
        return change

    def amount(self, name: str, *, decides: bool = False) -> Amounts:
        change = Amounts(**self._means(name))
        for label, side, own in zip("AB", self._sides, (change.a, change.b), strict=True):
            if 0 < own.count < _MIN_KNOWN * side.sums.turns:
                change.note = f"Known for only {own.count:,} of {label}'s {side.sums.turns:,} turns."
        self._add(
            change,
            (change.a.mean, change.b.mean),
            lambda part: part.amounts(name),
            intervals.mean,
            good=0 if name == STEPS else -1,
            margin=self._question.rise_margin / 100 * (change.a.mean or 0),
            decides=decides,
        )
        return change

    def latency(self) -> Latency:
        a, b = (Quantiles(side.sums.latency(0.5), side.sums.latency(0.95)) for side in self._sides)
        found = Latency(a, b, Change(), Change())
        for quantile, change, values in ((0.5, found.p50, (a.p50, b.p50)), (0.95, found.p95, (a.p95, b.p95))):
            margin, decides = self._question.rise_margin / 100 * (values[0] or 0), "latency" in self._question.fail_on
            estimator = partial(intervals.latency, quantile)
            self._add(change, values, Part.latencies, estimator, good=-1, margin=margin, decides=decides)
        return found

    def tools(self) -> list[ToolRow]:
        """Return those whose shares differ most."""
        turns = [int(sum(side.turns.counts)) for side in self._sides]
        found = []
        for name in sorted({name for side in self._sides for name in side.sums.tools}):
            calls = [side.sums.tools.get(name, 0) for side in self._sides]
            a, b = (Amount(n, own, own / n if n else None) for own, n in zip(calls, turns, strict=True))
            found.append(ToolRow(tool=name, a=a, b=b))
        found.sort(key=lambda row: -abs((row.b.mean or 0) - (row.a.mean or 0)))
        self.tools_left_out = len(found[_MAX_TOOLS:])
        for row in found[:_MAX_TOOLS]:
            self._add(row, (row.a.mean, row.b.mean), partial(_calls, row.tool), intervals.rate, good=0)
        return found[:_MAX_TOOLS]

    def _quality(self, change: PassRates, name: str, dropped: set[int]) -> None:
        self._add(
            change,
            (change.a.pass_rate, change.b.pass_rate),
            lambda part: part.passes(name),
            intervals.rate,
            good=1,
            margin=self._question.margin / 100,
            decides=True,
            alike=tuple(side.without(dropped) for side in self._sides),
        )

    def _add(
        self,
        change: Change,
        values: tuple[float | None, float | None],
        read: Callable[[Part], Sample],
        estimator: Estimator,
        *,
        decides: bool = False,
        **options: Any,
    ) -> None:
        a, b = values
        if a is None or b is None:
            return
        change.difference = b - a
        if change.note:
            return
        options.setdefault("alike", self._sides)
        options.setdefault("stratify", self.stratify)
        row = Row(change=change, read=read, estimator=estimator, sides=self._sides, **options)
        if row.alike != row.sides:
            rest = "; only turns that were graded alike are compared" if row.matched else ""
            change.note = f"An evaluator's version or mutes changed{rest}."
        elif not row.matched:
            change.note = "No agent has it on both sides."
        if row.matched:
            change.decides = decides
            self.rows.append(row)

    def _means(self, name: str) -> dict[str, Any]:
        sums = [side.sums.measure(name) for side in self._sides]
        return {label: Amount(own.count, own.total, own.mean) for label, own in zip("ab", sums, strict=True)}

    @cached_property
    def _shared_sums(self) -> list[Sums]:
        """Each side's sums over the agents that both have."""
        a, b = ({*map(self.stratify, side.parts)} for side in self._sides)
        shared = a & b
        return [total_of(p.sums for key, p in s.parts.items() if self.stratify(key) in shared) for s in self._sides]

    def _graded_unevenly(self, name: str) -> bool:
        """Say whether an evaluator scored so much more of one side that it biases the share with no failure."""
        less, more = sorted(self._shared_sums, key=lambda sums: sums.measure(name).count / max(1, sums.turns))
        few, many = less.measure(name), more.measure(name)
        # A side that seldom calls the failing tools has few scores for that reason, and does fail less.
        tools = {kind.tool for kind in more.failures if kind.evaluator == name}
        calls = max((less.tools.get(tool, 0) if tool else math.inf for tool in tools), default=math.inf)
        return (
            many.count * less.turns > _MAX_COVERAGE_RATIO * few.count * more.turns
            and many.count - many.passed > _NEGLIGIBLE * more.turns
            and calls > _MAX_COVERAGE_RATIO * few.count
        )


def _passes(own: Sum, *, scores: bool) -> Passes:
    return Passes(own.count, own.count - own.passed, own.pass_rate, own.mean if scores else None)


def _failed(side: Side, name: str) -> bool:
    return side.sums.measure(name).passed < side.sums.measure(name).count


def _calls(tool: str, part: Part) -> Sample:
    return part.turns(part.sums.tools.get(tool, 0))
