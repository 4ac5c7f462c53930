"""Looks a claim up in the evidence, by value."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence

from tracegrade_evals.hallucination.claims import Claim, Kind
from tracegrade_evals.hallucination.dates import Date
from tracegrade_evals.hallucination.source import Source
from tracegrade_evals.hallucination.wording import stems

_ROUGH_MARGIN = 0.1


def is_stated(claim: Claim, sources: Sequence[Source]) -> bool:
    """Say whether a source gives the value, in any spelling or with more precision."""
    return _is_stated_whole(claim, sources) or (bool(claim.parts) and all(is_stated(p, sources) for p in claim.parts))


def _is_stated_whole(claim: Claim, sources: Sequence[Source]) -> bool:
    match claim.kind:
        case Kind.NUMBER:
            return _has_number(claim, sources)
        case Kind.DATE:
            return any(_has_date(date, sources) for date in claim.readings)
        case Kind.TIME:
            return any(not source.times.isdisjoint(claim.readings) for source in sources)
        case Kind.URL:
            url = claim.readings[0]
            return any(url in source.urls or source.mentions_address(url) for source in sources)
        case Kind.NAME:
            initials = "".join([word[0] for word in claim.readings])
            return all(any(stem in source.stems for source in sources) for stem in stems(claim.readings)) or (
                len(initials) > 1 and any(initials in source.initials for source in sources)
            )
        case Kind.IDENTIFIER | Kind.QUOTATION:
            letters = claim.readings[0]
            return any(letters in s.vocabulary for s in sources) or any(s.spells(letters) for s in sources)


def _has_number(claim: Claim, sources: Sequence[Source]) -> bool:
    value, places = claim.readings[0]
    if places == 0 and not claim.money:
        digits = f"{value:.0f}".lstrip("0")
        for source in sources:
            if digits in source.digit_runs or (claim.tail and digits in source.tails):
                return True
    ranges = _ranges(claim)
    for source in sources:
        known = source.sorted_quantities
        for low, high in ranges:
            at = bisect_left(known, low)
            if at < len(known) and known[at] <= high:
                return True
    return False


def _ranges(claim: Claim) -> list[tuple[float, float]]:
    """Return the ranges of values that the claim is a fair statement of."""
    value, places = claim.readings[0]
    margin = 0.5 * 10.0**-places * (1 + 1e-6)
    if claim.rough:
        zeros = len(whole := f"{value:.0f}") - len(whole.rstrip("0")) if places <= 0 else -places
        margin = max(margin, min(10.0**zeros, value * _ROUGH_MARGIN))
    ranges = [(value - margin, value + margin)]
    ranges += [(other, other) for other, _ in claim.readings[1:]]
    if claim.percent:
        ranges.append(((value - margin) / 100, (value + margin) / 100))
    if claim.money:
        # Payment APIs count in cents.
        ranges.append((round(value * 100), round(value * 100)))
    return ranges


def _has_date(date: Date, sources: Sequence[Source]) -> bool:
    year, month, day = date
    if any(date in source.date_parts for source in sources):
        return True
    if year and not any(str(year) in source.digit_runs for source in sources):
        return False
    # People leave out the year, or the month too, once it is understood.
    return any((0, month, day) in source.dates for source in sources) or (
        any((0, 0, day) in source.dates for source in sources)
        and any((0, month, 0) in source.date_parts for source in sources)
    )
