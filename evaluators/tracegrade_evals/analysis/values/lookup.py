"""Looks a claim up in the evidence, by value."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from http import HTTPStatus

from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.values.claim import NUMBER, Claim, ValueKind
from tracegrade_evals.analysis.values.dates import Date
from tracegrade_evals.analysis.values.source import STEM, EvidenceIndex
from tracegrade_evals.lexicon.common.numbers import VERSION
from tracegrade_evals.lexicon.common.values import LOCAL_URL, ORIGINAL_NAME, STANDARD_NOTATION, STANDARD_NOTATION_HINTS
from tracegrade_evals.lexicon.en.dates import QUARTERS
from tracegrade_evals.lexicon.en.values import HTTP_STATUS_CUE
from tracegrade_evals.lexicon.languages import NAME_ENDINGS

_APPROXIMATE_MARGIN = 0.1
_MIN_IMPLICITLY_ROUNDED = 10_000
_MIN_ROOT_CHARS = 5
_MIN_RELATIVE_LINK_CHARS = 4
_IN_WORDS = {
    **{str(status.value): "".join(words(status.phrase)) for status in HTTPStatus if status >= HTTPStatus.BAD_REQUEST},
    "127.0.0.1": "localhost",
}
_CONTEXT_CHARS = 24


def is_stated(claim: Claim, sources: Sequence[EvidenceIndex]) -> bool:
    """Say whether a source gives the value, in any spelling or with more precision."""
    return _LOOKUPS[claim.kind](claim, sources) or (
        bool(claim.parts) and all(is_stated(p, sources) for p in claim.parts)
    )


def _has_time(claim: Claim, sources: Sequence[EvidenceIndex]) -> bool:
    return any(not source.times.isdisjoint(claim.readings) for source in sources)


def _has_url(claim: Claim, sources: Sequence[EvidenceIndex]) -> bool:
    url = claim.readings[0]
    if any(url in source.urls or source.mentions_address(url) for source in sources):
        return True
    # A page's links to its own site leave out the host.
    host, slash, path = url.partition("/")
    return (
        len(path) >= _MIN_RELATIVE_LINK_CHARS
        and any(source.mentions_address(slash + path) for source in sources)
        and any(source.mentions_address(host) for source in sources)
    )


def _has_letters(claim: Claim, sources: Sequence[EvidenceIndex]) -> bool:
    letters = claim.readings[0]
    return any(letters in s.vocabulary for s in sources) or any(_has_code(letters, s) for s in sources)


def _has_code(letters: str, source: EvidenceIndex) -> bool:
    """Match an identifier, allowing for a version's "v", a shortened hash, and the quarter of a date."""
    if any((0, month, 0) in source.date_parts for month in QUARTERS.get(letters, ())):
        return True
    if letters.isdigit() and source.spells(f"v{letters}"):
        return True
    if VERSION.fullmatch(letters) and source.spells(letters[1:]):
        return True
    return source.spells(letters) or letters in source.short_hashes


def _has_name(claim: Claim, sources: Sequence[EvidenceIndex]) -> bool:
    name = claim.readings
    initials = "".join([word[0] for word in name])
    return all(any(_has_word(word, source) for source in sources) for word in name) or (
        len(initials) > 1 and any(initials in source.initials for source in sources)
    )


def _has_word(word: str, source: EvidenceIndex) -> bool:
    if not source.vocabulary.isdisjoint((word, f"{word}s", word.removesuffix("s"))) or word[STEM] in source.stems:
        return True
    roots = (word[:-1], word[:-2])
    if word.isascii():
        return any(len(root) >= _MIN_ROOT_CHARS and root in source.vocabulary for root in roots)
    # Allow for case endings, as Slavic languages decline names.
    return any(root + ending in source.vocabulary for root in roots for ending in NAME_ENDINGS)


def _has_number(claim: Claim, sources: Sequence[EvidenceIndex]) -> bool:
    value, places = claim.readings[0]
    ranges = _ranges(claim)
    for source in sources:
        known = source.quantities
        for low, high in ranges:
            at = bisect_left(known, low)
            if at < len(known) and known[at] <= high:
                return True
    if places or claim.money or claim.percent:
        return False
    digits = str(int(value) or "")
    for source in sources:
        if digits in source.embedded_numbers and source.embeds(digits, claim.prefixed):
            return True
    return claim.tail and any(digits in source.tails for source in sources)


def margin_of(claim: Claim) -> float:
    """Return how far a value may lie from the number, and still round to it."""
    value, places = claim.readings[0]
    margin: float = 0.5 * 10.0**-places * (1 + 1e-6)
    if claim.approximate:
        zeros = len(whole := f"{value:.0f}") - len(whole.rstrip("0")) if places <= 0 else -places
        margin = max(margin, min(10.0**zeros, value * _APPROXIMATE_MARGIN))
    elif not (places or claim.label or value % 100) and value >= _MIN_IMPLICITLY_ROUNDED:
        margin = 50
    return margin


def _ranges(claim: Claim) -> list[tuple[float, float]]:
    """Return the ranges of values that the claim is a fair statement of."""
    value, margin = claim.readings[0][0], margin_of(claim)
    ranges = [(value - margin, value + margin)]
    if len(claim.readings) > 1:
        ranges += [(other, other) for other, _ in claim.readings[1:]]
    if claim.percent:
        ranges.append(((value - margin) / 100, (value + margin) / 100))
    if claim.money:
        # Payment APIs count in cents.
        ranges.append((round(value * 100), round(value * 100)))
    return ranges


def _has_date(claim: Claim, sources: Sequence[EvidenceIndex]) -> bool:
    return any(_has_reading_of_date(date, sources) for date in claim.readings)


def _has_reading_of_date(date: Date, sources: Sequence[EvidenceIndex]) -> bool:
    year, month, day = date
    if any(date in source.date_parts for source in sources):
        return True
    if year and not any(str(year) in source.tails for source in sources):
        return False
    # People leave out the year, or the month too, once it is understood.
    return any((0, month, day) in source.dates for source in sources) or (
        any((0, 0, day) in source.dates for source in sources)
        and any((0, month, 0) in source.date_parts for source in sources)
    )


_LOOKUPS = {
    NUMBER: _has_number,
    ValueKind.DATE: _has_date,
    ValueKind.TIME: _has_time,
    ValueKind.IDENTIFIER: _has_letters,
    ValueKind.URL: _has_url,
    ValueKind.QUOTATION: _has_letters,
    ValueKind.NAME: _has_name,
}


def conventional(claims: Sequence[Claim], answer: str, sources: Sequence[EvidenceIndex]) -> set[int]:
    """Return the starts of the claims that are common technical knowledge, such as 404 for "not found"."""
    has_notation = any(map(answer.__contains__, STANDARD_NOTATION_HINTS))
    if not has_notation:
        claims = [claim for claim in claims if claim.kind is not NUMBER or answer[claim.start : claim.end] in _IN_WORDS]
    return {claim.start for claim in claims if _is_conventional(claim, answer, sources, has_notation)}


def _is_conventional(claim: Claim, answer: str, sources: Sequence[EvidenceIndex], has_notation: bool) -> bool:
    if claim.money or claim.percent:
        return False
    value = answer[claim.start : claim.end]
    around = max(0, claim.start - _CONTEXT_CHARS), claim.end + _CONTEXT_CHARS
    # A translated name is often followed by its original.
    if claim.kind is ValueKind.NAME and (original := ORIGINAL_NAME.match(answer, claim.end)):
        return any(source.spells("".join(words(original[1]))) for source in sources)
    if (phrase := _IN_WORDS.get(value)) and (not value.isdigit() or HTTP_STATUS_CUE.search(answer, *around)):
        return any(source.spells(phrase) for source in sources)
    if local := LOCAL_URL.fullmatch(value):
        return any(local[1] in source.vocabulary for source in sources)
    return has_notation and any(
        m.start() <= claim.start and claim.end <= m.end() for m in STANDARD_NOTATION.finditer(answer, *around)
    )
