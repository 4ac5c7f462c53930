"""Finds the values that an answer asserts: numbers, dates, times, identifiers, URLs, quotations and names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Set
from decimal import Decimal
from functools import lru_cache
from itertools import islice

from tracegrade_evals.analysis.text.patterns import Prefilter, search
from tracegrade_evals.analysis.text.words import plain_digits, words
from tracegrade_evals.analysis.values.claim import BY_START, NUMBER, Claim, ValueKind
from tracegrade_evals.analysis.values.dates import find_dates, find_times, names_a_month
from tracegrade_evals.analysis.values.numerals import readings
from tracegrade_evals.lexicon.common.claim_cues import ATTRIBUTION_AFTER, ATTRIBUTION_BEFORE, EXAMPLE, EXAMPLE_HINT
from tracegrade_evals.lexicon.common.dates import DATE_HINT, TIME_HINT
from tracegrade_evals.lexicon.common.numbers import (
    CSV_NUMBER,
    CURRENCY_SIGNS,
    FIGURE,
    HYPHENATED_WORDS,
    IDENTIFIER,
    IDENTIFIER_HEAD,
    JOINED_NUMBERS,
    NUMBER_SUFFIX,
    NUMERAL,
)
from tracegrade_evals.lexicon.common.values import (
    CODE_BLOCK,
    EMAIL_IN_ANSWER,
    OMISSION,
    QUOTED_TEXT,
    TECHNICAL_TERM,
    URL,
)
from tracegrade_evals.lexicon.en.values import (
    LABELLED_NAME,
    LAST_DIGITS_CUE,
    LIST_NUMBER,
    NAME_HINT,
    NOT_A_CLAIM,
    NUMBER_LABELS,
    OPENING_NAME,
    PERCENT_WORDS,
    PROPER_NAME,
)
from tracegrade_evals.lexicon.languages import CURRENCIES, HEDGE_MARKS, HEDGES, NOUN_CAPITALISING_WORDS, SCALES

_forms_in = Prefilter(
    {
        "code": "```",
        "address": r"://|www\.|@",
        "quotation": '["“„«「]',
        "name": NAME_HINT,
        "digit": "[0-9]",
        "date": DATE_HINT,
        "time": TIME_HINT,
        "example": EXAMPLE_HINT,
    }
)
_MIN_QUOTATION_WORDS = 4
_MAX_CLAIMS = 500
_CUE_CHARS = 100
_BETWEEN_WORD_AND_NUMBER = f" *:,.{CURRENCY_SIGNS}"
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_NUMERAL = re.compile(NUMERAL)
_YEARS = range(1900, 2100)
_MAX_QUANTITY_DIGITS = 9
_MAX_PIECES = 20


def find_claims(answer: str, vocabulary: Set[str]) -> list[Claim]:
    """Return the answer's values in order. `vocabulary` holds the answer's words."""
    text = plain_digits(answer)
    forms = _forms_in(text)
    if "code" in forms:
        text = CODE_BLOCK.sub(_blank, text)
    claims: list[Claim] = []
    if "address" in forms:
        text = _take(text, _addresses(text), claims)
    if "quotation" in forms:
        claims += _quotations(text)
    if "name" in forms:
        claims += (
            Claim(ValueKind.NAME, start, end, words(text[start:end])) for start, end in _find_names(text, vocabulary)
        )
    if "digit" in forms:
        text = _take_digits(text, vocabulary, forms, claims)
    claims = sorted(claims, key=BY_START)[:_MAX_CLAIMS]
    if "example" in forms:
        return [claim for claim in claims if not search(EXAMPLE.pattern, _before(answer, claim.start))]
    return claims


def _before(text: str, at: int) -> str:
    return text[max(0, at - _CUE_CHARS) : at]


def _take_digits(text: str, vocabulary: Set[str], forms: Collection[str], claims: list[Claim]) -> str:
    """Add the dates, times, numbers and identifiers, and return the text as the last of them were read."""
    if "\n" in text:
        text = LIST_NUMBER.sub(_blank, text)
    if "[" in text or "【" in text or "24/7" in text or "words" in vocabulary:
        text = NOT_A_CLAIM.sub(_blank, text)
    if "date" in forms or names_a_month(vocabulary):
        text = _take(text, (Claim(ValueKind.DATE, *found) for found in find_dates(text, vocabulary)), claims)
    if "time" in forms:
        text = _take(text, _times(text), claims)
    figures = islice(_find_figures(text), _MAX_CLAIMS)
    claims += [c for c in figures if c.kind is NUMBER or not TECHNICAL_TERM.fullmatch(text, c.start, c.end)]
    return text


def bare_url(url: str) -> str:
    """Return the URL without the parts that do not change where it leads."""
    url = url.rstrip(".,;:!?").lower().partition("#")[0]
    return url.removeprefix("https://").removeprefix("http://").removeprefix("www.").rstrip("/")


def _blank(match: re.Match[str]) -> str:
    return "\0" * len(match[0])


def _take(text: str, found: Iterable[Claim], claims: list[Claim]) -> str:
    """Add the claims, and blank them out so that their digits are not read again."""
    pieces = []
    done = 0
    for claim in sorted(found, key=BY_START):
        if claim.start >= done:
            claims.append(claim)
            pieces += [text[done : claim.start], "\0" * (claim.end - claim.start)]
            done = claim.end
    return "".join([*pieces, text[done:]])


def _addresses(text: str) -> Iterator[Claim]:
    if "://" in text or "www." in text:
        for match in URL.finditer(text):
            yield Claim(
                ValueKind.URL, match.start(), match.start() + len(match[0].rstrip(".,;:!?")), [bare_url(match[0])]
            )
    if "@" in text:
        for match in EMAIL_IN_ANSWER.finditer(text):
            yield _identifier_at(text, *match.span())


def _quotations(text: str) -> Iterator[Claim]:
    for match in QUOTED_TEXT.finditer(text):
        start, end = match.span()
        quoted = words(match[0])
        # A letter of a script without spaces is about half a word.
        length = sum(0.5 if len(word) == 1 else 1 for word in quoted)
        # Quotation marks also set off titles, options and suggested replies, which quote nobody.
        if length >= _MIN_QUOTATION_WORDS and (
            search(ATTRIBUTION_BEFORE.pattern, _before(text, start))
            or search(ATTRIBUTION_AFTER.pattern, text[end : end + _CUE_CHARS])
        ):
            pieces = filter(None, ("".join(words(piece)) for piece in OMISSION.split(match[0])))
            parts = [Claim(ValueKind.QUOTATION, start, end, [piece]) for piece in pieces]
            yield Claim(ValueKind.QUOTATION, start, end, ["".join(quoted)], parts)


def _times(text: str) -> Iterator[Claim]:
    for start, end, minutes in find_times(text):
        # With one digit after the colon it is a ratio or a score.
        if text[end - 2] != ":":
            yield Claim(ValueKind.TIME, start, end, minutes)


def _find_figures(text: str) -> Iterator[Claim]:
    """Yield a claim for everything that has a digit in it, in order."""
    # Finding one byte is several times quicker than finding any of ten characters.
    zeros, done = text.encode("ascii", "replace").translate(_DIGITS_AS_ZEROS), 0
    while (start := zeros.find(b"0", done)) >= 0 and (match := FIGURE.match(text, start)):
        end = match.end()
        head = 0 if text[start - 1 : start] == " " else _head_length(text, done, start)
        form = match.lastgroup
        if (head or form == "code") and (code := IDENTIFIER.match(text, start - head)):
            claim = _code(text, done, *code.span())
        elif form == "groups":
            claim = _identifier_at(text, start, end)
        elif form == "power":
            places = -int(Decimal(match[0]).as_tuple().exponent)
            claim = Claim(NUMBER, start, end, [(float(match[0]), places)])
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
    return len(head) if head != "x" and IDENTIFIER_HEAD.fullmatch(head) and head.lower() not in CURRENCIES else 0


def _code(text: str, earliest: int, start: int, end: int) -> Claim:
    if tail := HYPHENATED_WORDS.search(text, max(start, end - 40), end):
        end = tail.start()
    # Letters beyond ASCII belong to it too, as in "müller42".
    while start > earliest and _continues_word(text[start - 1]):
        start -= 1
    while end < len(text) and _continues_word(text[end]):
        end += 1
    claim = _identifier_at(text, start, end)
    if JOINED_NUMBERS.fullmatch(text, start, end):
        claim.parts = _pieces(text, start, end, _NUMERAL)
    return claim


def _continues_word(char: str) -> bool:
    return char.isdecimal() or char.lower() != char.upper()


def _identifier_at(text: str, start: int, end: int) -> Claim:
    return Claim(ValueKind.IDENTIFIER, start, end, ["".join(words(text[start:end]))])


def _pieces(text: str, start: int, end: int, piece: re.Pattern[str]) -> list[Claim]:
    pieces = [Claim(NUMBER, *m.span(), readings(m[0])) for m in piece.finditer(text, start, end)]
    return pieces if len(pieces) <= _MAX_PIECES and all(piece.readings for piece in pieces) else []


def _number(text: str, start: int, end: int) -> Claim:
    numeral = text[start:end]
    claim = Claim(NUMBER, start, end, readings(numeral))
    is_whole = numeral.isdigit()
    if not claim.readings or (is_whole and len(numeral) > _MAX_QUANTITY_DIGITS):
        claim = _identifier_at(text, start, end)
        if "," in numeral:
            claim.parts = _pieces(text, start, end, CSV_NUMBER)
        return claim
    if " " in numeral:
        claim.parts = _pieces(text, start, end, _NUMERAL)
    before = text[max(0, start - 24) : start]
    if (lead := before.removesuffix(" ")) and lead[-1] in CURRENCY_SIGNS:
        claim.money, claim.start = True, start - 1 - len(before) + len(lead)
    is_currency, claim.approximate, prefix, is_label = _word_before(
        before.rstrip(_BETWEEN_WORD_AND_NUMBER).rpartition(" ")[2]
    )
    claim.money |= is_currency
    claim.tail = len(numeral) == 4 and not claim.money and bool(LAST_DIGITS_CUE.search(before))
    if unit := NUMBER_SUFFIX.match(text, end):
        claim.unit = unit[1] if unit.start(1) == end else ""
        _apply_unit(claim, unit[1].lower(), unit.end())
    if is_whole and not claim.money:
        claim.prefixed = prefix and prefix + numeral
        claim.label = claim.tail or is_label or (not unit and int(numeral) in _YEARS)
    return claim


@lru_cache(maxsize=4096)
def _word_before(written: str) -> tuple[bool, bool, str, bool]:
    """Return whether the word is a currency, whether a hedge, itself if it is a prefix, and whether it is a label."""
    word = written.lower()
    prefix = word if len(written) == 2 and written.isupper() and written.isalpha() and written != "ID" else ""
    is_label = bool(prefix) or word.strip("(*") in NUMBER_LABELS or written.endswith("#")
    return word in CURRENCIES, word in HEDGES or word.endswith(HEDGE_MARKS), prefix, is_label


def _apply_unit(claim: Claim, unit: str, end: int) -> None:
    if unit in PERCENT_WORDS:
        claim.percent, claim.end = True, end
    elif unit in CURRENCIES or unit in CURRENCY_SIGNS:
        claim.money, claim.unit = True, ""
    elif scale := SCALES.get(unit):
        zeros = len(str(int(scale))) - 1
        scaled = [(round(value * scale, 6), places - zeros) for value, places in claim.readings]
        if len(unit) == 1 and unit.isascii() and not claim.money:
            # It may be a unit, as in "5 m".
            claim.parts = [Claim(NUMBER, claim.start, claim.end, claim.readings)]
        claim.readings = scaled
        claim.end, claim.unit = end, ""


def _find_names(text: str, vocabulary: Set[str]) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each run of capitalised words, and of each name after a title."""
    yield from (match.span(1) for match in LABELLED_NAME.finditer(text) if ":" in match[0])
    for match in OPENING_NAME.finditer(f". {text}"):
        if not _capitalises_nouns(vocabulary):
            yield match.start(1) - 2, match.end(1) - 2
    for match in PROPER_NAME.finditer(text):
        if match[1]:
            yield match.span(1)
        elif not _capitalises_nouns(vocabulary) and not _in_heading(text, match.start()):
            yield match.span(2)


def _capitalises_nouns(vocabulary: Set[str]) -> bool:
    return len(NOUN_CAPITALISING_WORDS & vocabulary) >= 2


def _in_heading(text: str, at: int) -> bool:
    line = text[max(0, at - 80) : at].rpartition("\n")[2]
    return line.startswith("#") or line.count("**") % 2 == 1
