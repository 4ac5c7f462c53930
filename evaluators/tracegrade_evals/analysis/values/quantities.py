"""Reads the numbers in evidence."""

from __future__ import annotations

import re
from typing import NamedTuple

from tracegrade_evals.analysis.text.patterns import Prefilter
from tracegrade_evals.analysis.values.numerals import LONGEST_NUMERAL, NUMERAL, SCALES, SPACED_NUMERAL, readings

_SCALE = "|".join(sorted(SCALES, key=len, reverse=True))
_SCALE_INITIALS = "".join(sorted({scale[0] for scale in SCALES}))
_NUMBER = re.compile(
    rf"({NUMERAL})([eE][-+]?[0-9]{{1,2}}\b"
    rf"| ?(?i:(?=[{_SCALE_INITIALS}])(?:{_SCALE}))(?:(?<=[\u3000-\ud7ff])|(?![^\W\d_])))?"
)
_TABLE_ROW = re.compile(r',(?:[A-Za-z"]|(?<=[A-Za-z"],)[0-9])')
_SPACED = re.compile(rf"(?<![0-9.,]){SPACED_NUMERAL}")
_INSIDE_ANOTHER_VALUE = re.compile(
    r"([0-9](?<![0-9].)(?:(?:(?<=[A-Za-wyz].)|(?<=[A-Za-z0-9]_.))(?<!USD.)(?<!EUR.)(?<![0-9]e.)[0-9]*+(?![.,][0-9])"
    r"|[0-9]{0,3}+(?:(?::[0-9]{1,2}+){1,2}|(?:[-/][0-9]{1,4}+){2})(?![0-9]|[.,][0-9]{1,2}\b)))"
)
_forms_in = Prefilter(
    {
        "embedded": r"[A-Za-z_][0-9]|[0-9]:[0-9]|[0-9][-/][0-9]+[-/][0-9]",
        "spaced": r"[0-9] [0-9]{3}(?:[^0-9]|$)",
    }
)


class Numbers(NamedTuple):
    standing_alone: set[float]
    """Each value that they may have."""
    embedded: list[str]
    """The dates and times, and the digits of identifiers."""


def read_numbers(text: str) -> Numbers:
    forms = _forms_in(text)
    embedded: list[str] = []
    if "embedded" in forms:
        pieces = _INSIDE_ANOTHER_VALUE.split(text)
        text, embedded = "\0".join(pieces[::2]), pieces[1::2]
    is_table = "," in text and _TABLE_ROW.search(text) is not None
    found: set[float] = set()
    for numeral, suffix in set(_NUMBER.findall(text)):
        if not suffix and numeral.isdigit() and len(numeral) <= LONGEST_NUMERAL:
            found.add(float(numeral))
        else:
            found.update(_values(numeral, suffix, is_table))
    if "spaced" in forms:
        found.update(value for numeral in _SPACED.findall(text) for value, _ in readings(numeral))
    return Numbers(found, embedded)


def _values(numeral: str, suffix: str, is_table: bool) -> list[float]:
    values = [value for value, _ in readings(numeral)]
    if suffix[-1:].isdigit():
        values = [float(f"{value:f}{suffix}") for value in values]
    elif suffix:
        values += [round(value * SCALES.get(suffix.strip().lower(), 1), 6) for value in values]
    if "," in numeral and (is_table or not values):
        values += [value for cell in numeral.split(",") for value, _ in readings(cell)]
    elif not values:
        # A version such as 3.11.7, or a date such as 20.05.2024.
        pieces = (numeral.rpartition(".")[0], *numeral.split("."))
        values = [value for piece in pieces for value, _ in readings(piece)]
    return values
