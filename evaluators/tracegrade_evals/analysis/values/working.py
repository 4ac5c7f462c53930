"""Reads an answer's numbers by line and column, and checks the totals under its lists and tables."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.values.claim import BY_START, Claim
from tracegrade_evals.analysis.values.lookup import margin_of
from tracegrade_evals.lexicon.arithmetic import MINUS_BEFORE, TOTAL_LABEL

# An answer inside a JSON string has its line breaks escaped.
_BREAK = re.compile(r"\n|\\n")
_MAX_ROWS = 40
_MAX_LABEL_WORDS = 3
# A total that is further than this from its rows probably adds up something else.
_MAX_SLIP = 0.25


class Line(NamedTuple):
    """A line of an answer, with its numbers."""

    start: int
    text: str
    numbers: Sequence[Claim]

    def column_of(self, number: Claim) -> int | tuple[str, ...]:
        """Return what the number shares with its like on other lines: its table column, or else its label."""
        before = self.text[: number.start - self.start]
        if self.text.lstrip().startswith("|"):
            return before.count("|")
        return tuple([word for word in words(before[-80:]) if word.isalpha()][-2:])


class Calculation(NamedTuple):
    """A piece of shown working: its operands, the result that the answer states, and the right one."""

    operands: Sequence[Claim]
    result: Claim
    value: float
    holds: bool
    """If not, it is plainly wrong. Working that may have been misread is no `Calculation`."""


def lines_of(answer: str, numbers: Sequence[Claim]) -> list[Line]:
    """Return the lines that have a letter or a digit."""
    lines, start, first = [], 0, 0
    for text in answer.split("\n") if "\\n" not in answer else _BREAK.split(answer):
        end = start + len(text)
        if any(map(str.isalnum, text)):
            first = bisect_left(numbers, start, first, key=BY_START)
            lines.append(Line(start, text, numbers[first : bisect_left(numbers, end, first, key=BY_START)]))
        start = end + (2 if answer.startswith("\\", end) else 1)
    return lines


def totals(lines: Sequence[Line]) -> Iterator[Calculation]:
    """Yield each row labelled as a total, with the amounts in the rows just above it."""
    for at, line in enumerate(lines[2:], 2):
        has_rows = line.numbers and lines[at - 1].numbers and lines[at - 2].numbers
        if has_rows and TOTAL_LABEL.search(line.text, 0, line.numbers[0].start - line.start):
            is_table = line.text.lstrip().startswith("|")
            for total in line.numbers if is_table else line.numbers[-1:]:
                rows = list(_rows_above(lines[max(0, at - _MAX_ROWS) : at], line, total, is_table))
                if len(rows) > 1:
                    yield from _checked(rows, line, total, is_table)


def _rows_above(above: Sequence[Line], line: Line, total: Claim, is_table: bool) -> Iterator[tuple[Line, Claim]]:
    """Yield the rows upwards, to the first that has no amount or is itself a total."""
    for row in reversed(above):
        amounts = [each for each in row.numbers if (each.money, each.percent) == (total.money, total.percent)]
        if is_table:
            amounts = [each for each in amounts if row.column_of(each) == line.column_of(total)]
        if not amounts or amounts[-1].label:
            return
        yield row, amounts[-1]
        if TOTAL_LABEL.search(row.text, 0, row.numbers[0].start - row.start):
            return


def _checked(rows: Sequence[tuple[Line, Claim]], line: Line, total: Claim, is_table: bool) -> Iterator[Calculation]:
    operands = [amount for _, amount in rows]
    terms = [
        amount.readings[0][0] * (-1 if MINUS_BEFORE.search(row.text, 0, amount.start - row.start) else 1)
        for row, amount in rows
    ]
    value, claimed = abs(sum(terms)), total.readings[0][0]
    # A discount may be listed without its minus.
    if any(abs(abs(sum(terms) - 2 * term) - claimed) < 0.005 for term in (0, *terms)):
        yield Calculation(operands, total, claimed, holds=True)
        return
    # A row that is the sum of the others is a subtotal with no label, so the total has other rows too.
    if len(terms) > 2 and any(abs(sum(terms) - 2 * term) < 0.005 for term in terms):
        return
    rounding = sum(margin_of(each) for each in (total, *operands) if each.readings[0][1] or each.approximate)
    if rounding < abs(value - claimed) <= _MAX_SLIP * value and (is_table or _is_plain_list(rows, line, total)):
        yield Calculation(operands, total, value, holds=False)


def _is_plain_list(rows: Sequence[tuple[Line, Claim]], line: Line, total: Claim) -> bool:
    """Say whether the rows are items of one list with one number each, and the total's label adds nothing to them."""
    bullets = {re.sub(r"[0-9]+", "0", row.text)[: len(row.text) - len(row.text.lstrip()) + 1] for row, _ in rows}
    return (
        (total.money or len({row.text[amount.end - row.start :].strip(" *.") for row, amount in rows}) == 1)
        and (len(bullets) == 1 or all(bullet.isalpha() for bullet in bullets))
        and all(len(row.numbers) == 1 or "=" in row.text for row, _ in rows)
        and len(words(line.text)) - len(words(line.text[total.start - line.start : total.end - line.start]))
        <= (_MAX_LABEL_WORDS if line.text.isascii() else 2 * _MAX_LABEL_WORDS)
        and "(" not in line.text
    )
