"""One body of evidence, indexed by value. Each index is built when a claim first needs it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import accumulate

from tracegrade_evals.analysis.text.words import plain_digits, words
from tracegrade_evals.analysis.values.dates import Date, find_dates, find_times
from tracegrade_evals.analysis.values.extraction import URL, bare_url
from tracegrade_evals.analysis.values.measures import measures
from tracegrade_evals.analysis.values.numerals import spelt_numbers
from tracegrade_evals.analysis.values.quantities import Numbers, read_numbers

STEM = slice(6)
"""Cutting words short joins most inflected forms, in most languages."""

# A pattern that starts with a character, and only then looks behind it, is searched for several times faster.
_SHORT_DATE = re.compile(r"([0-9](?<![0-9/].)[0-9]?)[/.]([0-9]{1,2})(?:(?<=/.)|(?<=/..)|\.)(?![0-9/])")
_YEAR_AND_MONTH = re.compile(r"((?:19|20)(?<![0-9-]..)[0-9]{2})-(0[1-9]|1[0-2])(?![0-9-])")
_COMPACT_DATE = re.compile(r"((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])(?:t[0-9]{4,6}z?)?")
_ORDINAL_DAY = re.compile(r"([0-9]{1,2})(?:st|nd|rd|th)")
_UNIX_TIME = re.compile(r"([12][0-9]{9})(?:[0-9]{3}){0,3}")
_ADDRESS_GOES_ON = re.compile(r"[-_.]?[a-z0-9]")
_CODE = re.compile(r"[A-Z](?<!\w.)[A-Z]{1,2}\b")
_YEAR_FIRST = re.compile(r"((?:19|20)(?<!\w..)[0-9]{2}),? ([A-Z][a-z]{2,8}(?: [0-9]{1,2}\b)?)")
# As git, OpenSSL and `date` print it.
_YEAR_AFTER_TIME = re.compile(r"([A-Z][a-z]{2}) {1,2}([0-9]{1,2}) [0-9:]{8} (?:[A-Z]{3,4} )?([0-9]{4})")
_HASH = re.compile(r"[0-9a-f]{32,64}")
_DIGITS = re.compile(r"[0-9][0-9]*")
_MOST_FALSE_STARTS = 50


class Source:
    """Evidence as text, with the JSON lists that were in it."""

    def __init__(self, text: str, lists: Sequence[Sequence[object]] = ()) -> None:
        self._text = plain_digits(text)
        self._lists = lists
        self.vocabulary = frozenset(words(text))

    def spells(self, letters: str) -> bool:
        """Say whether whole words in a row have these letters, however they are spaced or punctuated."""
        if letters in self.vocabulary:
            return True
        run, breaks = self._run
        at = -1
        for _ in range(_MOST_FALSE_STARTS):
            if (at := run.find(letters, at + 1)) < 0:
                break
            if breaks[at] and breaks[at + len(letters)]:
                return True
        return False

    def embeds(self, digits: str, identifier: str | None) -> bool:
        """Say whether the digits stand inside a date, time or identifier; inside this one, if it is given."""
        return digits in self.embedded_numbers and (not identifier or self.spells(identifier))

    def mentions_address(self, url: str) -> bool:
        """Say whether the text gives a bare URL whole, as in "see example.com/help"."""
        at = self._lower_case.find(url)
        return (
            at >= 0 and not _ADDRESS_GOES_ON.match(self._lower_case, at + len(url)) and self.spells("".join(words(url)))
        )

    @cached_property
    def short_hashes(self) -> frozenset[str]:
        """The usual abbreviations of commit hashes and digests."""
        hashes = filter(_HASH.fullmatch, self.vocabulary)
        return frozenset(word[:length] for word in hashes for length in range(7, 13))

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset([word[STEM] for word in self.vocabulary])

    @cached_property
    def initials(self) -> frozenset[str]:
        """What short codes may stand for: NY for New York, SFO for San Francisco."""
        return frozenset(start for code in _CODE.findall(self._text) for start in (code.lower(), code[:2].lower()))

    @cached_property
    def quantities(self) -> list[float]:
        """The numbers that stand alone, sorted: not those inside dates, times and identifiers."""
        return sorted(self._numbers.standing_alone | spelt_numbers(self.vocabulary))

    @cached_property
    def measures(self) -> dict[str, list[float]]:
        return measures(self._text)

    @cached_property
    def embedded_numbers(self) -> frozenset[str]:
        """The runs of digits inside dates, times and identifiers, without leading zeros."""
        return frozenset([run.lstrip("0") for run in _DIGITS.findall(" ".join(self._numbers.embedded))])

    @cached_property
    def tails(self) -> frozenset[str]:
        """The last four digits of each number, without leading zeros."""
        return frozenset(run[-4:].lstrip("0") for run in _DIGITS.findall(self._text))

    @cached_property
    def columns(self) -> list[list[float]]:
        """The numbers in each column of each list."""
        found: list[list[float]] = []
        for rows in self._lists:
            by_key: defaultdict[object, list[float]] = defaultdict(list)
            for key, cell in _cells(rows):
                if isinstance(cell, (int, float)) and not isinstance(cell, bool) and abs(cell) < 1e15:
                    by_key[key].append(cell)
            found += by_key.values()
        return found

    @cached_property
    def totals(self) -> frozenset[float]:
        """The length of each list, the sum of each numeric column, and how often each value fills a column."""
        found: set[float] = {round(abs(sum(column)), 2) for column in self.columns}
        for rows in self._lists:
            counts = Counter((key, cell) for key, cell in _cells(rows) if isinstance(cell, (str, bool)))
            found.update((len(rows), *counts.values()))
        return frozenset(found)

    @cached_property
    def dates(self) -> frozenset[Date]:
        """The dates as they are given, and a day with no month for each ordinal such as "20th"."""
        reordered = [f"{rest} {year}" for year, rest in _YEAR_FIRST.findall(self._text)]
        text = "\n".join([self._text, *reordered, *map(" ".join, _YEAR_AFTER_TIME.findall(self._text))])
        found = {date for _, _, dates in find_dates(text, self.vocabulary) for date in dates}
        found.update((moment.year, moment.month, moment.day) for moment in self._unix_times)
        for first, second in _SHORT_DATE.findall(self._text):
            found.update(((0, int(first), int(second)), (0, int(second), int(first))))
        found.update((int(year), int(month), 0) for year, month in _YEAR_AND_MONTH.findall(self._text))
        for word in self._numeric_words:
            if match := _COMPACT_DATE.fullmatch(word):
                found.add((int(match[1]), int(match[2]), int(match[3])))
            elif match := _ORDINAL_DAY.fullmatch(word):
                found.add((0, 0, int(match[1])))
        return frozenset(found)

    @cached_property
    def date_parts(self) -> frozenset[Date]:
        """The dates, also with the year or the day left out."""
        return frozenset(part for y, m, d in self.dates for part in ((y, m, d), (0, m, d), (y, m, 0), (0, m, 0)))

    @cached_property
    def times(self) -> frozenset[int]:
        return frozenset(minute for readings in self.time_readings for minute in readings)

    @cached_property
    def time_readings(self) -> frozenset[tuple[int, ...]]:
        """For each time, the minutes since midnight that it may mean, starting with the one written."""
        found = {tuple(minutes) for _, _, minutes in find_times(self._text)}
        found.update((moment.hour * 60 + moment.minute,) for moment in self._unix_times)
        found.update((minute,) for word, minute in (("noon", 720), ("midnight", 0)) if word in self.vocabulary)
        return frozenset(found)

    @cached_property
    def urls(self) -> frozenset[str]:
        """The URLs, also without their query, and their sites."""
        bare = [bare_url(url) for url in URL.findall(self._text)]
        return frozenset(form for url in bare for form in (url, url.partition("?")[0].rstrip("/"), url.split("/")[0]))

    @cached_property
    def _numbers(self) -> Numbers:
        return read_numbers(self._text)

    @cached_property
    def _lower_case(self) -> str:
        return self._text.lower()

    @cached_property
    def _numeric_words(self) -> list[str]:
        return [word for word in self.vocabulary if word[0].isdigit()]

    @cached_property
    def _unix_times(self) -> list[datetime]:
        matches = filter(None, map(_UNIX_TIME.fullmatch, self._numeric_words))
        return [datetime.fromtimestamp(int(match[1]), UTC) for match in matches]

    @cached_property
    def _run(self) -> tuple[str, bytearray]:
        """All the words run together, and a mark at each place where one starts or ends."""
        in_order = words(self._text)
        run = "".join(in_order)
        breaks = bytearray(len(run) + 1)
        for at in accumulate(map(len, in_order), initial=0):
            breaks[at] = 1
        return run, breaks


def _cells(rows: Sequence[object]) -> Iterator[tuple[object, object]]:
    """Yield each cell with its column. Database drivers give rows as lists."""
    for row in rows:
        if isinstance(row, (dict, Mapping)):
            yield from row.items()
        elif isinstance(row, (list, tuple)):
            yield from enumerate(row)
        else:
            yield None, row
