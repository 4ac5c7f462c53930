"""Reads numbers as the world writes them."""

from __future__ import annotations

import re
from collections.abc import Set

# It starts with one plain digit, which lets a search skip quickly over the text between numbers.
NUMERAL = r"[0-9][0-9]*+(?:[.,][0-9]++|['’][0-9]{3}(?![0-9]))*+"
SPACED_NUMERAL = r"[0-9]{1,3}(?: [0-9]{3}(?![0-9])){1,4}+(?:[.,][0-9]++)?"
LONGEST_NUMERAL = 40
CURRENCY_SIGNS = "$€£¥₹₽₩₺₪฿"
SCALES = {
    **dict.fromkeys(("k", "thousand", "тыс", "千"), 1e3),
    **dict.fromkeys(("万", "萬", "만"), 1e4),
    "lakh": 1e5,
    **dict.fromkeys(("m", "mn", "mio", "million", "millions", "millionen", "millones", "млн"), 1e6),
    "crore": 1e7,
    **dict.fromkeys(("亿", "億", "억"), 1e8),
    **dict.fromkeys(("b", "bn", "mrd", "billion", "milliards", "milliarden", "млрд"), 1e9),
    "trillion": 1e12,
}

_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:([,.'’ ])[0-9]{2,3}(?:\1[0-9]{2,3})*)(?<=[0-9]{3})(?:(?!\1)[.,]([0-9]+))?")
_FRACTIONAL = re.compile(r"([0-9]+)[.,]([0-9]+)")
_MARK = re.compile(r"[^0-9]")
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety hundred"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_SPELT = {
    **{word: float(n) for n, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split())},
    **{word: 10.0 * n for n, word in enumerate(_TENS.split(), 2)},
    **{word: float(n) for n, word in enumerate(_ORDINALS.split(), 1)},
    **{word: float(n) for n, word in enumerate("一二三四五六七八九十", 1)},
    "dozen": 12.0,
    "thousand": 1000.0,
}
_NUMBER_WORDS = frozenset(_SPELT)


def spelt_numbers(vocabulary: Set[str]) -> set[float]:
    """Return the values of the words such as "twelve" and "third"."""
    return {_SPELT[word] for word in _NUMBER_WORDS & vocabulary}


def readings(numeral: str) -> list[tuple[float, int]]:
    """Return each value it may have, with its decimal places, likeliest first: `1.200` is 1.2, or 1200 in Berlin."""
    if len(numeral) > LONGEST_NUMERAL:
        return []
    if numeral.isdigit():
        return [(float(numeral), 0)]
    whole, _, decimals = numeral.partition(".")
    if len(decimals) != 3 and whole.isdigit() and decimals.isdigit():
        return [(float(numeral), len(decimals))]
    found = []
    if grouped := _GROUPED.fullmatch(numeral):
        places = len(grouped[2] or "")
        found.append((int(_MARK.sub("", numeral)) / 10**places, places))
    if fractional := _FRACTIONAL.fullmatch(numeral):
        found.insert(0 if "." in numeral else len(found), (float(numeral.replace(",", ".")), len(fractional[2])))
    return found
