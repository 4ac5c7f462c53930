"""Decides whether a number is a measure from the evidence, in another unit."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from tracegrade_evals.analysis.values.claim import Claim
from tracegrade_evals.analysis.values.intervals import intervals
from tracegrade_evals.analysis.values.lookup import margin_of
from tracegrade_evals.analysis.values.measures import is_negative_at, units_at
from tracegrade_evals.analysis.values.source import Source
from tracegrade_evals.analysis.values.units import Unit

# 90 minutes are not "2 hours", though they round to it.
_WIDEST_ROUNDING = 0.1
# A bare number may be in any unit, so only a close match to it counts.
_WIDEST_FOR_BARE_NUMBERS = 0.005
_BETWEEN_PARTS = (" ", ", ", " and ", ", and ")


def converted(
    answer: str,
    numbers: Sequence[Claim],
    unstated: Sequence[Claim],
    sources: Sequence[Source],
    near: Sequence[Source],
    arguments: Callable[[], Source],
) -> set[int]:
    """Return where those of the `unstated` numbers start that a conversion gives.

    `near` are the turn's own sources. Its `arguments` give only durations, such as the window of a query.
    """
    sought = {claim.start for claim in unstated if not claim.money and units_at(answer, claim.start)[0]}
    if not sought:
        return sought
    found: set[int] = set()
    durations: list[list[float]] = []
    for parts, unit, larger in _readings(answer, numbers):
        starts = {claim.start for claim in parts}
        if sought.isdisjoint(starts):
            continue
        low, high = _bounds(parts[-1], unit, larger, is_negative_at(answer, parts[0].start))
        known = [source.measures.get(unit.dimension, []) for source in sources]
        if unit.dimension == "time":
            durations = durations or [intervals(near), arguments().measures.get("time", [])]
            known += durations
        if high - low <= 2 * _WIDEST_FOR_BARE_NUMBERS * low:
            known.append(near[0].quantities)
        if any((at := bisect_left(values, low)) < len(values) and values[at] <= high for values in known):
            found |= starts
    return found


def _readings(answer: str, numbers: Sequence[Claim]) -> Iterator[tuple[list[Claim], Unit, float]]:
    """Yield each measure's numbers, its last unit, and what comes before that, as in "2 hours 15 minutes"."""
    latest: list[tuple[list[Claim], Unit, float]] = []
    end = 0
    for number in numbers:
        # In "5 m" the part is the number without the millions.
        claim = number.parts[0] if len(number.parts) == 1 else number
        goes_on = answer[end : claim.start] in _BETWEEN_PARTS
        units, end = units_at(answer, claim.start)
        longer = [
            ([*parts, claim], small, larger + large.in_base(parts[-1].readings[0][0]))
            for parts, large, larger in (latest if goes_on else ())
            for small in units
            if large.dimension == small.dimension and large.size > small.size
        ]
        latest = [*(([claim], unit, 0.0) for unit in units), *longer]
        yield from latest


def _bounds(claim: Claim, unit: Unit, larger: float, is_negative: bool) -> tuple[float, float]:
    """Return the least and the most, in the base unit, that the claim is a fair statement of."""
    value, margin = unit.signed(claim.readings[0][0], is_negative), margin_of(claim)
    if unit.dimension != "temperature":
        margin = min(margin, (value + larger / unit.size) * _WIDEST_ROUNDING)
    return larger + unit.in_base(value - margin), larger + unit.in_base(value + margin)
