"""Evidence indexed by value. Each index is built when a claim first needs it."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from operator import itemgetter
from typing import Any

from tracegrade_evals.analysis.lazy import lazy
from tracegrade_evals.analysis.personal.placeholders import find_placeholders
from tracegrade_evals.analysis.text.words import plain_digits, snake_case, words
from tracegrade_evals.analysis.turn import TurnAnalysis, once
from tracegrade_evals.analysis.values.dates import Date, find_dates, find_times
from tracegrade_evals.analysis.values.extraction import bare_url
from tracegrade_evals.analysis.values.numerals import Numbers, numbers_in_words, read_numbers, readings
from tracegrade_evals.analysis.values.units import measures
from tracegrade_evals.lexicon.common.dates import (
    COMPACT_DATE,
    SHORT_DATE,
    UNIX_TIME,
    YEAR_AFTER_TIME,
    YEAR_AND_MONTH,
    YEAR_FIRST,
)
from tracegrade_evals.lexicon.common.numbers import HEX_DIGEST
from tracegrade_evals.lexicon.common.values import INITIALISM, NUMERIC_FIELD, NUMERIC_FIELD_VALUE, URL, URL_CONTINUATION
from tracegrade_evals.lexicon.en.dates import NAMED_TIMES, ORDINAL_DAY

STEM = slice(6)
"""Slices a word to its stem. Truncation joins most inflected forms, in most languages."""

_DIGITS = re.compile(r"[0-9][0-9]*")
_MAX_PARTIAL_MATCHES = 50
_MAX_KEY_CHARS = 41  # With its closing quotation mark.
_MEAN_TURNS_PER_BLOCK = 12
_MIN_TURNS_TO_MERGE = 24


class EvidenceIndex:
    """A body of evidence: its text and the JSON lists in it, indexed by kind of value."""

    is_large = False
    """Its values are too many to go through, and may only be searched."""

    def __init__(self, text: str, lists: Sequence[Sequence[object]] = ()) -> None:
        self._text = plain_digits(text)
        self._lists = lists
        self.vocabulary = frozenset(words(text))

    def spells(self, letters: str) -> bool:
        """Say whether whole words in a row have these letters, however they are spaced or punctuated."""
        if letters in self.vocabulary:
            return True
        run, breaks = self._joined_words
        at = -1
        for _ in range(_MAX_PARTIAL_MATCHES):
            if (at := run.find(letters, at + 1)) < 0:
                break
            if all(breaks[bisect_left(breaks, place)] == place for place in (at, at + len(letters))):
                return True
        return False

    def embeds(self, digits: str, identifier: str | None) -> bool:
        """Say whether the digits stand inside a date, time or identifier; inside this one, if it is given."""
        return digits in self.embedded_numbers and (not identifier or self.spells(identifier))

    def mentions_address(self, url: str) -> bool:
        """Say whether the text gives a bare URL whole, as in "see example.com/help"."""
        at = self._lower_case.find(url)
        return (
            at >= 0 and not URL_CONTINUATION.match(self._lower_case, at + len(url)) and self.spells("".join(words(url)))
        )

    @lazy
    def placeholders(self) -> frozenset[str]:
        found = find_placeholders(self._text) if "[" in self._text else ()
        return frozenset([self._text[start:end] for _, start, end in found])

    @lazy
    def short_hashes(self) -> frozenset[str]:
        """The usual abbreviations of commit hashes and digests."""
        hashes = filter(HEX_DIGEST.fullmatch, self.vocabulary)
        return frozenset(word[:length] for word in hashes for length in range(7, 13))

    @lazy
    def stems(self) -> frozenset[str]:
        return frozenset(map(itemgetter(STEM), self.vocabulary))

    @lazy
    def initials(self) -> frozenset[str]:
        """What short codes may stand for: NY for New York, SFO for San Francisco."""
        return frozenset(start for code in INITIALISM.findall(self._text) for start in (code.lower(), code[:2].lower()))

    @lazy
    def quantities(self) -> list[float]:
        """The numbers that stand alone, sorted: not those inside dates, times and identifiers."""
        return sorted(self._numbers.standalone | numbers_in_words(self.vocabulary))

    @lazy
    def measures(self) -> dict[str, list[float]]:
        return measures(self._text)

    @lazy
    def fields(self) -> frozenset[tuple[str, float]]:
        """Each number that a key or label names, with the last word of that name."""
        return frozenset(
            (name, value)
            for key, numeral in set(_numeric_fields(self._text))
            if (name := _last_word(key)) is not None
            for value, _ in readings(numeral)[:1]
        )

    @lazy
    def embedded_numbers(self) -> frozenset[str]:
        """The runs of digits inside dates, times and identifiers, without leading zeros."""
        return frozenset([run.lstrip("0") for run in _DIGITS.findall(" ".join(self._numbers.embedded))])

    @lazy
    def tails(self) -> frozenset[str]:
        """The last four digits of each number, without leading zeros."""
        return frozenset(run[-4:].lstrip("0") for run in _DIGITS.findall(self._text))

    @lazy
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

    @lazy
    def totals(self) -> frozenset[float]:
        """The length of each list, the sum of each numeric column, and how often each value fills a column."""
        found: set[float] = {round(abs(sum(column)), 2) for column in self.columns}
        for rows in self._lists:
            counts = Counter((key, cell) for key, cell in _cells(rows) if isinstance(cell, (str, bool)))
            found.update((len(rows), *counts.values()))
        return frozenset(found)

    @lazy
    def dates(self) -> frozenset[Date]:
        """The dates as they are given, and a day with no month for each ordinal such as "20th"."""
        reordered = [f"{rest} {year}" for year, rest in YEAR_FIRST.findall(self._text)]
        text = "\n".join([self._text, *reordered, *map(" ".join, YEAR_AFTER_TIME.findall(self._text))])
        found = {date for _, _, dates in find_dates(text, self.vocabulary) for date in dates}
        found.update((moment.year, moment.month, moment.day) for moment in self._unix_times)
        for first, second in SHORT_DATE.findall(self._text):
            found.update(((0, int(first), int(second)), (0, int(second), int(first))))
        found.update((int(year), int(month), 0) for year, month in YEAR_AND_MONTH.findall(self._text))
        for word in self._numeric_words:
            if match := COMPACT_DATE.fullmatch(word):
                found.add((int(match[1]), int(match[2]), int(match[3])))
            elif match := ORDINAL_DAY.fullmatch(word):
                found.add((0, 0, int(match[1])))
        return frozenset(found)

    @lazy
    def date_parts(self) -> frozenset[Date]:
        """The dates, also with the year or the day left out."""
        return frozenset(part for y, m, d in self.dates for part in ((y, m, d), (0, m, d), (y, m, 0), (0, m, 0)))

    @lazy
    def times(self) -> frozenset[int]:
        return frozenset(minute for readings in self.time_readings for minute in readings)

    @lazy
    def time_readings(self) -> frozenset[tuple[int, ...]]:
        """For each time, the minutes since midnight that it may mean, starting with the one written."""
        found = {tuple(minutes) for _, _, minutes in find_times(self._text)}
        found.update((moment.hour * 60 + moment.minute,) for moment in self._unix_times)
        found.update((minute,) for word, minute in NAMED_TIMES.items() if word in self.vocabulary)
        return frozenset(found)

    @lazy
    def urls(self) -> frozenset[str]:
        """The URLs, also without their query, and their sites."""
        bare = [bare_url(url) for url in URL.findall(self._text)]
        return frozenset(form for url in bare for form in (url, url.partition("?")[0].rstrip("/"), url.split("/")[0]))

    @lazy
    def _numbers(self) -> Numbers:
        return read_numbers(self._text)

    @lazy
    def _lower_case(self) -> str:
        return self._text.lower()

    @lazy
    def _numeric_words(self) -> list[str]:
        return [word for word in self.vocabulary if word[0].isdigit()]

    @lazy
    def _unix_times(self) -> list[datetime]:
        matches = filter(None, map(UNIX_TIME.fullmatch, self._numeric_words))
        return [datetime.fromtimestamp(int(match[1]), UTC) for match in matches]

    @lazy
    def _joined_words(self) -> tuple[str, Sequence[int]]:
        """All the words run together, and each place where one starts or ends."""
        in_order = words(self._text)
        return "".join(in_order), array("I", accumulate(map(len, in_order), initial=0))


def _numeric_fields(text: str) -> Iterator[tuple[str, str]]:
    """Yield each key with its numeral. Finding the values first skips prose, where every word could be a key."""
    lines, done = text.replace(":", "\n").replace("=", "\n"), 0
    while value := NUMERIC_FIELD_VALUE.search(lines, done):
        at = value.start()
        earliest = max(done, at - _MAX_KEY_CHARS)
        # A key ends where its value starts, so the search need not go past the value's line.
        end = lines.find("\n", value.end()) + 1 or len(text)
        field = NUMERIC_FIELD.search(text, max(earliest, lines.rfind("\n", earliest, at) + 1), end)
        done = field.end() if field else value.end()
        if field:
            yield field[1], field[2]


@lru_cache(maxsize=4096)
def _last_word(key: str) -> str | None:
    name = words(snake_case(key))
    return name[-1].removesuffix("s") if name else None


def _cells(rows: Sequence[object]) -> Iterator[tuple[object, object]]:
    """Yield each cell with its column. Database drivers give rows as lists."""
    for row in rows:
        if isinstance(row, (dict, Mapping)):
            yield from row.items()
        elif isinstance(row, (list, tuple)):
            yield from enumerate(row)
        else:
            yield None, row


def in_blocks(turns: Sequence[TurnAnalysis], source_of: Callable[[TurnAnalysis], EvidenceIndex]) -> list[EvidenceIndex]:
    """Return the turns' sources with older ones merged, so that lookups visit fewer. `turns` are latest first."""
    sources = list(map(source_of, turns))
    if len(turns) < _MIN_TURNS_TO_MERGE:
        return sources
    # Choose block boundaries by each turn's hash, so that the next turn of the conversation reuses the same blocks.
    keys = [each.turn.id or each.turn.user_text for each in turns]
    starts = [at for at, key in enumerate(keys) if at and not hash(key) % _MEAN_TURNS_PER_BLOCK]
    merged = sources[: starts[0]] if starts else sources
    for start, end in pairwise([*starts, len(turns)]):
        kept, members = _blocks_starting_at(turns[start]), [each for each in sources[start:end] if not each.is_large]
        if source_of not in kept or kept[source_of].members != members:
            kept[source_of] = _Block(members)
        merged += [kept[source_of], *(each for each in sources[start:end] if each.is_large)]
    return merged


@once
def _blocks_starting_at(_: TurnAnalysis) -> dict[object, _Block]:
    return {}


def _union(name: str) -> Any:
    def merge(block: _Block) -> frozenset[object]:
        return frozenset().union(*[getattr(member, name) for member in block.members])

    return lazy(merge)


class _Block(EvidenceIndex):
    """The sources of consecutive turns, merged into one."""

    def __init__(self, members: Sequence[EvidenceIndex]) -> None:
        self.members = members

    vocabulary, initials, urls = _union("vocabulary"), _union("initials"), _union("urls")
    embedded_numbers, tails, placeholders = _union("embedded_numbers"), _union("tails"), _union("placeholders")
    dates, times, fields = _union("dates"), _union("times"), _union("fields")

    @lazy
    def quantities(self) -> list[float]:
        return sorted(chain.from_iterable([member.quantities for member in self.members]))

    @lazy
    def measures(self) -> dict[str, list[float]]:
        parts = [member.measures for member in self.members]
        return {key: sorted(chain.from_iterable(part.get(key, ()) for part in parts)) for key in set().union(*parts)}

    def spells(self, letters: str) -> bool:
        return any(member.spells(letters) for member in self.members)

    def mentions_address(self, url: str) -> bool:
        return any(member.mentions_address(url) for member in self.members)

    def embeds(self, digits: str, identifier: str | None) -> bool:
        return digits in self.embedded_numbers and any(member.embeds(digits, identifier) for member in self.members)
