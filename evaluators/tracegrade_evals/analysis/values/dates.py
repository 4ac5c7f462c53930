"""Finds dates and times of day in text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Set
from functools import cache

from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.lexicon.common.dates import CJK_DATE, DAY_OF_MONTH, NUMERIC_DATE, TIME_OF_DAY
from tracegrade_evals.lexicon.en.dates import DAY_RANGE_LINK, ORDINAL_SUFFIX, TRAILING_YEAR
from tracegrade_evals.lexicon.languages import MONTH_NAMES

Date = tuple[int, int, int]
"""Year, month and day. A part that is not given is 0."""

_MONTHS = {name: month for month, names in enumerate(MONTH_NAMES, 1) for name in words(names)}
_MONTH_WORDS = frozenset(_MONTHS)


def names_a_month(vocabulary: Set[str]) -> bool:
    return not _MONTH_WORDS.isdisjoint(vocabulary)


def find_dates(text: str, vocabulary: Set[str]) -> Iterator[tuple[int, int, list[Date]]]:
    """Yield each date's start, end and possible readings. `vocabulary` holds the text's words."""
    for match in NUMERIC_DATE.finditer(text):
        if dates := _numeric_readings(match[1], match[2], match[3], match[4]):
            yield *match.span(), dates
    if "月" in text or "월" in text:
        for match in CJK_DATE.finditer(text):
            yield *match.span(), [(int(match[1] or 0), int(match[2]), int(match[3] or 0))]
    if names_a_month(vocabulary):
        yield from _named_dates(text)


def find_times(text: str) -> Iterator[tuple[int, int, list[int]]]:
    """Yield each time's start, end and possible minutes since midnight: `3:00` may be in the afternoon."""
    for match in TIME_OF_DAY.finditer(text):
        hour, minute, half = match.groups()
        if not (minute or half) or int(hour) > 24:
            continue
        minutes = int(hour) % 24 * 60 + int(minute or 0)
        if half:
            yield *match.span(), [minutes % 720 + 720 * (half in "pP")]
        elif hour[0] != "0" and int(hour) <= 12 and match[0].count(":") == 1:
            yield *match.span(), [minutes, (minutes + 720) % 1440]
        else:
            yield *match.span(), [minutes]


def _numeric_readings(first: str, mark: str, second: str, third: str) -> list[Date]:
    a, b, c = int(first), int(second), int(third)
    if len(first) == 4:
        dates = [(a, b, c)]
    elif len(third) == 4:
        dates = [(c, a, b), (c, b, a)]
    elif len(third) == 2 and mark == "/":
        dates = [(century + c, *rest) for century in (2000, 1900) for rest in ((a, b), (b, a))]
    else:
        return []
    return [(year, month, day) for year, month, day in dates if 1 <= month <= 12 and 1 <= day <= 31]


def _named_dates(text: str) -> Iterator[tuple[int, int, list[Date]]]:
    for match in _named_date_pattern().finditer(text):
        month = _MONTHS.get("".join(words(match["month"])), 0)
        year = int(match["year"] or 0)
        days = [name for name in ("before", "before_last", "after", "after_last") if match[name]]
        is_verb = match["month"] == "may" and match["link"] == " " and not year
        if is_verb or not month:
            continue  # "Up to 5 may apply."
        if len(days) == 2:
            middle = match.start(days[1])
            yield match.start(), match.end(days[0]), [(year, month, int(match[days[0]]))]
            yield middle, match.end(), [(year, month, int(match[days[1]]))]
        elif days or year:
            yield *match.span(), [(year, month, int(match[days[0]]) if days else 0)]


@cache
def _named_date_pattern() -> re.Pattern[str]:
    spellings = {*" ".join(MONTH_NAMES).split(), *_MONTHS}
    by_initial = (
        f"{initial}(?:{'|'.join(sorted(name[1:] for name in spellings if name[0] == initial))})"
        for initial in sorted({name[0] for name in spellings})
    )
    return re.compile(
        # Only for speed: a date has a digit at its start or after its first word.
        r"\b(?=[0-9]|\w++[-.,]? ?(?:the |de |of )?[0-9])"
        rf"(?:(?<![0-9][:.,])(?P<before>{DAY_OF_MONTH})(?:{ORDINAL_SUFFIX}{DAY_RANGE_LINK}(?P<before_last>{DAY_OF_MONTH}))?"
        rf"(?P<link>{ORDINAL_SUFFIX}\.?(?: of | de |[ -])))?(?P<month>{'|'.join(by_initial)})\b"
        rf"(?(before)|(?:\.? (?:the )?(?P<after>{DAY_OF_MONTH}){ORDINAL_SUFFIX}\b"
        rf"(?:{DAY_RANGE_LINK}(?P<after_last>{DAY_OF_MONTH}){ORDINAL_SUFFIX}\b(?! ?[ap]\.?m\b))?)?){TRAILING_YEAR}?",
        re.IGNORECASE,
    )
