"""Checks the equations that an answer shows, such as "3 x $120 + $30 = $390", in any language."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tracegrade_evals.analysis.values.claim import Claim
from tracegrade_evals.analysis.values.lookup import margin_of
from tracegrade_evals.analysis.values.working import Calculation, Line
from tracegrade_evals.lexicon.arithmetic import WORKING_HINT, WORKING_TOKEN

_MAX_LINE_CHARS = 400
_MAX_UNSHOWN_COUNT = 9
_APPROXIMATE_ERROR = 0.05
# A line is read as one character for each token: `n` is a number, `w` a word, `:` a stop and `?` anything unknown.
_SYMBOLS = {
    "times": "*",
    "over": "/",
    "plus": "+",
    "minus": "-",
    "equals": "=",
    "about": "~",
    "open": "(",
    "close": ")",
    "word": "w",
    "stop": ":",
    "other": "?",
}
# Brackets straight after a term hold a remark on it, and "/night" is a unit.
_REMARK = re.compile(r"(?<=[nw)])\([^()=~]*\)|\(w+\)|/w+(?!n)")
_EXPRESSION = r"[-+]?\(*n\)*(?:[-+*/]\(*-?n\)*)*"
_CHAIN = re.compile(rf"{_EXPRESSION}(?:[=~]{_EXPRESSION})+")
_SIDE = re.compile("[^=~]+")
_EXPLAINED_IN_BRACKETS = re.compile(r"n[w/]*\(([^()=~]*n[^()=~]*n[^()=~]*)\)")


class _Token(NamedTuple):
    symbol: str
    text: str
    number: Claim | None = None
    label: str = ""
    """The word after a number."""


def equations(answer: str, line: Line) -> Iterator[Calculation]:
    """Yield the line's equations, and each result that brackets explain, as in "$336 ($48 x 7 days)"."""
    if len(line.numbers) < 3 or len(line.text) > _MAX_LINE_CHARS or not WORKING_HINT.search(line.text):
        return
    tokens = list(_tokens(answer, line))
    for match in _EXPLAINED_IN_BRACKETS.finditer(_shape(tokens)):
        inside = _terms(tokens[slice(*match.span(1))])
        if re.fullmatch(_EXPRESSION, _shape(inside)):
            yield from _checked(inside, tokens[match.start()], is_whole=False)
    terms = _terms(tokens)
    shape = _shape(terms)
    for chain in _CHAIN.finditer(shape):
        # After another number or an unknown sign, this may be only the end of the expression.
        clause = shape[: chain.start()].rpartition(":")[2]
        is_whole = not clause.strip("-(=") and shape[chain.end() : chain.end() + 1] in ("", ":", "(")
        is_exact = "~" not in chain[0]
        sides = [terms[slice(*side.span())] for side in _SIDE.finditer(shape, *chain.span())]
        for left, right in pairwise(sides):
            if len(sides) == 2 and len(_numbers(left)) == 1:
                left, right = right, left
            results = [token for token in right if token.number]
            yield from _checked(left, results[0], is_whole and len(results) == 1, is_exact)


def _tokens(answer: str, line: Line) -> Iterator[_Token]:
    yield from _between(answer, line.start, line.numbers[0].start)
    for number, following in zip(line.numbers, [*line.numbers[1:], None], strict=True):
        after = _between(answer, number.end, following.start if following else line.start + len(line.text))
        label = after[0].text.lower() if after and after[0].symbol == "w" else ""
        yield _Token("n", answer[number.start : number.end], number, label)
        yield from after


def _between(answer: str, start: int, end: int) -> list[_Token]:
    tokens = [_Token(_SYMBOLS[m.lastgroup], m[0]) for m in WORKING_TOKEN.finditer(answer, start, end) if m.lastgroup]
    # With no spaces, "3-1" and "5/21" may be a score, a range or a date.
    return [tokens[0]._replace(label="joined")] if end - start == 1 and _shape(tokens) in ("-", "/") else tokens


def _shape(tokens: Sequence[_Token]) -> str:
    return "".join([token.symbol for token in tokens])


def _terms(tokens: Sequence[_Token]) -> list[_Token]:
    """Drop the words and remarks, which leaves numbers and signs."""
    shape = _REMARK.sub(lambda remark: "w" * len(remark[0]), _shape(tokens))
    return [token for token, symbol in zip(tokens, shape, strict=True) if symbol != "w"]


def _numbers(tokens: Sequence[_Token]) -> list[Claim]:
    return [token.number for token in tokens if token.number]


def _checked(terms: Sequence[_Token], stated: _Token, is_whole: bool, is_exact: bool = True) -> Iterator[Calculation]:
    """Yield the calculation if some reading of it holds, or if it is whole and none comes close."""
    operands, result = _numbers(terms), stated.number
    if len(operands) < 2 or not result:
        return
    margin = margin_of(result) if result.approximate else 0.5001 * 10.0 ** -result.readings[0][1]
    # A dash may be a bullet, or follow a label: "Option 1 - $100 + $20".
    starts = [0, *(at + 1 for at, token in enumerate(terms) if token.symbol == "-" and _may_be_dash(terms, at))]
    for start in starts:
        for reading in (0, -1):
            used = _numbers(terms[start:])
            value = _value(terms[start:], [each.readings[reading][0] for each in used], result)
            allowed = margin if is_exact else max(margin, value * _APPROXIMATE_ERROR / 5)
            if len(used) > 1 and any(abs(value - each) <= allowed for each, _ in result.readings):
                yield Calculation(used, result, value, holds=True)
                return
    terms = terms[1:] if terms[0].symbol == "-" else terms
    value = _value(terms, [each.readings[0][0] for each in operands], result)
    allowed = 2 * margin_of(result) * 0.999 + _rounding_error(terms, value, result)
    allowed += 0 if is_exact and not result.approximate else value * _APPROXIMATE_ERROR
    if is_whole and abs(value - result.readings[0][0]) > allowed and _is_plain(terms, stated, value):
        yield Calculation(operands, result, value, holds=False)


def _may_be_dash(terms: Sequence[_Token], at: int) -> bool:
    before, after = _numbers(terms[:at]), _numbers(terms[at:])
    return not before or (len(before) == 1 and before[0].money != after[0].money)


def _rounding_error(terms: Sequence[_Token], value: float, result: Claim) -> float:
    """Return how far the value may be off because the answer rounded the operands."""
    operands = _numbers(terms)
    values = [each.readings[0][0] for each in operands]
    error = 0.0
    for at, each in enumerate(operands):
        if each.readings[0][1] or each.approximate:
            error += abs(_value(terms, [*values[:at], values[at] + margin_of(each), *values[at + 1 :]], result) - value)
    return error


def _is_plain(terms: Sequence[_Token], stated: _Token, value: float) -> bool:
    """Say whether the numbers alone decide the result: no unit changes, and no word hides a factor."""
    operands, shape = _numbers(terms), _shape(terms)
    assert stated.number
    result, figures = stated.number, [token for token in (*terms, stated) if token.number]
    claimed, has_money = result.readings[0][0], any(each.money for each in operands)
    # With a currency on one side only, "3 + 2 = $500" may price five seats.
    if result.money != has_money and not result.percent and not value / 2 < claimed < value * 2:
        return False
    if any(each.label or each.unit.strip("xX%") not in ("", result.unit) for each in operands):
        return False
    is_sum = "*" not in shape and "/" not in shape
    if has_money:
        currencies = {t.label if t.text[0].isdigit() else t.text[0] for t in figures if t.number and t.number.money}
        if len(currencies) > 1 or (is_sum and not all(each.money or each.percent for each in operands)):
            return False
    else:
        units = {token.label for token in terms if token.number} - {""}
        if any(token.label == "joined" and not token.number for token in terms) and not result.percent:
            return False
        if len(units | {stated.label} - {""}) > 1 and (is_sum or stated.label not in units):
            return False
    # "$100 + $20 = $240 for both", and "$50 each + $30 = $130".
    if any(token.label for token in figures) and value and claimed and _is_multiple(*sorted((value, claimed))):
        return False
    labelled = [token.number.readings[0][0] for token in terms if token.number and token.label]
    return not (is_sum and any(_is_multiple(each, claimed - value + each, _MAX_UNSHOWN_COUNT) for each in labelled))


def _is_multiple(part: float, whole: float, most: float = math.inf) -> bool:
    return part > 0 and 2 <= (count := round(whole / part)) <= most and math.isclose(count * part, whole)


def _value(terms: Sequence[_Token], values: Sequence[float], result: Claim) -> float:
    """Return the expression's unsigned value, in the result's terms, or NaN if it has none."""
    operands = _numbers(terms)
    shape = _shape(terms)
    # Brackets that open before the equation or close after it are no part of it.
    shape = shape.replace("(", "", max(0, shape.count("(") - shape.count(")")))
    pending = [(v / 100 if each.percent else v, each.percent) for v, each in zip(values, operands, strict=True)][::-1]
    symbols = list(shape[::-1])
    try:
        value = abs(_sum(symbols, pending)[0])
    except (ZeroDivisionError, IndexError):
        return math.nan
    is_scaled = any(v == 100 and not each.percent for v, each in zip(values[1:], operands[1:], strict=True))
    return math.nan if symbols else value * 100 if result.percent and not (is_scaled and "*" in shape) else value


def _sum(symbols: list[str], values: list[tuple[float, bool]]) -> tuple[float, bool]:
    """Take a sum from the end of the stacks. Return its value, and whether that is a percentage."""
    total, is_percent = _product(symbols, values)
    while symbols and symbols[-1] in "+-":
        sign = 1 if symbols.pop() == "+" else -1
        term, is_share = _product(symbols, values)
        # "$80 + 10%" adds a tenth of $80.
        total += sign * term * (total if is_share and not is_percent else 1)
    return total, is_percent


def _product(symbols: list[str], values: list[tuple[float, bool]]) -> tuple[float, bool]:
    product, is_percent = _factor(symbols, values)
    while symbols and symbols[-1] in "*/":
        divides = symbols.pop() == "/"
        factor = _factor(symbols, values)[0]
        product, is_percent = product / factor if divides else product * factor, False
    return product, is_percent


def _factor(symbols: list[str], values: list[tuple[float, bool]]) -> tuple[float, bool]:
    symbol = symbols.pop()
    if symbol == "n":
        return values.pop()
    if symbol == "(":
        inner = _sum(symbols, values)
        symbols.pop()
        return inner
    value, is_percent = _factor(symbols, values)
    return -value if symbol == "-" else value, is_percent
