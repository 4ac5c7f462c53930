"""Reads numbers together with their units."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from tracegrade_evals.hallucination.numerals import NUMERAL, readings
from tracegrade_evals.hallucination.units import Unit, units_named

_UNIT = r"[ -]?(?:[°º] ?|degrees |US )?((?:(?:square|sq\.?|fl\.?) )?[A-Za-zµμ]{1,12}+(?:/[hs]\b|²|2\b)?)"
_MEASURE = re.compile(rf"({NUMERAL})(?:(?:\nunits?\n)?{_UNIT})?")
# A field is found by its value, which is several times faster than trying every word as its name.
_FIELD_VALUE = re.compile(rf"[:=\n] ?\"?({NUMERAL})(?![-:\w]| [A-Za-z])")
_FIELD_NAME = re.compile(r"(?<![A-Za-z_])([A-Za-z_]++)\"? ?\Z")
_NAME_WORD = re.compile(r"[KMGT]iB|[A-Z]?[a-z]+|[A-Z]+")
_JOINED_DURATION = re.compile(r"([0-9](?<![0-9].)[0-9]{0,5}+)(?:[Hh]([0-9]{1,2}))?[Mm](?:([0-9]{1,2})[Ss])?\b")
# Fields that programs fill without naming the unit.
_IMPLIED_UNITS = {
    "size": units_named("byte"),
    "distance": units_named("metre") + units_named("km"),
    **dict.fromkeys(
        ("duration", "elapsed", "timeout", "ttl", "uptime", "latency"), units_named("s") + units_named("ms")
    ),
}
_SHORTEST_LEADING_UNIT = 4
_LONGEST_FIELD_NAME = 40


def measures(text: str) -> dict[str, list[float]]:
    """Return each dimension's values in its base unit, sorted.

    A unit follows its number, fills the next field, or is in its own field's name.
    """
    found: defaultdict[str, set[float]] = defaultdict(set)
    for numeral, units in _numerals_with_units(text):
        for unit in units:
            found[unit.dimension].update(unit.in_base(value) for value, _ in readings(numeral))
    for first, minutes_after_hours, seconds in set(_JOINED_DURATION.findall(text)):
        minutes = 60 * int(first) + int(minutes_after_hours) if minutes_after_hours else int(first)
        found["time"].add(60.0 * minutes + int(seconds or 0))
    return {dimension: sorted(values) for dimension, values in found.items()}


def units_at(text: str, start: int) -> tuple[list[Unit], int]:
    """Return the units that the number which starts there may have, and where they end."""
    match = _MEASURE.match(text, start)
    return (units_named(match[2]), match.end()) if match and match[2] else ([], start)


def _numerals_with_units(text: str) -> Iterator[tuple[str, list[Unit]]]:
    for numeral, name in set(_MEASURE.findall(text)):
        yield numeral, units_named(name)
    for value in _FIELD_VALUE.finditer(text):
        if field := _FIELD_NAME.search(text, max(0, value.start() - _LONGEST_FIELD_NAME), value.start()):
            yield value[1], _units_of_field(_NAME_WORD.findall(field[1]))


def _units_of_field(name: list[str]) -> list[Unit]:
    # A short word is a unit only at the end: `wait_min`, but not `min_price`.
    for word in [*name[-1:], *(word for word in name if len(word) >= _SHORTEST_LEADING_UNIT)]:
        if units := units_named(word) or _IMPLIED_UNITS.get(word.lower()):
            return units
    return []
