"""Reads numbers together with their units of measure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tracegrade_evals.analysis.values.numerals import readings
from tracegrade_evals.lexicon.common.dates import ISO_DURATION
from tracegrade_evals.lexicon.en.dates import JOINED_DURATION
from tracegrade_evals.lexicon.en.units import (
    CALENDAR_PARTS,
    CASE_SENSITIVE_UNITS,
    FIELD_NAME,
    FIELD_NAME_WORD,
    IMPLIED_UNITS,
    MEASURE,
    NUMERIC_FIELD_VALUE,
    TEMPERATURE_SCALES,
    UNIT_SIZES,
)

_MIN_LEADING_UNIT_CHARS = 4
_MAX_FIELD_NAME_CHARS = 40


class Unit(NamedTuple):
    """A unit of measure, and how it converts to its dimension's base unit."""

    dimension: str
    size: float
    """In the dimension's base unit."""
    zero: float = 0

    def signed(self, value: float, is_negative: bool) -> float:
        """Apply the minus only to temperatures: other numbers are compared unsigned, but -5 °C is not 5 °C."""
        return -value if is_negative and self.dimension == "temperature" else value

    def in_base(self, value: float) -> float:
        return (value - self.zero) * self.size


def _index_units() -> dict[str, list[Unit]]:
    units = {name: [Unit("temperature", *scale)] for name, scale in TEMPERATURE_SCALES.items()}
    for dimension, sizes in UNIT_SIZES.items():
        for names, size in sizes.items():
            for name in names.split():
                units.setdefault(name, []).append(Unit(dimension, size))
    return units


_UNITS = _index_units()


@lru_cache(maxsize=4096)
def units_named(name: str) -> list[Unit]:
    """Return each unit that may be meant: "m" is a metre or a minute."""
    if name in CASE_SENSITIVE_UNITS:
        return [Unit(dimension, size) for dimension, size in CASE_SENSITIVE_UNITS[name].items()]
    name = name.lower().replace("square", "sq").replace(" ", "").replace(".", "")
    return _UNITS.get(name) or (_UNITS.get(name.removesuffix("s"), []) if len(name) > 2 else [])


def measures(text: str) -> dict[str, list[float]]:
    """Return each dimension's values in its base unit, sorted.

    A unit follows its number, fills the next field, or is in its own field's name.
    """
    found: defaultdict[str, set[float]] = defaultdict(set)
    for is_negative, numeral, units in _numerals_with_units(text):
        for unit in units:
            found[unit.dimension].update(unit.in_base(unit.signed(v, is_negative)) for v, _ in readings(numeral))
    for first, minutes_after_hours, seconds in {*JOINED_DURATION.findall(text), *ISO_DURATION.findall(text)}:
        minutes = 60 * int(first) + int(minutes_after_hours) if minutes_after_hours else int(first)
        found["time"].add(60.0 * minutes + int(seconds or 0))
    return {dimension: sorted(values) for dimension, values in found.items()}


def units_at(text: str, start: int) -> tuple[list[Unit], int]:
    """Return the units that the number which starts there may have, and where they end."""
    match = MEASURE.match(text, start)
    return (units_named(match[3]), match.end()) if match and match[3] else ([], start)


def is_negative_at(text: str, start: int) -> bool:
    """Say whether the number which starts there has a minus."""
    match = MEASURE.match(text, start)
    return bool(match and match[2])


def _numerals_with_units(text: str) -> Iterator[tuple[bool, str, list[Unit]]]:
    for numeral, minus, name in set(MEASURE.findall(text)):
        yield bool(minus), numeral, units_named(name)
    for value in NUMERIC_FIELD_VALUE.finditer(text):
        if field := FIELD_NAME.search(text, max(0, value.start() - _MAX_FIELD_NAME_CHARS), value.start()):
            yield (
                bool(value[1]),
                value[2],
                _units_of_field([word.lower() for word in FIELD_NAME_WORD.findall(field[1])]),
            )


def _units_of_field(name: list[str]) -> list[Unit]:
    if len(name) > 1 and (speed := units_named("/".join(name[-2:]))):
        return speed
    if "per" in name:
        # `price_per_night` is no duration, while `minutes_per_day` is.
        name = name[: name.index("per")]
    # A short word is a unit only at the end: `wait_min`, but not `min_price`.
    for word in [*name[-1:], *(word for word in name if len(word) >= _MIN_LEADING_UNIT_CHARS)]:
        if word in CALENDAR_PARTS and "count" not in name:
            return []
        if units := units_named(word) or [unit for each in IMPLIED_UNITS.get(word, ()) for unit in units_named(each)]:
            return units
    return []
