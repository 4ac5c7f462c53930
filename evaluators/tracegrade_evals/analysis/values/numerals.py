"""Reads numbers as the world writes them: one numeral, or all those in a text."""

from __future__ import annotations

import re
from collections.abc import Set
from typing import NamedTuple

from tracegrade_evals.analysis.text.patterns import Prefilter
from tracegrade_evals.lexicon.common.numbers import (
    CSV_ROW,
    DECIMAL_NUMERAL,
    EMBEDDED_DIGITS,
    GROUPED_NUMERAL,
    NUMERAL,
    WHOLE_SPACED_NUMERAL,
)
from tracegrade_evals.lexicon.languages import NUMBER_WORD_VALUES, SCALES

_MAX_NUMERAL_CHARS = 40

_MARK = re.compile(r"[^0-9]")
_NUMBER_WORDS = frozenset(NUMBER_WORD_VALUES)
_SCALE = "|".join(sorted(SCALES, key=len, reverse=True))
_SCALE_INITIALS = "".join(sorted({scale[0] for scale in SCALES}))
_NUMBER = re.compile(
    rf"({NUMERAL})([eE][-+]?[0-9]{{1,2}}\b"
    rf"| ?(?i:(?=[{_SCALE_INITIALS}])(?:{_SCALE}))(?:(?<=[\u3000-\ud7ff])|(?![^\W\d_])))?"
)
_forms_in = Prefilter(
    {
        "embedded": r"[A-Za-z_][0-9]|[0-9]:[0-9]|[0-9][-/][0-9]+[-/][0-9]",
        "spaced": r"[0-9] [0-9]{3}(?:[^0-9]|$)",
    }
)


def numbers_in_words(vocabulary: Set[str]) -> set[float]:
    """Return the values of the words such as "twelve" and "third"."""
    return {NUMBER_WORD_VALUES[word] for word in _NUMBER_WORDS & vocabulary}


def readings(numeral: str) -> list[tuple[float, int]]:
    """Return each value it may have, with its decimal places, likeliest first: `1.200` is 1.2, or 1200 in Berlin."""
    if len(numeral) > _MAX_NUMERAL_CHARS:
        return []
    if numeral.isdigit():
        return [(float(numeral), 0)]
    whole, _, decimals = numeral.partition(".")
    if len(decimals) != 3 and whole.isdigit() and decimals.isdigit():
        return [(float(numeral), len(decimals))]
    found = []
    if grouped := GROUPED_NUMERAL.fullmatch(numeral):
        places = len(grouped[2] or "")
        found.append((int(_MARK.sub("", numeral)) / 10**places, places))
    if fractional := DECIMAL_NUMERAL.fullmatch(numeral):
        found.insert(0 if "." in numeral else len(found), (float(numeral.replace(",", ".")), len(fractional[2])))
    return found


class Numbers(NamedTuple):
    """The numbers in a text: those that stand alone, and those inside other values."""

    standalone: set[float]
    """Each value that they may have."""
    embedded: list[str]
    """The dates and times, and the digits of identifiers."""


def read_numbers(text: str) -> Numbers:
    forms = _forms_in(text)
    embedded: list[str] = []
    if "embedded" in forms:
        pieces = EMBEDDED_DIGITS.split(text)
        text, embedded = "\0".join(pieces[::2]), pieces[1::2]
    is_table = "," in text and CSV_ROW.search(text) is not None
    found: set[float] = set()
    for numeral, suffix in set(_NUMBER.findall(text)):
        # Most are whole, or have a point that cannot be a thousands separator.
        is_plain = numeral.isdigit() or (numeral.replace(".", "", 1).isdigit() and numeral[-4:-3] != ".")
        if is_plain and not suffix and len(numeral) <= _MAX_NUMERAL_CHARS:
            found.add(float(numeral))
        else:
            found.update(_values(numeral, suffix, is_table))
    if "spaced" in forms:
        found.update(value for numeral in WHOLE_SPACED_NUMERAL.findall(text) for value, _ in readings(numeral))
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
