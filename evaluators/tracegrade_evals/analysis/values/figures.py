"""Finds the numbers and identifiers in an answer, and reads the words around them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal

from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.values.claim import Claim, Kind
from tracegrade_evals.analysis.values.numerals import CURRENCY_SIGNS, NUMERAL, SCALES, SPACED_NUMERAL, readings
from tracegrade_evals.lexicon import word_set

_LABELS = word_set("id no code zip number suite apt room gate flight order ticket version")
_HEDGES = word_set(
    "about almost approx approximately around nearly over roughly some than under circa ca etwa rund environ "
    "unos около примерно"
)
_CURRENCIES = word_set("usd eur gbp chf jpy cny inr dollar dollars euro euros руб рублей 元 円")
_TAIL_CUE = re.compile(r"(?:\bend(?:ing|s)?\b|\bdigits\b|\blast (?:four|4)\b|[*•xX.]{3}|…)[a-z :*-]{0,8}\Z")
_BETWEEN_WORD_AND_NUMBER = f" *:,.{CURRENCY_SIGNS}"
_DIGIT = re.compile(r"[0-9]")
_HEAD = re.compile(r"(?:[A-Za-z]++[_-]?)++")
_VALUE = re.compile(
    r"(?P<groups>(?:[0-9]{3}\) ?[0-9]{3}-[0-9]{4}|[0-9]{4}(?: [0-9]{4}){2,4}(?: [0-9]{1,3})?)(?![0-9]))"
    rf"|{SPACED_NUMERAL}"
    r"|(?P<power>[0-9](?:\.[0-9]{1,20})?(?:[eE][-+]|e)[0-9]{1,2}(?![\w-]))"
    r"|(?P<code>[0-9]++(?:[A-Za-z]++[0-9]|[A-Za-z]*+_[A-Za-z0-9]|[A-Z]{4}|-[0-9A-Za-z]++-[A-Za-z]*+[0-9]))"
    rf"|{NUMERAL}"
)
_CODE = re.compile(r"[A-Za-z0-9]++(?:[_-][A-Za-z0-9]++|\.[0-9]++)*+")
_WORD_TAIL = re.compile(r"(?:-[a-z]{3,}+)++\Z")
_WORDS_AND_NUMBERS = re.compile(r"[a-z]++-[0-9]++s?|[0-9]++(?:(?:x|-to-|-by-|-|h|d|m|min)[0-9]++)++[a-z]{0,3}")
_UNIT = re.compile(rf" ?(%|[{CURRENCY_SIGNS}千万萬亿億만억元円]|[^\W\d_]{{1,10}}+)")
_NUMERAL = re.compile(NUMERAL)
_CELL = re.compile(r"[0-9]++(?:\.[0-9]++)?")
_YEARS = range(1900, 2100)
_LONGEST_QUANTITY = 9
_MOST_PIECES = 20


def find_figures(text: str) -> Iterator[Claim]:
    """Yield a claim for everything that has a digit in it, in order."""
    done = 0
    while (digit := _DIGIT.search(text, done)) and (match := _VALUE.match(text, digit.start())):
        start, end = match.span()
        head = 0 if text[start - 1 : start] == " " else _head_length(text, done, start)
        form = match.lastgroup
        if (head or form == "code") and (code := _CODE.match(text, start - head)):
            claim = _code(text, done, *code.span())
        elif form == "groups":
            claim = identifier_at(text, start, end)
        elif form == "power":
            places = -int(Decimal(match[0]).as_tuple().exponent)
            claim = Claim(Kind.NUMBER, start, end, [(float(match[0]), places)])
        else:
            claim = _number(text, start, end)
        done = max(end, claim.end)
        yield claim


def _head_length(text: str, earliest: int, digit: int) -> int:
    """Return how many characters before the digit belong to the same identifier."""
    start = digit
    while start > earliest and text[start - 1].isascii() and (text[start - 1].isalpha() or text[start - 1] in "_-"):
        start -= 1
    head = text[start:digit].lstrip("_-")
    if text[start - 1 : start].isdecimal():
        # The letters are the unit of the number before, as in "5kg-10kg".
        head = text[start:digit].partition("-")[2]
    return len(head) if head != "x" and _HEAD.fullmatch(head) and head.lower() not in _CURRENCIES else 0


def _code(text: str, earliest: int, start: int, end: int) -> Claim:
    if tail := _WORD_TAIL.search(text, max(start, end - 40), end):
        end = tail.start()
    # Letters beyond ASCII belong to it too, as in "müller42".
    while start > earliest and _continues_word(text[start - 1]):
        start -= 1
    while end < len(text) and _continues_word(text[end]):
        end += 1
    claim = identifier_at(text, start, end)
    if _WORDS_AND_NUMBERS.fullmatch(text, start, end):
        claim.parts = _pieces(text, start, end, _NUMERAL)
    return claim


def _continues_word(char: str) -> bool:
    return char.isdecimal() or char.lower() != char.upper()


def identifier_at(text: str, start: int, end: int) -> Claim:
    return Claim(Kind.IDENTIFIER, start, end, ["".join(words(text[start:end]))])


def _pieces(text: str, start: int, end: int, piece: re.Pattern[str]) -> list[Claim]:
    pieces = [Claim(Kind.NUMBER, *m.span(), readings(m[0])) for m in piece.finditer(text, start, end)]
    return pieces if len(pieces) <= _MOST_PIECES and all(piece.readings for piece in pieces) else []


def _number(text: str, start: int, end: int) -> Claim:
    numeral = text[start:end]
    claim = Claim(Kind.NUMBER, start, end, readings(numeral))
    is_whole = numeral.isdigit()
    if not claim.readings or (is_whole and len(numeral) > _LONGEST_QUANTITY):
        claim = identifier_at(text, start, end)
        if "," in numeral:
            claim.parts = _pieces(text, start, end, _CELL)
        return claim
    if " " in numeral:
        claim.parts = _pieces(text, start, end, _NUMERAL)
    before = text[max(0, start - 24) : start]
    if (lead := before.removesuffix(" ")) and lead[-1] in CURRENCY_SIGNS:
        claim.money, claim.start = True, start - 1 - len(before) + len(lead)
    written = before.rstrip(_BETWEEN_WORD_AND_NUMBER).rpartition(" ")[2]
    last_word = written.lower()
    claim.money |= last_word in _CURRENCIES
    claim.rough = last_word in _HEDGES or last_word.endswith(("~", "≈", "约", "約"))
    claim.tail = len(numeral) == 4 and not claim.money and bool(_TAIL_CUE.search(before))
    if unit := _UNIT.match(text, end):
        claim.unit = unit[1] if unit.start(1) == end else ""
        _apply_unit(claim, unit[1].lower(), unit.end())
    if is_whole and not claim.money:
        if len(written) == 2 and written.isupper() and written.isalpha() and written != "ID":
            claim.prefixed = last_word + numeral
        claim.label = (
            claim.tail
            or bool(claim.prefixed)
            or last_word.strip("(*") in _LABELS
            or written.endswith("#")
            or (not unit and int(numeral) in _YEARS)
        )
    return claim


def _apply_unit(claim: Claim, unit: str, end: int) -> None:
    if unit in ("%", "percent"):
        claim.percent, claim.end = True, end
    elif unit in _CURRENCIES or unit in CURRENCY_SIGNS:
        claim.money, claim.unit = True, ""
    elif scale := SCALES.get(unit):
        zeros = len(str(int(scale))) - 1
        scaled = [(round(value * scale, 6), places - zeros) for value, places in claim.readings]
        if len(unit) == 1 and unit.isascii() and not claim.money:
            # It may be a unit, as in "5 m".
            claim.parts = [Claim(Kind.NUMBER, claim.start, claim.end, claim.readings)]
        claim.readings = scaled
        claim.end, claim.unit = end, ""
