"""Decides which unsupported values a reader would call wrong. The rest may be knowledge or arithmetic."""

from __future__ import annotations

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from tracegrade_evals.analysis.lazy import lazy
from tracegrade_evals.analysis.personal.placeholders import find_placeholders
from tracegrade_evals.analysis.personal.sensitive import find_sensitive
from tracegrade_evals.analysis.text.patterns import RuleSet, search
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.analysis.values.claim import NUMBER, Claim, ValueKind
from tracegrade_evals.analysis.values.prose import json_spans
from tracegrade_evals.analysis.values.slips import MAX_COMPARED_DIGITS, may_be_slip_of, one_slip_from
from tracegrade_evals.analysis.values.support import Support
from tracegrade_evals.lexicon.common.claim_cues import (
    CALCULATED,
    PAYMENT,
    PERSON,
    PRICE,
    RELATIVE_DAY,
    TENTATIVE,
    TOTAL_WORDS,
)
from tracegrade_evals.lexicon.common.values import PHONE_NUMBER, PLACEHOLDER
from tracegrade_evals.lexicon.en.function_words import FUNCTION_WORDS
from tracegrade_evals.stages import Stages

_CUES = RuleSet([TENTATIVE, CALCULATED, PAYMENT, PRICE, RELATIVE_DAY])
# A full stop counts before a space, unless it ends a title such as "Dr.". Starting with the mark makes the scan quick.
_SENTENCE_END = re.compile(r"[\n.!?。！？](?:(?<![.!?])|(?<![A-Z]..) )")
_CONTEXT_CHARS = 120
# A near miss counts only if an unrelated number would be this unlikely to have so close a neighbour in the evidence.
_MAX_CHANCE = 0.25
_MAX_CHANCE_IN_DOUBT = 0.05
# Among this few numbers, the calculations that could give another have all been tried.
_FEW_NUMBERS = 2
_MAX_FIELD_VALUES = 10
_MAX_TERMS = 6
# Among more numbers than this, it is quicker to look up each slip of a number than to compare it with them all.
_MAX_COMPARED = 300
_MAX_COMPARED_VALUE = 10**MAX_COMPARED_DIGITS
# A payment is often a sum or a difference, which is hard to rule out among more numbers than this.
_MAX_PAYMENT_NUMBERS = 12
_CLOSE = 1.35
_TOLERANCE = 1e-9
_MIN_RECORD_DIGITS = 3
_MIN_CODE_CHARS = 5
_MIN_NAME_CHARS = 4
_LABEL_WORDS = 2
_NEARBY_DAYS = 14
_MAX_INTERVAL_MINUTES = 360
# Earlier dates are history, which a model may know.
_FIRST_RECENT_YEAR = 2000
_YEARS = range(1000, 2100)


class Fault(NamedTuple):
    """A value that is wrong, and the name of the rule that says so."""

    claim: Claim
    rule: str


def find_faults(analysis: Analysis, support: Support, unsupported: Sequence[Claim]) -> Stages[list[Fault]]:
    """Return the faults among the unsupported claims."""
    if not unsupported:
        return []
    checker = _Checker(analysis, support)
    yield
    miscalculated = {each.claim.start: each.rule for each in support.miscalculations}
    return [
        Fault(claim, rule)
        for claim in unsupported
        if (rule := miscalculated.get(claim.start) or checker.broken_rule(claim))
    ]


class _Sentence:
    """The sentence around a claim. Reading it is slow, so the rules for numbers ask about it last."""

    def __init__(self, text: str, claim: Claim, offered: Sequence[tuple[int, int]]) -> None:
        self._text, self._claim, self._offered = text, claim, offered

    @lazy
    def before(self) -> str:
        start = self._claim.start
        return _SENTENCE_END.split(self._text[max(0, start - _CONTEXT_CHARS) : start])[-1]

    @lazy
    def after(self) -> str:
        end = self._claim.end
        return _SENTENCE_END.split(self._text[end : end + _CONTEXT_CHARS], maxsplit=1)[0]

    @lazy
    def cues(self) -> set[str]:
        cues = _CUES.names(f"{self.before}0{self.after}")
        if self._claim.approximate or _is_within(self._claim, self._offered):
            cues.add(TENTATIVE.name)
        return cues

    @property
    def is_fact(self) -> bool:
        return TENTATIVE.name not in self.cues

    @property
    def is_calculated(self) -> bool:
        return CALCULATED.name in self.cues


class _Checker:
    """Compares an answer's unsupported values with the real ones that they may stand for."""

    def __init__(self, analysis: Analysis, support: Support) -> None:
        self._text = text = support.answer.text
        self._support, self._sources = support, support.sources
        self._agents = len(analysis.invocation.agents)
        # JSON that follows some prose is often offered for use, as a config or a request body is.
        offered = [span for span in json_spans(analysis) if words(text[: min(span[0], _CONTEXT_CHARS)])]
        self._sentences = {id(claim): _Sentence(text, claim, offered) for claim in support.unsupported}
        self._sensitive = [(start, end) for _, start, end in (*find_sensitive(text), *find_placeholders(text))]
        self._phone_numbers = [match.span() for match in PHONE_NUMBER.finditer(text)] if "+" in text else []
        self._words_by_length: dict[int, dict[str, list[str]]] = {}
        self._digits_by_places: dict[int, list[int] | None] = {}

    def broken_rule(self, claim: Claim) -> str | None:
        sentence = self._sentences[id(claim)]
        if rule := self._number(claim, sentence) if claim.kind is NUMBER else self._by_kind(claim, sentence):
            return rule
        if not self._sensitive:
            return None
        # A password or an account number is never common knowledge, whatever its form, and whether masked or not.
        return "invented_identifier" if _is_within(claim, self._sensitive) and sentence.is_fact else None

    def _by_kind(self, claim: Claim, sentence: _Sentence) -> str | None:
        match claim.kind:
            case ValueKind.DATE:
                return self._date(claim, sentence.cues)
            case ValueKind.TIME:
                return self._time(claim, sentence.cues)
            case ValueKind.NAME:
                return self._name(claim, sentence)
            case ValueKind.QUOTATION:
                return "invented_quotation"
            case _:
                return self._reference(claim, sentence.cues)

    def _reference(self, claim: Claim, cues: set[str]) -> str | None:
        written, letters = self._text[claim.start : claim.end], claim.readings[0]
        if PLACEHOLDER.search(written):
            return None
        if claim.kind is ValueKind.URL:
            # A model may know a site that it suggests, but not the address of a page on it.
            return None if TENTATIVE.name in cues and "/" not in letters else "invented_link"
        is_long = len(letters) >= _MIN_CODE_CHARS
        # Other codes name products and standards more often than records: "S3", "GPT-4", "r2_score".
        is_record = (
            sum(map(str.isdigit, letters)) >= _MIN_RECORD_DIGITS
            or "@" in written
            or (is_long and written.isupper() and written.isalnum())
        )
        if (is_record or is_long) and self._has_similar_word(letters):
            return "near_miss"
        return "invented_identifier" if is_record and TENTATIVE.name not in cues else None

    def _name(self, claim: Claim, sentence: _Sentence) -> str | None:
        new = [word for word in claim.readings if not any(word in source.vocabulary for source in self._sources)]
        if search(PERSON.pattern, sentence.before) and sentence.is_fact:
            return "invented_person"
        is_one_word = len(new) == 1 < len(claim.readings)
        return "near_miss" if is_one_word and self._has_similar_word(new[0], same_ending=True) else None

    def _has_similar_word(self, word: str, same_ending: bool = False) -> bool:
        """Say whether the evidence has the word with one letter changed. Endings change in translation."""
        if len(word) < _MIN_NAME_CHARS:
            return False
        if len(word) not in self._words_by_length:
            self._words_by_length[len(word)] = self._words_by_half(len(word))
        return any(
            sum(map(str.__ne__, word, other)) == 1 and (not same_ending or other[-1] == word[-1])
            for half in _halves(word)
            for other in self._words_by_length[len(word)].get(half, ())
        )

    def _date(self, claim: Claim, cues: set[str]) -> str | None:
        year, month, day = claim.readings[0]
        real = {date for source in self._sources for date in source.dates if date[1]}
        stated = {date[1:] for date in self._stated(ValueKind.DATE)}
        # A date soon after a known one may be counted from it: a deadline, or the end of a stay.
        starts = [date[1:] for date in real] if cues & {RELATIVE_DAY.name, CALCULATED.name} else stated
        same_year = not year or any(date[0] in (0, year) for date in real)
        if TENTATIVE.name in cues or (
            day and same_year and any(0 < abs((month - m) * 30 + day - d) <= _NEARBY_DAYS for m, d in starts)
        ):
            return None
        if any(sum(a != b for a, b in zip(claim.readings[0], date, strict=True) if a) == 1 for date in real):
            return "near_miss"
        return "invented_date" if day and not 0 < year < _FIRST_RECENT_YEAR and CALCULATED.name not in cues else None

    def _time(self, claim: Claim, cues: set[str]) -> str | None:
        if cues & {TENTATIVE.name, CALCULATED.name}:
            return None
        real = {time for source in self._sources for time in source.times}
        if not real:
            return "invented_time"
        # A small one may be the time between two others, as in "01:30".
        if claim.readings[0] < _MAX_INTERVAL_MINUTES and any(time + claim.readings[0] in real for time in real):
            return None
        hour, minute = divmod(claim.readings[0], 60)
        # With no duration to add, any other time is wrong. Otherwise only its hour or its minutes may differ.
        is_near = any(
            not self._given or time // 60 == hour or time % 60 == minute
            for time in real - set(self._stated(ValueKind.TIME))
        )
        return "near_miss" if is_near else None

    def _number(self, claim: Claim, sentence: _Sentence) -> str | None:
        if self._may_be_mistyped(claim) and self._is_mistyped(claim, sentence):
            return "near_miss"
        if claim.prefixed and sentence.is_fact and self._has_similar_word(claim.prefixed):
            return "near_miss"
        rule = self._number_as_fact(claim, sentence)
        return rule if rule and sentence.is_fact else None

    def _number_as_fact(self, claim: Claim, sentence: _Sentence) -> str | None:
        """Return the rule that the number breaks if its sentence is not tentative."""
        value = claim.readings[0][0]
        is_record = claim.label and (claim.tail or value not in _YEARS) and not claim.prefixed
        if is_record or (self._phone_numbers and _is_within(claim, self._phone_numbers)):
            return "invented_identifier"
        if (claim.percent or not claim.unit) and self._fields and self._contradicts_field(claim, sentence):
            return "contradicts_field"
        if claim.unit and not sentence.is_calculated and self._has_similar_measure(claim):
            return "near_miss"
        are_few = len(self._given) <= _FEW_NUMBERS
        if claim.money:
            cues = sentence.cues
            is_reported = PRICE.name in cues or (PAYMENT.name in cues and len(self._given) <= _MAX_PAYMENT_NUMBERS)
            if not self._given or ((is_reported or are_few) and not sentence.is_calculated):
                return "invented_amount"
        is_close = are_few and any(
            value / _CLOSE <= real * scale <= value * _CLOSE
            for real in self._given - self._quoted
            for scale in ((1, 100) if claim.percent else (1,))
        )
        return "near_miss" if is_close and not sentence.is_calculated else None

    def _has_similar_measure(self, claim: Claim) -> bool:
        """Say whether the evidence has the same unit after a number that is one slip away."""
        similar = {numeral + claim.unit.lower() for numeral in one_slip_from(_numeral(claim))}
        return any(not source.vocabulary.isdisjoint(similar) for source in self._sources)

    def _is_mistyped(self, claim: Claim, sentence: _Sentence) -> bool:
        """Say whether a real number differs in one digit, or by two swapped, and that is unlikely to be chance."""
        written = _numeral(claim)
        for variant in self._real_among(one_slip_from(written)):
            real = float(variant)
            digits = max(len(form.replace(".", "").strip("0")) for form in (written, variant))
            low = 10.0 ** (len(f"{int(real)}") - 1) if real >= 1 else 0
            # Of all numbers with so many digits, this share is one slip from any given one.
            chance = max(1, self._count(low, max(1, low * 10))) * digits / 10 ** (digits - 1)
            # Where the answer also gives the real number, this one is more likely something else.
            chance *= 10 if real in self._quoted else 1
            if chance <= _MAX_CHANCE_IN_DOUBT or (
                chance <= _MAX_CHANCE and sentence.is_fact and not sentence.is_calculated
            ):
                return True
        return False

    def _may_be_mistyped(self, claim: Claim) -> bool:
        """Rule out most numbers without listing their slips."""
        value, places = claim.readings[0]
        places = max(places, 0)
        digits = value * 10**places
        if digits < 9.5 and not places:
            return False  # Any other digit is one slip from a single one.
        if digits >= _MAX_COMPARED_VALUE or places >= MAX_COMPARED_DIGITS:
            return True
        if places not in self._digits_by_places:
            self._digits_by_places[places] = self._real_digits(places)
        real = self._digits_by_places[places]
        return real is None or may_be_slip_of(round(digits), real)

    def _real_digits(self, places: int) -> list[int] | None:
        """Return the evidence's numbers with so many decimals and no point, or None if they are too many."""
        embedded = [] if places else [source.embedded_numbers for source in self._sources]
        if self._large_quantities or len(self._quantities) + sum(map(len, embedded)) > _MAX_COMPARED:
            return None
        short = self._quantities[: bisect_left(self._quantities, _MAX_COMPARED_VALUE)]
        found = list(map(round, [value * 10**places for value in short] if places else short))
        return found + [int(run) for runs in embedded for run in runs if 0 < len(run) <= MAX_COMPARED_DIGITS]

    def _contradicts_field(self, claim: Claim, sentence: _Sentence) -> bool:
        """Say whether the words beside the number name a field whose values the answer does not give."""
        labels = [word for word in words(sentence.before) if word not in FUNCTION_WORDS][-_LABEL_WORDS:]
        for label in (*labels, *words(sentence.after)[:1]):
            values = self._fields.get(label.removesuffix("s"))
            if not values or (claim.percent and max(values) > 100):
                continue
            # A total may be made of a field's values, unless the field is itself the total.
            if not sentence.is_calculated or (len(values) == 1 and label in TOTAL_WORDS):
                return True
        return False

    def _count(self, low: float, high: float) -> int:
        """Return how many of the evidence's numbers lie in the range."""
        runs = [self._quantities, *self._large_quantities]
        return sum(bisect_right(run, high + _TOLERANCE) - bisect_left(run, low - _TOLERANCE) for run in runs)

    def _real_among(self, numerals: Sequence[str]) -> list[str]:
        """Return the numerals that the evidence has, as a number or inside an identifier."""
        known = self._quantities
        found = [
            numeral
            for numeral, value in zip(numerals, map(float, numerals), strict=True)
            if known[bisect_left(known, value - _TOLERANCE)] <= value + _TOLERANCE
        ]
        for run in self._large_quantities:
            places = ((each, bisect_left(run, float(each) - _TOLERANCE)) for each in numerals)
            found += [each for each, at in places if at < len(run) and run[at] <= float(each) + _TOLERANCE]
        for source in self._sources:
            found += [each for each in source.embedded_numbers.intersection(numerals) if len(each) > _MIN_RECORD_DIGITS]
        return found

    def _stated(self, kind: ValueKind) -> Iterator[Any]:
        """Yield the readings of the answer's supported claims of this kind."""
        unsupported = {claim.start for claim in self._support.unsupported}
        for claim in self._support.answer.claims:
            if claim.kind is kind and claim.start not in unsupported:
                yield from claim.readings

    @lazy
    def _quoted(self) -> set[float]:
        return {value for value, _ in self._stated(ValueKind.NUMBER)}

    @lazy
    def _given(self) -> set[float]:
        """The numbers of the conversation, without those of the instructions. Of many, only enough to tell so."""
        sources, enough = self._sources[: len(self._sources) - self._agents], _MAX_PAYMENT_NUMBERS + 1
        return set().union(*[each.quantities[:enough] if each.is_large else each.quantities for each in sources])

    @lazy
    def _large_quantities(self) -> list[Sequence[float]]:
        return [source.quantities for source in self._sources if source.is_large]

    @lazy
    def _quantities(self) -> list[float]:
        """The evidence's numbers, sorted, and then infinity. Where they are few, their sums and differences count."""
        found: set[float] = set().union(*[source.quantities for source in self._sources if not source.is_large])
        if len(self._given) <= _MAX_TERMS:
            found.update(round(value, 2) for a, b in combinations(self._given, 2) for value in (a + b, abs(a - b)))
            found.add(round(sum(self._given), 2))
        return [*sorted(found), math.inf]

    @lazy
    def _fields(self) -> dict[str, set[float]]:
        """The values of each field that the answer may name, if they are few and it gives none of them."""
        # Reading the fields of large evidence takes longer than reading the sentences.
        is_large = self._large_quantities or len(self._quantities) > _MAX_COMPARED
        if is_large and not any(sentence.is_fact for sentence in self._sentences.values()):
            return {}
        found = defaultdict(set)
        for source in self._sources:
            for name, value in source.fields:
                found[name].add(value)
        letters = " ".join(self._support.answer.vocabulary)
        return {
            name: values
            for name, values in found.items()
            if len(values) <= _MAX_FIELD_VALUES and name in letters and values.isdisjoint(self._quoted)
        }

    def _words_by_half(self, length: int) -> dict[str, list[str]]:
        found = defaultdict(list)
        for word in {word for source in self._sources for word in source.vocabulary if len(word) == length}:
            for half in _halves(word):
                found[half].append(word)
        return found


def _is_within(claim: Claim, spans: Sequence[tuple[int, int]]) -> bool:
    return any(start <= claim.start < end for start, end in spans)


def _halves(word: str) -> tuple[str, str]:
    """Return the word with each half blanked out. A word that differs in one letter shares one of the two."""
    middle = len(word) // 2
    return word[:middle].ljust(len(word)), word[middle:].rjust(len(word))


def _numeral(claim: Claim) -> str:
    value, places = claim.readings[0]
    return f"{value:.{places}f}" if places > 0 else f"{value:.0f}"
