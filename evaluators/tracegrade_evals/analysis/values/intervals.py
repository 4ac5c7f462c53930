"""Counts the time between the evidence's dates or times of day, and onward from them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from datetime import date
from itertools import combinations

from tracegrade_evals.analysis.values.claim import Claim, Kind
from tracegrade_evals.analysis.values.source import Source

# Among more, nearly any interval lies between some pair.
_MOST_MOMENTS = 6
_MOST_TIMES_APART = 4
_MOST_SUMS = 6
_DAWN_MINUTES = 420
_DAY_MINUTES = 1440
_DAY_SECONDS = 86_400


def intervals(sources: Sequence[Source]) -> list[float]:
    """Return the seconds between each two dates, and each two times, sorted."""
    times = _few(map(_likeliest_times, sources), _MOST_TIMES_APART)
    minutes = {abs(end - start) for start, end in combinations(times, 2)}
    # Which time comes first is unknown, so the way over midnight counts only where it is the shorter.
    minutes |= {_DAY_MINUTES - each for each in minutes if 2 * each > _DAY_MINUTES}
    days = {abs(end - start) for start, end in combinations(_few(map(_days, sources)), 2)}
    return sorted([*(60 * each for each in minutes), *(_DAY_SECONDS * each for each in days)])


def counted_onward(claims: Sequence[Claim], sources: Sequence[Source]) -> set[int]:
    """Return where those claims start that are a known date or time, plus a duration that the first source gives."""
    found: set[int] = set()
    if times := [claim for claim in claims if claim.kind is Kind.TIME]:
        ends = _sums(_few(source.times for source in sources), sources[0], 60, _DAY_MINUTES)
        found.update(claim.start for claim in times if any(end % _DAY_MINUTES in claim.readings for end in ends))
    if dates := [claim for claim in claims if claim.kind is Kind.DATE]:
        last = date.max.toordinal()
        ends = _sums(_few(map(_days, sources)), sources[0], _DAY_SECONDS, last)
        days = [date.fromordinal(end) for end in ends if end <= last]
        readings = {(year, day.month, day.day) for day in days for year in (0, day.year)}
        found.update(claim.start for claim in dates if not readings.isdisjoint(claim.readings))
    return found


def _sums(starts: Set[int], source: Source, step_seconds: int, most_steps: int) -> list[int]:
    durations = source.measures.get("time", ()) if starts else ()
    lengths = [int(steps) for each in durations if (steps := each / step_seconds).is_integer() and steps < most_steps]
    if len(starts) * len(lengths) > _MOST_SUMS:
        return []
    return [start + length for start in starts for length in lengths]


def _likeliest_times(source: Source) -> set[int]:
    """In "9:00 to 5:00", only the second time is in the afternoon."""
    return {readings[-1 if readings[0] < _DAWN_MINUTES else 0] for readings in source.time_readings}


def _days(source: Source) -> set[int]:
    days = set()
    for parts in source.dates:
        with suppress(ValueError):
            days.add(date(*parts).toordinal())
    return days


def _few(groups: Iterable[Set[int]], most: int = _MOST_MOMENTS) -> set[int]:
    found: set[int] = set()
    for group in groups:
        if len(found) + len(group) <= most:
            found |= group
    return found
