"""Finds the values that an answer asserts."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Set
from itertools import islice

from tracegrade_evals.analysis.text.patterns import Prefilter
from tracegrade_evals.analysis.text.words import plain_digits, words
from tracegrade_evals.analysis.values.claim import BY_PLACE, Claim, Kind
from tracegrade_evals.analysis.values.dates import DATE_HINT, TIME_HINT, find_dates, find_times, names_a_month
from tracegrade_evals.analysis.values.figures import find_figures, identifier_at
from tracegrade_evals.analysis.values.names import NAME_HINT, find_names

URL = re.compile(r"(?:https?://|www\.)[^\s<>\"'`*|()\[\]{}\\\u3000-\u303f\uff00-\uffef“”«»]++")
LIST_NUMBER = re.compile(
    r"^[ \t>#*_|-]{0,12}(?:(?:step|option) )?\(?[0-9]{1,3}(?:[.):](?![0-9])|、)", re.MULTILINE | re.IGNORECASE
)

_CODE_BLOCK = re.compile(r"```[a-z+#]++\n(?:[^`]++|`(?!``))*+(?:```)?")
_EMAIL = re.compile(r"(?<![A-Za-z0-9_.+-])[A-Za-z0-9_.+-]{1,64}+@[A-Za-z0-9-]{1,63}+(?:\.[A-Za-z0-9-]{1,63}+){1,8}")
_NOT_A_VALUE = re.compile(
    r"\[\^?[0-9]{1,2}(?:, ?[0-9]{1,2}){0,9}\]|24/7|[0-9](?<![0-9].)[0-9]{0,3}+(?:,[0-9]{3})? words\b|【[^】\n]{1,40}】"
)
# Terms that have a digit in them, and name no record.
_TERM = re.compile(
    r"(?:utf-?(?:8|16|32)|sha-?(?:1|256|384|512)|md5|base64|aes-?(?:128|256)|ipv[46]|oauth2|x86(?:[_-]64)?|arm64|amd64"
    r"|u?int(?:8|16|32|64)|float(?:16|32|64)|python3|k8s|i18n|e2e|2fa|b2[bc]|mp[34]|co2|covid-19)",
    re.IGNORECASE,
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
_forms_in = Prefilter(
    {
        "code": "```",
        "address": r"://|www\.|@",
        "quotation": '["“„«「]',
        "name": NAME_HINT,
        "digit": "[0-9]",
        "date": DATE_HINT,
        "time": TIME_HINT,
    }
)
_SHORTEST_QUOTATION = 4
_MOST_CLAIMS = 500


def find_claims(answer: str, vocabulary: Set[str]) -> list[Claim]:
    """Return the answer's values in order. `vocabulary` holds the answer's words."""
    text = plain_digits(answer)
    forms = _forms_in(text)
    if "code" in forms:
        text = _CODE_BLOCK.sub(_blank, text)
    claims: list[Claim] = []
    if "address" in forms:
        text = _take(text, _addresses(text), claims)
    if "quotation" in forms:
        claims += _quotations(text)
    if "name" in forms:
        claims += (Claim(Kind.NAME, start, end, words(text[start:end])) for start, end in find_names(text, vocabulary))
    if "digit" in forms:
        text = _take_digits(text, vocabulary, forms, claims)
    if not _ILLUSTRATING_WORDS.isdisjoint(vocabulary):
        claims = [claim for claim in claims if not _ILLUSTRATING.search(text, max(0, claim.start - 16), claim.start)]
    return sorted(claims, key=BY_PLACE)[:_MOST_CLAIMS]


def _take_digits(text: str, vocabulary: Set[str], forms: Collection[str], claims: list[Claim]) -> str:
    """Add the dates, times, numbers and identifiers, and return the text as the last of them were read."""
    if "\n" in text:
        text = LIST_NUMBER.sub(_blank, text)
    if "[" in text or "【" in text or "24/7" in text or "words" in vocabulary:
        text = _NOT_A_VALUE.sub(_blank, text)
    if "date" in forms or names_a_month(vocabulary):
        text = _take(text, (Claim(Kind.DATE, *found) for found in find_dates(text, vocabulary)), claims)
    if "time" in forms:
        text = _take(text, _times(text), claims)
    figures = islice(find_figures(text), _MOST_CLAIMS)
    claims += [c for c in figures if c.kind is not Kind.IDENTIFIER or not _TERM.fullmatch(text, c.start, c.end)]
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
    for claim in sorted(found, key=BY_PLACE):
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
            yield identifier_at(text, *match.span())


def _quotations(text: str) -> Iterator[Claim]:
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


def _times(text: str) -> Iterator[Claim]:
    for start, end, minutes in find_times(text):
        # With one digit after the colon it is a ratio or a score.
        if text[end - 2] != ":":
            yield Claim(Kind.TIME, start, end, minutes)
