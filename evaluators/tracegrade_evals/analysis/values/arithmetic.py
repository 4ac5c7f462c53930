"""Decides which of an answer's numbers follow from known ones, and which its own working shows to be wrong."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from tracegrade_evals.analysis.lazy import lazy
from tracegrade_evals.analysis.turn import TurnAnalysis
from tracegrade_evals.analysis.values.answer import Answer
from tracegrade_evals.analysis.values.claim import BY_START, Claim
from tracegrade_evals.analysis.values.conversion import intervals_between
from tracegrade_evals.analysis.values.derivation import Operands, is_derived, is_rounded
from tracegrade_evals.analysis.values.records import Record, Records, named_in, records_of
from tracegrade_evals.analysis.values.source import EvidenceIndex
from tracegrade_evals.analysis.values.working import Calculation, totals
from tracegrade_evals.lexicon.arithmetic import (
    CONSTANTS,
    ITEM_SEPARATOR,
    LIST_AFTER_COUNT,
)
from tracegrade_evals.lexicon.en.values import MEAN_WORDS

# Limits that keep the search cheap.
_MAX_SEARCHES = 100
_MAX_TURNS = 8
_MAX_EVIDENCE_NUMBERS = 30
_MAX_SHOWN = 32
_NEAR = 12
_FEW = 10
_MAX_NAMES = 6
_MAX_LISTED = 601
_LINES_OF_CONTEXT = 24
_CHARS_OF_CONTEXT = 300


class Miscalculation(NamedTuple):
    """A number that the answer's own working contradicts."""

    rule: str
    """`wrong_equation` or `wrong_total`."""
    claim: Claim
    right: float

    def reason(self, answer: str) -> str:
        places = self.claim.readings[0][1]
        right = f"{self.right:,.{max(places, 2)}f}"
        right = right.removesuffix(".00") if places < 2 else right
        working = "the rows above it add up to" if self.rule == "wrong_total" else "the working shown gives"
        return (
            f"{answer[self.claim.start : self.claim.end]} is miscalculated: {working} {right}{'%' * self.claim.percent}"
        )


class _Shown(NamedTuple):
    claim: Claim
    answer: Answer
    is_calculated: bool


class _Progress:
    """Which of an answer's numbers have support so far."""

    def __init__(self, answer: Answer, unstated: Sequence[Claim]) -> None:
        self.answer = answer
        self.unstated = frozenset([claim.start for claim in unstated])
        self.left = set(self.unstated)
        self.names: dict[int, list[list[Record]]] = {}
        self.statistics: dict[bool, list[float]] = {}
        self.operands: tuple[object, Operands] | None = None
        """The latest, after what they were made from. Numbers with no support between them have the same."""

    @lazy
    def shown(self) -> list[_Shown | None]:
        """For each number, what it is as an operand, if it can be one."""
        return [None if claim.start in self.left else self._operand(claim) for claim in self.answer.numbers]

    def accept(self, at: int) -> None:
        claim = self.answer.numbers[at]
        self.left.remove(claim.start)
        self.shown[at] = self._operand(claim)

    def _operand(self, claim: Claim) -> _Shown | None:
        return None if claim.label else _Shown(claim, self.answer, claim.start in self.unstated)


class Calculator:
    """A checker of the arithmetic in a conversation's answers, which it is given oldest first."""

    def __init__(self, turns: Sequence[TurnAnalysis], sources: Sequence[EvidenceIndex]) -> None:
        """Take the turns and their evidence, latest first."""
        self._turns, self._sources = turns[:_MAX_TURNS], sources
        self._earlier: list[_Shown] = []
        self._longest_list = 0
        self.miscalculations: list[Miscalculation] = []
        """Those of the last answer that it was given."""

    def unexplained(self, answer: Answer, unstated: Sequence[Claim]) -> list[Claim]:
        """Return the `unstated` numbers that no calculation gives. The others can be operands from then on."""
        progress = _Progress(answer, unstated)
        self._longest_list = max(self._longest_list, answer.longest_list)
        self.miscalculations = self._explain(progress) if unstated else []
        self._earlier = [*self._earlier, *filter(None, progress.shown)][-_MAX_SHOWN:]
        return [claim for claim in unstated if claim.start in progress.left]

    def _explain(self, progress: _Progress) -> list[Miscalculation]:
        """Accept the numbers that are calculated, and return those that are miscalculated."""
        answer, left = progress.answer, progress.left
        shown, sums = answer.equations, list(totals(answer.lines))
        right = {each.result.start: each for each in (*sums, *shown) if each.holds}
        wrong = {each.result.start: each for each in shown if each.result.start not in right}
        left -= {c.start for each in shown if each.holds for c in each.operands if _is_constant(c)}
        searches = _MAX_SEARCHES
        # Make two passes, because a total may come before its subtotals.
        for _ in range(2):
            before = len(left)
            for at, claim in enumerate(answer.numbers):
                if claim.start not in left or claim.start in wrong:
                    continue
                working = right.get(claim.start)
                if (working and _has_support(working, left)) or (
                    (searches := searches - 1) >= 0 and self._follows(progress, at)
                ):
                    progress.accept(at)
            if len(left) in (0, before):
                break
        slips = [each for each in sums if each.result.start not in right and each.result.start not in wrong]
        return [
            Miscalculation(rule, each.result, each.value)
            for rule, found in (("wrong_equation", wrong.values()), ("wrong_total", slips))
            for each in found
            if each.result.start in left
        ]

    def _follows(self, progress: _Progress, at: int) -> bool:
        answer = progress.answer
        claim = answer.numbers[at]
        value, places = claim.readings[0]
        if not (claim.money or claim.percent or places) and self._is_count(answer, claim):
            return True
        if claim.label:
            return False
        if (self._totals and self._is_total(value)) or (claim.money and not value):
            return True
        if claim.percent not in progress.statistics:
            progress.statistics[claim.percent] = list(self._statistics(answer, claim))
        if (statistics := progress.statistics[claim.percent]) and is_rounded(claim, statistics):
            return True
        before = [*self._earlier, *filter(None, progress.shown[max(0, at - 4 * _MAX_SHOWN) : at])]
        # A number that was calculated once may be repeated.
        for each in before:
            if each.is_calculated and _is_repeat(claim, each.claim):
                return True
        named = self._named(progress, claim) if self._has_names else []
        if bounds := answer.durations.get(claim.start):
            context = answer.text[max(0, claim.start - _CHARS_OF_CONTEXT) : claim.end + _CHARS_OF_CONTEXT // 3]
            latest = [next((r.moments for r in records if len(r.moments) > 1), []) for records in named]
            moments = " ; ".join([moment for each in [*filter(None, latest)][-2:] for moment in each])
            intervals = [*intervals_between(context), *intervals_between(moments)]
            if any(low <= each <= high for low, high in bounds for each in intervals):
                return True
        after = [*filter(None, progress.shown[at + 1 : at + 1 + _NEAR])]
        basis = (claim.money, claim.percent, claim.unit, bool(bounds), before, after, named)
        if not progress.operands or progress.operands[0] != basis:
            progress.operands = basis, self._operands(answer, claim, before, after, named)
        return is_derived(claim, progress.operands[1])

    def _is_count(self, answer: Answer, claim: Claim) -> bool:
        """Say whether it counts the items of a result, those that an answer lists, or the days of a week."""
        value: float = claim.readings[0][0]
        if value <= self._longest_list or (value in answer.periods and claim.start in answer.durations):
            return True
        items = value <= _MAX_LISTED and LIST_AFTER_COUNT.match(answer.text, claim.end)
        if items and value == len(ITEM_SEPARATOR.split(items[1])):
            return value > 1
        return not claim.label and value in self._counts

    def _statistics(self, answer: Answer, claim: Claim) -> Iterator[float]:
        """Yield the means of the latest columns, or each cell as a percentage of its column, if they are few."""
        columns = next(filter(None, ([c for c in s.columns if len(c) > 1] for s in self._sources)), [])
        if claim.percent and sum(map(len, columns)) <= _FEW:
            yield from (100 * cell / total for column in columns if (total := sum(column)) for cell in column)
        elif not claim.percent and len(columns) <= _FEW and not MEAN_WORDS.isdisjoint(answer.vocabulary):
            yield from (sum(column) / len(column) for column in columns)

    def _named(self, progress: _Progress, claim: Claim) -> list[list[Record]]:
        """Return the records for the last few names up to the end of the claim's line."""
        named: list[list[Record]] = []
        lines = progress.answer.lines
        end = bisect_right(lines, claim.start, key=BY_START)
        for line in lines[max(0, end - _LINES_OF_CONTEXT) : end]:
            if line.start not in progress.names:
                progress.names[line.start] = list(named_in(line.text[: 4 * _CHARS_OF_CONTEXT], self._records))
            for records in progress.names[line.start]:
                named = [*(each for each in named if each[0] is not records[0]), records][-_MAX_NAMES:]
        return named

    def _operands(
        self,
        answer: Answer,
        claim: Claim,
        before: Sequence[_Shown],
        after: Sequence[_Shown],
        named: Sequence[Sequence[Record]],
    ) -> Operands:
        alike = [each for each in before if _are_alike(claim, each.claim)]
        series: defaultdict[object, list[_Shown]] = defaultdict(list)
        for each in alike if len(alike) > 1 else ():
            series[each.answer.columns.get(each.claim.start)].append(each)
        groups = [*series.values(), [each for each in alike if each.is_calculated]]
        near = [each.claim for each in (*before[-_NEAR:], *after[: _NEAR // 4])]
        counts = {c.readings[0][0] for c in near if not (c.money or c.percent or c.unit.strip("x"))}
        return Operands(
            before=_values(alike[-_MAX_SHOWN:]),
            after=_values([each for each in after if _are_alike(claim, each.claim)]),
            series=[_values(group[-_NEAR:]) for group in groups if len(group) > 1],
            others=_values([each for each in (*after[:2], *before[-_NEAR:]) if not each.claim.percent]),
            counts={*counts, *answer.counts, *(() if claim.start in answer.durations else answer.periods)} - {0, 1},
            rates={c.readings[0][0] / 100 for c in near if c.percent},
            records=named,
            given=self._given,
            subtotals=[total for index in self._records for total in index.subtotals],
        )

    @lazy
    def _records(self) -> list[Records]:
        return [records_of(turn) for turn in self._turns if turn.turn.tool_calls]

    @lazy
    def _has_names(self) -> bool:
        return any(index.has_names for index in self._records)

    @lazy
    def _counts(self) -> set[int]:
        return set().union(*[index.counts for index in self._records])

    @lazy
    def _totals(self) -> list[frozenset[float]]:
        small: frozenset[float] = frozenset().union(*[source.totals for source in self._sources if not source.is_large])
        large = [source.totals for source in self._sources if source.is_large]
        return [small, *large] if small else large

    def _is_total(self, value: float) -> bool:
        return any(value in totals for totals in self._totals)

    @lazy
    def _given(self) -> list[float]:
        """The numbers of the latest sources, up to a limit."""
        found: set[float] = set()
        for source in self._sources:
            if len(found) + len(source.quantities) > _MAX_EVIDENCE_NUMBERS:
                break
            found.update(source.quantities)
        return sorted(found)


def _values(shown: Sequence[_Shown]) -> list[float]:
    return [each.claim.readings[0][0] for each in shown]


def _are_alike(claim: Claim, other: Claim) -> bool:
    return (other.money, other.percent, other.unit) == (claim.money, claim.percent, claim.unit)


def _is_repeat(claim: Claim, other: Claim) -> bool:
    return claim.percent == other.percent and is_rounded(claim, [other.readings[0][0]])


def _is_constant(claim: Claim) -> bool:
    return not claim.money and claim.readings[0][0] in CONSTANTS


def _has_support(working: Calculation, left: Set[int]) -> bool:
    return all(operand.start not in left for operand in working.operands)
