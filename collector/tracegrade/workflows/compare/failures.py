"""Finds the kinds of failure that only one side has."""

from __future__ import annotations

from collections.abc import Collection

from tracegrade.store.failure_kinds import FailureKind
from tracegrade.workflows.compare.intervals import Sample
from tracegrade.workflows.compare.report import FailureRow
from tracegrade.workflows.compare.sides import Part, Side, Stratify

_MAX_ROWS = 30
# Where three conversations with a failure are expected, none is seen one time in twenty.
_ENOUGH_EXPECTED = 3


def new_and_gone(a: Side, b: Side, stratify: Stratify, regraded: Collection[str]) -> list[FailureRow]:
    """Return the commonest of them. Those of the evaluators in `regraded` are neither new nor gone."""
    if not (a.sums.outcomes.count and b.sums.outcomes.count):
        return []
    rows = []
    for status, own, other in (("new", b, a), ("gone", a, b)):
        only = [(kind, n) for kind, n in own.sums.failures.items() if n > 0 >= other.sums.failures.get(kind, 0)]
        for kind, count in sorted(only, key=lambda item: -item[1])[:_MAX_ROWS]:
            turns, conversations = _expected(kind, own, other, stratify)
            enough = conversations >= _ENOUGH_EXPECTED and kind.evaluator not in regraded
            rows.append(
                FailureRow(
                    **kind._asdict(),
                    a=count * (own is a),
                    b=count * (own is b),
                    expected=turns,
                    status=status if enough else "too_few",
                )
            )
    return sorted(rows, key=lambda row: (row.status == "too_few", -row.b, -row.a))[:_MAX_ROWS]


def _expected(kind: FailureKind, own: Side, other: Side, stratify: Stratify) -> tuple[float, float]:
    """Return how many turns and conversations of the other side would have it, at each agent's own rate."""

    def read(part: Part) -> Sample:
        counts = part.passes(kind.evaluator).counts
        return Sample(sum(counts), part.sums.failures.get(kind, 0), counts)

    seen = own.samples(read, stratify)
    rates = [
        (seen[key].total / seen[key].count, sample)
        for key, sample in other.samples(read, stratify).items()
        if key in seen and seen[key].total
    ]
    return sum(rate * each.count for rate, each in rates), sum(rate * each.conversations for rate, each in rates)
