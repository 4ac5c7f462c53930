"""Finds the ways in which two sides saw different traffic."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from tracegrade.store.regression_records import AgentKey
from tracegrade.text import UNKNOWN
from tracegrade.workflows.compare.intervals import Sample, difference, rate
from tracegrade.workflows.compare.report import TrafficDifference
from tracegrade.workflows.compare.rows import tail_for
from tracegrade.workflows.compare.sides import Side

K = TypeVar("K", bound=Hashable)
_MIN_SHIFT = 0.1
"""The share of the turns that would have to move for the mixes to be equal."""
_MAX_TESTED = 3
_OTHER = 0
_LABELS: dict[str, Callable[[AgentKey], str]] = {
    "agents": lambda key: f"{key.service or UNKNOWN} / {key.agent or UNKNOWN}",
    "environments": lambda key: key.environment or UNKNOWN,
}


def traffic_differences(a: Side, b: Side, *, by_period: bool) -> Iterator[TrafficDifference]:
    for what, label in _LABELS.items():
        mixes: list[Counter[str]] = [Counter(), Counter()]
        for mix, side in zip(mixes, (a, b), strict=True):
            for key, part in side.parts.items():
                mix[label(key)] += part.sums.turns
        if shift := _shift(mixes[0], mixes[1], a.turns, b.turns, 1):
            yield TrafficDifference(what, f"The mix of {what} differs: {shift[0]} {shift[1]}.")
    if kinds := _kinds(a, b):
        yield TrafficDifference("kinds", kinds)
    if not by_period and (a.times[1] < b.times[0] or b.times[1] < a.times[0]):
        yield TrafficDifference("time", "They never ran at the same time, so other changes count too.")


def _kinds(a: Side, b: Side) -> str | None:
    """Each agent has kinds of its own, so they are compared agent by agent, the busiest first."""
    shared = sorted([key for key in b.parts if key in a.parts], key=lambda key: -b.parts[key].sums.turns)
    for key in shared:
        parts = a.parts[key], b.parts[key]
        mixes = [Counter({topic: int(own.total) for topic, own in part.sums.kinds.items()}) for part in parts]
        # Requests are "other" until their kinds are learned, so fewer of those later on is no change in the traffic.
        earlier, later = mixes if parts[0].sums.first_at <= parts[1].sums.first_at else mixes[::-1]
        if earlier[_OTHER] * later.total() > later[_OTHER] * earlier.total():
            del earlier[_OTHER], later[_OTHER]
        if shift := _shift(mixes[0], mixes[1], parts[0].turns(), parts[1].turns(), len(shared)):
            kind = "what fits no known kind" if shift[0] == _OTHER else "one kind"
            return f"The kinds of request to {_LABELS['agents'](key)} differ: {kind} {shift[1]}."
    return None


def _shift(a: Mapping[K, int], b: Mapping[K, int], of_a: Sample, of_b: Sample, mixes: int) -> tuple[K, str] | None:
    """Return the part whose share changed most, and how, if the mix changed beyond chance and by enough to matter."""
    totals = sum(a.values()), sum(b.values())
    if min(*totals, of_a.count, of_b.count) <= 0:
        return None
    shares = {key: (a.get(key, 0) / totals[0], b.get(key, 0) / totals[1]) for key in {**a, **b}}
    gaps = {key: abs(second - first) for key, (first, second) in shares.items()}
    if sum(gaps.values()) / 2 < _MIN_SHIFT:
        return None
    disjoint = not any(first and second for first, second in shares.values())
    for key in sorted(gaps, key=lambda key: -gaps[key])[:_MAX_TESTED]:
        first, second = (
            rate(_share_of(turns, total, share), tail_for(mixes * len(gaps)))
            for turns, total, share in zip((of_a, of_b), totals, shares[key], strict=True)
        )
        found = difference(first, second)
        if found.low > 0 or found.high < 0 or (disjoint and isinstance(key, str)):
            return key, f"is {first.value:.0%} of A's turns and {second.value:.0%} of B's"
    return None


def _share_of(turns: Sample, count: int, share: float) -> Sample:
    """Return a share of `count` of the turns, whose conversations are taken to be as long as the rest's."""
    even, scale = sum(turns.counts) / len(turns.counts), count / turns.count
    if scale < 1 and turns.groups == len(turns.counts):
        turns = replace(turns, count=count, counts=[even * scale + (n - even) * scale**0.5 for n in turns.counts])
    return replace(turns, total=share * turns.count, totals=())
