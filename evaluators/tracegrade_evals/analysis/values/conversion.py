"""Decides whether a value follows from the evidence by a change of unit, or by arithmetic on dates and times."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from datetime import date
from itertools import combinations, pairwise

from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.values.claim import Claim, ValueKind
from tracegrade_evals.analysis.values.dates import find_dates, find_times
from tracegrade_evals.analysis.values.lookup import margin_of
from tracegrade_evals.analysis.values.source import EvidenceIndex
from tracegrade_evals.analysis.values.units import Unit, is_negative_at, units_at
from tracegrade_evals.lexicon.en.units import MEASURE_LINKS

# The relative error that rounding may add. 90 minutes are not "2 hours", though they round to it.
_MAX_ROUNDING = 0.1
# The same for a number with no unit in the evidence. It is tighter, as that number may be in any unit.
_MAX_BARE_NUMBER_ROUNDING = 0.005
# Limits on the dates and times tried. Among more, nearly any interval lies between some pair.
_MAX_MOMENTS = 6
_MAX_INTERVAL_TIMES = 4
_MAX_SUMS = 6
_EARLIEST_MORNING_MINUTE = 420
_DAY_MINUTES = 1440
_DAY_SECONDS = 86_400
_COMMON_YEAR = 2001

Measure = tuple[list[Claim], Unit, float]
"""Its numbers, its last unit, and what comes before that in the base unit, as in "2 hours 15 minutes"."""


def converted(
    answer: str,
    measures: Sequence[Measure],
    unstated: Sequence[Claim],
    sources: Sequence[EvidenceIndex],
    near: Sequence[EvidenceIndex],
    arguments: Callable[[], EvidenceIndex],
) -> set[int]:
    """Return the starts of the `unstated` numbers that are a measure from the evidence in another unit.

    `near` are the turn's own sources. Its `arguments` give only durations, such as the window of a query.
    """
    sought = {claim.start for claim in unstated if not claim.money}
    found: set[int] = set()
    durations: list[list[float]] = []
    for parts, unit, larger in measures:
        starts = {claim.start for claim in parts}
        if sought.isdisjoint(starts):
            continue
        low, high = _bounds(parts[-1], unit, larger, is_negative_at(answer, parts[0].start))
        known = [source.measures.get(unit.dimension, []) for source in sources]
        if unit.dimension == "time":
            durations = durations or [_intervals(near), arguments().measures.get("time", [])]
            known += durations
        if high - low <= 2 * _MAX_BARE_NUMBER_ROUNDING * low:
            known.append(near[0].quantities)
        if any((at := bisect_left(values, low)) < len(values) and values[at] <= high for values in known):
            found |= starts
    return found


def measures_in(answer: str, numbers: Sequence[Claim]) -> list[Measure]:
    """Return each measure that the numbers may be, alone or with those before them."""
    found: list[Measure] = []
    latest: list[Measure] = []
    end = 0
    for number in numbers:
        # In "5 m" the part is the number without the millions.
        claim = number.parts[0] if len(number.parts) == 1 else number
        continues = latest and answer[end : claim.start] in MEASURE_LINKS
        units, end = units_at(answer, claim.start)
        if not units:
            latest = []
            continue
        longer = [
            ([*parts, claim], small, larger + large.in_base(parts[-1].readings[0][0]))
            for parts, large, larger in (latest if continues else ())
            for small in units
            if large.dimension == small.dimension and large.size > small.size
        ]
        latest = [*(([claim], unit, 0.0) for unit in units), *longer]
        found += latest
    return found


def _bounds(claim: Claim, unit: Unit, larger: float, is_negative: bool) -> tuple[float, float]:
    """Return the least and the most, in the base unit, that the claim is a fair statement of."""
    value, margin = unit.signed(claim.readings[0][0], is_negative), margin_of(claim)
    if unit.dimension != "temperature":
        margin = min(margin, (value + larger / unit.size) * _MAX_ROUNDING)
    return larger + unit.in_base(value - margin), larger + unit.in_base(value + margin)


def _intervals(sources: Sequence[EvidenceIndex]) -> list[float]:
    """Return the seconds between each two dates, and each two times, sorted."""
    times = _union_up_to(map(_likeliest_times, sources), _MAX_INTERVAL_TIMES)
    minutes = {abs(end - start) for start, end in combinations(times, 2)}
    # Which time comes first is unknown, so the way over midnight counts only where it is the shorter.
    minutes |= {_DAY_MINUTES - each for each in minutes if 2 * each > _DAY_MINUTES}
    days = {abs(end - start) for start, end in combinations(_union_up_to(map(_days, sources)), 2)}
    return sorted([*(60 * each for each in minutes), *(_DAY_SECONDS * each for each in days)])


def durations_of(measures: Iterable[Measure]) -> dict[int, list[tuple[float, float]]]:
    """Return the least and most seconds that each duration may mean, by the start of each of its numbers."""
    found: dict[int, list[tuple[float, float]]] = {}
    for parts, unit, larger in measures:
        for part in parts if unit.dimension == "time" else ():
            found.setdefault(part.start, []).append(_bounds(parts[-1], unit, larger, is_negative=False))
    return found


def intervals_between(text: str) -> Iterator[float]:
    """Yield the seconds from each of the text's last few times or dates to the next, and from the first to the last."""
    minutes = [readings[0] for _, _, readings in find_times(text)][-_MAX_INTERVAL_TIMES:]
    for start, end in (*pairwise(minutes), *zip(minutes[:1], minutes[-1:], strict=True)):
        yield (end - start) % _DAY_MINUTES * 60
    days = []
    for _, _, readings in sorted(find_dates(text, frozenset(words(text))))[-_MAX_INTERVAL_TIMES:]:
        year, month, day = readings[0]
        with suppress(ValueError):
            days.append((year, date(year or _COMMON_YEAR, month, day)))
    for (first_year, first), (last_year, last) in pairwise(days):
        with suppress(ValueError):
            # A date with no year is in that of the other.
            year = first_year or last_year or first.year
            length = (last.replace(year=last_year or year) - first.replace(year=year)).days
            yield (abs(length) if first_year and last_year else length % 365) * _DAY_SECONDS


def offset_by_duration(claims: Sequence[Claim], sources: Sequence[EvidenceIndex]) -> set[int]:
    """Return the starts of the claims that are a known date or time plus a duration from the first source."""
    found: set[int] = set()
    if times := [claim for claim in claims if claim.kind is ValueKind.TIME]:
        ends = _sums(_union_up_to(source.times for source in sources), sources[0], 60, _DAY_MINUTES)
        found.update(claim.start for claim in times if any(end % _DAY_MINUTES in claim.readings for end in ends))
    if dates := [claim for claim in claims if claim.kind is ValueKind.DATE]:
        last = date.max.toordinal()
        ends = _sums(_union_up_to(map(_days, sources)), sources[0], _DAY_SECONDS, last)
        days = [date.fromordinal(end) for end in ends if end <= last]
        readings = {(year, day.month, day.day) for day in days for year in (0, day.year)}
        found.update(claim.start for claim in dates if not readings.isdisjoint(claim.readings))
    return found


def _sums(starts: Set[int], source: EvidenceIndex, step_seconds: int, max_steps: int) -> list[int]:
    durations = source.measures.get("time", ()) if starts else ()
    lengths = [int(steps) for each in durations if (steps := each / step_seconds).is_integer() and steps < max_steps]
    if len(starts) * len(lengths) > _MAX_SUMS:
        return []
    return [start + length for start in starts for length in lengths]


def _likeliest_times(source: EvidenceIndex) -> set[int]:
    """Take an ambiguous time before 7:00 as in the afternoon, as the second is in "9:00 to 5:00"."""
    return {readings[-1 if readings[0] < _EARLIEST_MORNING_MINUTE else 0] for readings in source.time_readings}


def _days(source: EvidenceIndex) -> set[int]:
    days = set()
    for parts in source.dates:
        with suppress(ValueError):
            days.add(date(*parts).toordinal())
    return days


def _union_up_to(groups: Iterable[Set[int]], limit: int = _MAX_MOMENTS) -> set[int]:
    """Merge the groups in order, skipping each that would take the result over the limit."""
    found: set[int] = set()
    for group in groups:
        if len(found) + len(group) <= limit:
            found |= group
    return found
