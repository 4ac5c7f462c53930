"""An answer's text and values, and what is read from them when a check first needs it."""

from __future__ import annotations

from tracegrade_evals.analysis.lazy import lazy
from tracegrade_evals.analysis.text.words import plain_digits, words
from tracegrade_evals.analysis.values.claim import NUMBER
from tracegrade_evals.analysis.values.conversion import Measure, durations_of, measures_in
from tracegrade_evals.analysis.values.equations import equations
from tracegrade_evals.analysis.values.extraction import find_claims
from tracegrade_evals.analysis.values.numerals import numbers_in_words
from tracegrade_evals.analysis.values.working import Calculation, Line, lines_of
from tracegrade_evals.lexicon.arithmetic import FACTOR_OF_TWO_WORDS, PERIOD_WORDS
from tracegrade_evals.lexicon.en.values import LIST_NUMBER


class Answer:
    """What can be read from an answer without its evidence, and so holds when later turns read it again."""

    def __init__(self, prose: str) -> None:
        self.prose = prose
        self.text = plain_digits(prose)
        self.vocabulary = frozenset(words(prose))
        self.claims = find_claims(prose, self.vocabulary)
        self.numbers = [claim for claim in self.claims if claim.kind is NUMBER]

    @lazy
    def lines(self) -> list[Line]:
        return lines_of(self.text, self.numbers)

    @lazy
    def equations(self) -> list[Calculation]:
        return [each for line in self.lines if line.numbers for each in equations(self.text, line)]

    @lazy
    def columns(self) -> dict[int, object]:
        """The column or label of each number, by its start."""
        return {number.start: line.column_of(number) for line in self.lines for number in line.numbers}

    @lazy
    def measures(self) -> list[Measure]:
        return measures_in(self.text, self.numbers)

    @lazy
    def durations(self) -> dict[int, list[tuple[float, float]]]:
        return durations_of(self.measures)

    @lazy
    def periods(self) -> set[float]:
        """How many smaller periods there are in each that it names: 7 for a week."""
        return {count for count, names in PERIOD_WORDS.items() if not names.isdisjoint(self.vocabulary)}

    @lazy
    def counts(self) -> set[float]:
        """The factors that it gives in words."""
        two = () if FACTOR_OF_TWO_WORDS.isdisjoint(self.vocabulary) else (2,)
        return {*numbers_in_words(self.vocabulary), *two}

    @lazy
    def longest_list(self) -> int:
        text = self.text
        numbered = len([*filter(LIST_NUMBER.match, text.split("\n"))])
        if "\n" not in text:
            return numbered
        rows = text.count("\n|") - 2 + text.startswith("|")
        return max(numbered, rows, *[text.count(f"\n{bullet} ") for bullet in "-*•"])
