"""Reads numbers together with their units."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from tracegrade_evals.analysis.values.numerals import NUMERAL, readings
from tracegrade_evals.analysis.values.units import Unit, units_named
from tracegrade_evals.lexicon import word_set

_UNIT = r"[ -]?(?:[°º] ?|degrees |US )?((?:(?:square|sq\.?|fl\.?) )?[A-Za-zµμ]{1,12}+(?:/[hs]\b|²|2\b)?)"
# The minus is sought behind the first digit, for speed. The dash of a range, as in "10-15", is none.
_SIGNED = r"[0-9](?:(?<=([-\u2212\u2013]).)(?<![\w°]..))?" + NUMERAL.removeprefix("[0-9]")
_MEASURE = re.compile(rf"({_SIGNED})(?:(?:\nunits?\n)?{_UNIT})?")
# A field is found by its value, which is several times faster than trying every word as its name.
_FIELD_VALUE = re.compile(rf"[:=\n] ?\"?(-)?({NUMERAL})(?![-:\w]| [A-Za-z])")
_FIELD_NAME = re.compile(r"(?<![A-Za-z_])([A-Za-z_]++)\"? ?\Z")
_NAME_WORD = re.compile(r"[KMGT]iB|[A-Z]?[a-z]+|[A-Z]+")
_JOINED_DURATION = re.compile(
    r"([0-9](?<![0-9.,].)[0-9]{0,5}+)(?: ?(?:h|hrs?|hours?),? ?(?:and )?([0-9]{1,2}))?"
    r" ?(?:m|mins?|minutes?)(?:,? ?(?:and )?([0-9]{1,2}) ?(?:s|secs?|seconds?))?\b"
)
_ISO_DURATION = re.compile(r"T([0-9]{1,6}+)(?:H([0-9]{1,2}))?M(?:([0-9]{1,2})S)?\b")
# Fields that programs fill without naming the unit.
_IMPLIED_UNITS = {
    "size": units_named("byte"),
    "distance": units_named("metre") + units_named("km"),
    **dict.fromkeys(
        ("duration", "elapsed", "timeout", "ttl", "uptime", "latency"), units_named("s") + units_named("ms")
    ),
}
# In the singular these tell which one, as `start_hour` does, and not how many.
_CALENDAR_PARTS = word_set("second minute hour day night week month year")
_SHORTEST_LEADING_UNIT = 4
_LONGEST_FIELD_NAME = 40


def measures(text: str) -> dict[str, list[float]]:
    """Return each dimension's values in its base unit, sorted.

    A unit follows its number, fills the next field, or is in its own field's name.
    """
    found: defaultdict[str, set[float]] = defaultdict(set)
    for is_negative, numeral, units in _numerals_with_units(text):
        for unit in units:
            found[unit.dimension].update(unit.in_base(unit.signed(v, is_negative)) for v, _ in readings(numeral))
    for first, minutes_after_hours, seconds in {*_JOINED_DURATION.findall(text), *_ISO_DURATION.findall(text)}:
        minutes = 60 * int(first) + int(minutes_after_hours) if minutes_after_hours else int(first)
        found["time"].add(60.0 * minutes + int(seconds or 0))
    return {dimension: sorted(values) for dimension, values in found.items()}


def units_at(text: str, start: int) -> tuple[list[Unit], int]:
    """Return the units that the number which starts there may have, and where they end."""
    match = _MEASURE.match(text, start)
    return (units_named(match[3]), match.end()) if match and match[3] else ([], start)


def is_negative_at(text: str, start: int) -> bool:
    """Say whether the number which starts there has a minus."""
    match = _MEASURE.match(text, start)
    return bool(match and match[2])


def _numerals_with_units(text: str) -> Iterator[tuple[bool, str, list[Unit]]]:
    for numeral, minus, name in set(_MEASURE.findall(text)):
        yield bool(minus), numeral, units_named(name)
    for value in _FIELD_VALUE.finditer(text):
        if field := _FIELD_NAME.search(text, max(0, value.start() - _LONGEST_FIELD_NAME), value.start()):
            yield bool(value[1]), value[2], _units_of_field([word.lower() for word in _NAME_WORD.findall(field[1])])


def _units_of_field(name: list[str]) -> list[Unit]:
    if len(name) > 1 and (speed := units_named("/".join(name[-2:]))):
        return speed
    if "per" in name:
        # `price_per_night` is no duration, while `minutes_per_day` is.
        name = name[: name.index("per")]
    # A short word is a unit only at the end: `wait_min`, but not `min_price`.
    for word in [*name[-1:], *(word for word in name if len(word) >= _SHORTEST_LEADING_UNIT)]:
        if word in _CALENDAR_PARTS and "count" not in name:
            return []
        if units := units_named(word) or _IMPLIED_UNITS.get(word):
            return units
    return []
