"""Finds the values that an answer asserts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from tracegrade_evals.hallucination.dates import find_dates, find_times
from tracegrade_evals.hallucination.names import find_names
from tracegrade_evals.hallucination.numerals import CURRENCY_SIGNS, NUMERAL, SCALES, SPACED_NUMERAL, readings
from tracegrade_evals.text.words import plain_digits, words


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    TIME = "time"
    IDENTIFIER = "identifier"
    URL = "url"
    QUOTATION = "quotation"
    NAME = "name"


@dataclass(slots=True)
class Claim:
    """A value in an answer. It holds if one of its `readings` does, or else all of its `parts`."""

    kind: Kind
    start: int
    end: int
    readings: Sequence[Any]
    parts: Sequence[Claim] = ()
    money: bool = False
    percent: bool = False
    rough: bool = False
    """Hedged, as in "about 300"."""
    label: bool = False
    """Names something, as a postcode or a year does, so it cannot be calculated."""
    unit: str = ""
    """Letters joined to the number, as in "64GB"."""
    tail: bool = False
    """The end of a longer number, as in "ending in 4242"."""


URL = re.compile(r"(?:https?://|www\.)[^\s<>\"'`*|()\[\]{}\\\u3000-\u303f\uff00-\uffef“”«»]++")
LIST_NUMBER = re.compile(
    r"^[ \t>#*_|-]{0,12}(?:(?:step|option) )?\(?([0-9]{1,3})(?:[.):](?![0-9])|、)", re.MULTILINE | re.IGNORECASE
)

_CODE_BLOCK = re.compile(r"```[a-z+#]++\n(?:[^`]++|`(?!``))*+(?:```)?")
_EMAIL = re.compile(r"(?<![A-Za-z0-9_.+-])[A-Za-z0-9_.+-]{1,64}+@[A-Za-z0-9-]{1,63}+(?:\.[A-Za-z0-9-]{1,63}+){1,8}")
_NOT_A_VALUE = re.compile(
    r"\[\^?[0-9]{1,2}(?:, ?[0-9]{1,2}){0,9}\]|24/7|[0-9](?<![0-9].)[0-9]{0,3}+[ -]words?\b|【[^】\n]{1,40}】"
)
_QUOTED = re.compile(
    r'"(?<![0-9]")[^"\n]{1,400}+"|“[^“”\n]{1,400}+”|„[^„“\n]{1,400}+“|«[^«»\n]{1,400}+»|「[^「」\n]{1,400}+」'
)
_OMISSION = re.compile(r"\.\.\.|…|\[[^\[\]]{0,40}\]")
_SUGGESTING = re.compile(
    r"(?:\be\.g\.|\b(?:examples?|instance|such as|like|say|saying|reply|respond|type|enter|ask|try|write))"
    r"(?: with| me)?[ ,:*]{0,4}\Z",
    re.IGNORECASE,
)
_ILLUSTRATING = re.compile(
    r"(?:\be\.g\.|\bfor example|\bformat|\b(?:looks?|something) like)[^\n)]{0,4}\Z", re.IGNORECASE
)
_ILLUSTRATING_WORDS = frozenset(("g", "example", "format", "like"))
_LABELS = frozenset("id no code zip number suite apt room gate flight order ticket version".split())  # noqa: SIM905
_HEDGES = frozenset(
    "about almost approx approximately around nearly over roughly some than under circa ca etwa rund environ "  # noqa: SIM905
    "unos около примерно".split()
)
_CURRENCIES = frozenset("usd eur gbp chf jpy cny inr dollar dollars euro euros руб рублей 元 円".split())  # noqa: SIM905
_TAIL_CUE = re.compile(r"(?:\bend(?:ing|s)?\b|\bdigits\b|\blast (?:four|4)\b|[*•xX.]{3}|…)[a-z :*-]{0,8}\Z")
_DIGIT = re.compile(r"[0-9]")
_HEAD = re.compile(r"(?:[A-Za-z]++[_-]?)++")
_VALUE = re.compile(
    r"(?P<groups>(?:[0-9]{3}\) ?[0-9]{3}-[0-9]{4}|[0-9]{4}(?: [0-9]{4}){2,4}(?: [0-9]{1,3})?)(?![0-9]))"
    rf"|(?P<spaced>{SPACED_NUMERAL})"
    r"|(?P<code>[0-9]++(?:[A-Za-z]++[0-9]|_[A-Za-z0-9]|[A-Z]{4}|-[0-9A-Za-z]++-[A-Za-z]*+[0-9]))"
    rf"|{NUMERAL}"
)
_CODE = re.compile(r"[A-Za-z0-9]++(?:[_-][A-Za-z0-9]++|\.[0-9]++)*+")
_WORD_TAIL = re.compile(r"(?:-[a-z]{3,}+)++\Z")
_WORDS_AND_NUMBERS = re.compile(r"[a-z]++-[0-9]++s?|[0-9]++(?:(?:x|-to-|-by-|-|h|d|m|min)[0-9]++)++[a-z]{0,3}")
_UNIT = re.compile(rf" ?(%|[{CURRENCY_SIGNS}千万萬亿億만억元円]|[^\W\d_]{{1,10}}+)")
_NUMERAL = re.compile(NUMERAL)
_SHORTEST_QUOTATION = 4
_LONGEST_QUANTITY = 9


def find_claims(answer: str, vocabulary: Set[str]) -> list[Claim]:
    """Return the answer's values in order. `vocabulary` holds the answer's words."""
    text = plain_digits(answer)
    if "```" in text:
        text = _CODE_BLOCK.sub(_blank, text)
    claims: list[Claim] = []
    text = _take(text, _addresses(text), claims)
    claims += _quotations(text)
    claims += (Claim(Kind.NAME, start, end, words(text[start:end])) for start, end in find_names(text, vocabulary))
    text = LIST_NUMBER.sub(_blank, text) if "\n" in text else text
    text = _NOT_A_VALUE.sub(_blank, text)
    text = _take(text, (Claim(Kind.DATE, *found) for found in find_dates(text, vocabulary)), claims)
    text = _take(text, _times(text, vocabulary), claims)
    claims += _numbers_and_identifiers(text)
    if not _ILLUSTRATING_WORDS.isdisjoint(vocabulary):
        claims = [claim for claim in claims if not _ILLUSTRATING.search(text, max(0, claim.start - 16), claim.start)]
    return sorted(claims, key=lambda claim: claim.start)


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
    for claim in sorted(found, key=lambda claim: claim.start):
        if claim.start >= done:
            claims.append(claim)
            pieces += [text[done : claim.start], "\0" * (claim.end - claim.start)]
            done = claim.end
    return "".join([*pieces, text[done:]])


def _addresses(text: str) -> Iterator[Claim]:
    if "://" in text or "www." in text:
        for match in URL.finditer(text):
            yield Claim(Kind.URL, match.start(), match.start() + len(match[0].rstrip(".,;:!?")), [bare_url(match[0])])
    if "@" in text:
        for match in _EMAIL.finditer(text):
            yield _identifier(text, *match.span())


def _quotations(text: str) -> Iterator[Claim]:
    if text.isascii() and '"' not in text:
        return
    for match in _QUOTED.finditer(text):
        start, end = match.span()
        quoted = words(match[0])
        # A letter of a script without spaces is about half a word.
        length = sum(0.5 if len(word) == 1 else 1 for word in quoted)
        # A question in quotes restates the user's, and a suggestion is nobody's words.
        if (
            length >= _SHORTEST_QUOTATION
            and text[end - 2] != "?"
            and not _SUGGESTING.search(text, max(0, start - 24), start)
        ):
            pieces = filter(None, ("".join(words(piece)) for piece in _OMISSION.split(match[0])))
            parts = [Claim(Kind.QUOTATION, start, end, [piece]) for piece in pieces]
            yield Claim(Kind.QUOTATION, start, end, ["".join(quoted)], parts)


def _times(text: str, vocabulary: Set[str]) -> Iterator[Claim]:
    for start, end, minutes in find_times(text, vocabulary):
        # With one digit after the colon it is a ratio or a score.
        if text[end - 2] != ":":
            yield Claim(Kind.TIME, start, end, minutes)


def _numbers_and_identifiers(text: str) -> Iterator[Claim]:
    done = 0
    while match := _VALUE.search(text, digit.start()) if (digit := _DIGIT.search(text, done)) else None:
        start, end = match.span()
        head = _head_length(text, done, start)
        if (head or match.lastgroup == "code") and (code := _CODE.match(text, start - head)):
            claim = _code(text, *code.span())
        elif match.lastgroup == "groups":
            claim = _identifier(text, start, end)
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
    return len(head) if head != "x" and _HEAD.fullmatch(head) and head.lower() not in _CURRENCIES else 0


def _code(text: str, start: int, end: int) -> Claim:
    if tail := _WORD_TAIL.search(text, max(start, end - 40), end):
        end = tail.start()
    claim = _identifier(text, start, end)
    if _WORDS_AND_NUMBERS.fullmatch(text, start, end):
        claim.parts = _pieces(text, start, end, _NUMERAL)
    return claim


def _identifier(text: str, start: int, end: int) -> Claim:
    return Claim(Kind.IDENTIFIER, start, end, ["".join(words(text[start:end]))])


def _pieces(text: str, start: int, end: int, piece: re.Pattern[str]) -> list[Claim]:
    return [Claim(Kind.NUMBER, *m.span(), readings(m[0])) for m in piece.finditer(text, start, end)]


def _number(text: str, start: int, end: int) -> Claim:
    numeral = text[start:end]
    claim = Claim(Kind.NUMBER, start, end, readings(numeral))
    if not claim.readings or (numeral.isdigit() and len(numeral) > _LONGEST_QUANTITY):
        claim = _identifier(text, start, end)
        if "," in numeral:
            claim.parts = _pieces(text, start, end, re.compile(r"[0-9.]+"))
        return claim
    if " " in numeral:
        claim.parts = _pieces(text, start, end, _NUMERAL)
    before = text[max(0, start - 24) : start]
    if (lead := before.removesuffix(" ")) and lead[-1] in CURRENCY_SIGNS:
        claim.money, claim.start = True, start - 1 - len(before) + len(lead)
    written = before.rstrip(f" *:,.{CURRENCY_SIGNS}").rpartition(" ")[2]
    last_word = written.lower()
    claim.money |= last_word in _CURRENCIES
    claim.rough = last_word in _HEDGES or last_word.endswith(("~", "≈", "约", "約"))
    claim.tail = len(numeral) == 4 and bool(_TAIL_CUE.search(before))
    if unit := _UNIT.match(text, end):
        claim.unit = unit[1] if unit.start(1) == end else ""
        _apply_unit(claim, unit[1].lower(), unit.end())
    if numeral.isdigit() and not claim.money:
        claim.label = (
            claim.tail
            or last_word.strip("(*") in _LABELS
            or written.endswith("#")
            or (len(written) == 2 and written.isupper())
            or ("1900" <= numeral <= "2100"
            and len(numeral) == 4
            and not unit)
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
