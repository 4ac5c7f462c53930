"""Finds and masks sensitive values in text, in time linear in its length."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from typing import Literal, NamedTuple, get_args

from tracegrade_evals.analysis.personal import finders
from tracegrade_evals.analysis.text.passages import replace_spans
from tracegrade_evals.analysis.text.patterns import Prefilter
from tracegrade_evals.analysis.text.words import plain_digits, words
from tracegrade_evals.lexicon.common import personal, secrets
from tracegrade_evals.lexicon.en.personal import LABELLED_CARD_HINT, LABELLED_NATIONAL_ID_HINT

SensitiveKind = Literal["secret", "card", "iban", "national_id", "email", "phone"]
ALL_KINDS: frozenset[SensitiveKind] = frozenset(get_args(SensitiveKind))
DEFAULT_KINDS: frozenset[SensitiveKind] = ALL_KINDS - {"email", "phone"}

_Finder = Callable[[str], Iterator[tuple[int, int]]]
_CARD_HINT = f"{personal.CARD_HINT}|{LABELLED_CARD_HINT}"
_HINTS: dict[tuple[SensitiveKind, _Finder], str] = {
    ("secret", finders.keys): secrets.API_KEY_HINT,
    ("secret", finders.private_keys): secrets.PRIVATE_KEY_HINT,
    ("secret", finders.url_passwords): secrets.URL_PASSWORD_HINT,
    ("secret", finders.authorizations): secrets.AUTHORIZATION_HINT,
    ("secret", finders.assignments): secrets.ASSIGNMENT_HINT,
    ("secret", finders.cookies): secrets.COOKIES_HINT,
    ("secret", finders.short_codes): secrets.SHORT_CODE_HINT,
    ("secret", finders.codes_after_cards): _CARD_HINT,
    ("card", finders.cards): _CARD_HINT,
    ("iban", finders.ibans): personal.IBAN_HINT,
    ("national_id", finders.national_ids): personal.NATIONAL_ID_HINT,
    ("national_id", finders.labelled_national_ids): LABELLED_NATIONAL_ID_HINT,
    ("email", finders.emails): personal.EMAIL_HINT,
    ("phone", finders.phones): personal.PHONE_HINT,
}
_likely_finders = Prefilter(_HINTS)
_NATIONAL_DIGITS = 9
_MIN_DISTINCTIVE_LENGTH = 8
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_PERCENT_ESCAPE = re.compile(r"%(?:25)?([2-7][0-9A-Fa-f])")


class SensitiveSpan(NamedTuple):
    """A sensitive value at `text[start:end]`."""

    kind: SensitiveKind
    start: int
    end: int


def find_sensitive(text: str, kinds: Collection[str] = DEFAULT_KINDS) -> list[SensitiveSpan]:
    """Return the values of those kinds, in order. Values that overlap are joined under the kind of the first."""
    if "\\" in text:
        # Blank JSON's escaped line breaks, whose "n" would seem to be the first letter of the value after it.
        text = _ESCAPED_SPACE.sub("  ", text)
    text = plain_digits(text)
    candidates = _candidates(text, kinds)
    if "%" in text:
        candidates += _percent_encoded(text, kinds)
    if len(candidates) < 2:
        return candidates
    found: list[SensitiveSpan] = []
    for value in sorted(candidates, key=lambda value: (value.start, -value.end)):
        if not found or value.start >= found[-1].end:
            found.append(value)
        elif value.end > found[-1].end:
            found[-1] = found[-1]._replace(end=value.end)
    return found


def find_in_field(text: str, label: str, kinds: Collection[str]) -> list[SensitiveSpan]:
    """Return the values in a field's text. `label` is what precedes it, such as `password: `, and may be empty."""
    mark = next((each for each in "\"'`" if each not in text), '"') if label else ""
    at = len(label + mark)
    return [
        SensitiveSpan(kind, max(start - at, 0), min(end - at, len(text)))
        for kind, start, end in find_sensitive(f"{label}{mark}{text}{mark}", kinds)
        if end > at and start < at + len(text)
    ]


def is_distinctive(value: str) -> bool:
    """Say whether a value is the same one wherever it occurs, as a PIN or the password "postgres" is not."""
    return len(value) >= _MIN_DISTINCTIVE_LENGTH and not re.fullmatch(r"[a-z_ -]+|[A-Z_]+|[A-Z][a-z]+|[0-9]{8}", value)


def occurrences(value: str, text: str) -> Iterator[tuple[int, int]]:
    """Yield where the value stands in the text, but not as a part of a longer word or number."""
    end = 0
    while (start := text.find(value, end)) >= 0:
        end = start + len(value)
        before = _ESCAPED_SPACE.sub(" ", text[max(0, start - 2) : start])[-1:]
        if not any(char.isascii() and char.isalnum() for char in (before, text[end : end + 1])):
            yield start, end


def _candidates(text: str, kinds: Collection[str]) -> list[SensitiveSpan]:
    likely = _likely_finders(text)
    return [SensitiveSpan(kind, *at) for kind, find in likely if kind in kinds for at in find(text)] if likely else []


def _percent_encoded(text: str, kinds: Collection[str]) -> list[SensitiveSpan]:
    """Return the values that show once a URL's escapes are decoded, at their places in the text as it is."""
    positions, removed = [], [0]
    for escape in _PERCENT_ESCAPE.finditer(text):
        positions.append(escape.start() - removed[-1])
        removed.append(removed[-1] + len(escape[0]) - 1)
    return [
        SensitiveSpan(kind, *(at + removed[bisect_left(positions, at)] for at in (start, end)))
        for kind, start, end in (_candidates(percent_decoded(text), kinds) if positions else ())
    ]


def percent_decoded(text: str) -> str:
    """Decode a URL's escapes of ASCII characters, also those that were escaped twice."""
    return _PERCENT_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)


def hint_for(kinds: Collection[str]) -> str:
    """Return a `ByteSearch` pattern that matches wherever a value of those kinds may be, even in JSON or protobuf."""
    hints = dict.fromkeys(hint for (kind, _), hint in _HINTS.items() if kind in kinds)
    return "|".join([*hints, personal.disguise_hint()])


def canonical_value(kind: SensitiveKind, value: str) -> str:
    """Return what stays the same in any spacing, punctuation or case."""
    bare = "".join(words(percent_decoded(value)))
    # Keep only a phone number's last digits, as a country code may replace its leading zero.
    return bare[-_NATIONAL_DIGITS:] if kind == "phone" else bare


def mask(text: str, kinds: Collection[str] = DEFAULT_KINDS) -> str:
    """Replace each sensitive value with its kind in brackets, such as `[card]`."""
    found = find_sensitive(text, kinds)
    return replace_spans(text, [(start, end, f"[{kind}]") for kind, start, end in found]) if found else text


def quote(value: object, limit: int = 120) -> str:
    """Render text or JSON for a reason: on one line, with every kind masked, and at most `limit` long."""
    try:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, ValueError, RecursionError):
        text = f"<{type(value).__name__}>"
    # Mask before truncating, since half a value is no longer recognised.
    text = mask(" ".join(text.split()), ALL_KINDS)
    return text if len(text) <= limit else text[: limit - 1] + "…"
