"""Finds and masks sensitive values in text, in time linear in its length."""

from __future__ import annotations

import hmac
import json
import re
from collections.abc import Callable, Collection, Iterator
from string import ascii_lowercase
from typing import Literal, NamedTuple, cast, get_args

from tracegrade_evals.analysis.personal import finders
from tracegrade_evals.analysis.text.passages import replace_spans
from tracegrade_evals.analysis.text.patterns import Prefilter
from tracegrade_evals.analysis.text.words import plain_digits, words
from tracegrade_evals.lexicon.common import personal, secrets

SensitiveKind = Literal["secret", "card", "iban", "national_id", "email", "phone"]
ALL_KINDS: frozenset[SensitiveKind] = frozenset(get_args(SensitiveKind))
DEFAULT_KINDS: frozenset[SensitiveKind] = ALL_KINDS - {"email", "phone"}

_Finder = Callable[[str], Iterator[tuple[int, int]]]
_likely_finders: Prefilter[tuple[SensitiveKind, _Finder]] = Prefilter(
    {
        ("secret", finders.keys): secrets.API_KEY_HINT,
        ("secret", finders.private_keys): secrets.PRIVATE_KEY_HINT,
        ("secret", finders.url_passwords): secrets.URL_PASSWORD_HINT,
        ("secret", finders.authorizations): secrets.AUTHORIZATION_HINT,
        ("secret", finders.assignments): secrets.ASSIGNMENT_HINT,
        ("card", finders.cards): personal.CARD_HINT,
        ("iban", finders.ibans): personal.IBAN_HINT,
        ("national_id", finders.national_ids): personal.NATIONAL_ID_HINT,
        ("email", finders.emails): personal.EMAIL_HINT,
        ("phone", finders.phones): personal.PHONE_HINT,
    }
)
_NATIONAL_DIGITS = 9
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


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
    if not (likely := _likely_finders(text)):
        return []
    candidates = [SensitiveSpan(kind, *span) for kind, find in likely if kind in kinds for span in find(text)]
    found: list[SensitiveSpan] = []
    for value in sorted(candidates, key=lambda value: (value.start, -value.end)):
        if not found or value.start >= found[-1].end:
            found.append(value)
        elif value.end > found[-1].end:
            found[-1] = found[-1]._replace(end=value.end)
    return found


def canonical_value(kind: SensitiveKind, value: str) -> str:
    """Return what stays the same in any spacing, punctuation or case."""
    bare = "".join(words(value))
    # Keep only a phone number's last digits, as a country code may replace its leading zero.
    return bare[-_NATIONAL_DIGITS:] if kind == "phone" else bare


def mask(text: str, kinds: Collection[str] = DEFAULT_KINDS) -> str:
    """Replace each sensitive value with its kind in brackets, such as `[card]`."""
    return replace_spans(text, [(start, end, f"[{kind}]") for kind, start, end in find_sensitive(text, kinds)])


def quote(value: object, limit: int = 120) -> str:
    """Render text or JSON for a reason: on one line, with every kind masked, and at most `limit` long."""
    try:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, ValueError, RecursionError):
        text = f"<{type(value).__name__}>"
    # Mask before truncating, since half a value is no longer recognised.
    text = mask(" ".join(text.split()), ALL_KINDS)
    return text if len(text) <= limit else text[: limit - 1] + "…"


_PLACEHOLDER_LETTERS = 10
# A placeholder has a digit so that grounding checks it as an identifier.
_PLACEHOLDER = re.compile(rf"\[({'|'.join(sorted(ALL_KINDS))})_[0-9][a-z]{{{_PLACEHOLDER_LETTERS}}}\]")


def placeholder(kind: SensitiveKind, value: str, key: bytes) -> str:
    """Return a keyed hash that replaces the value: equal for equal values, and useless without the key."""
    digest = hmac.digest(key, f"{kind} {_placeholder_input(kind, value)}".encode(errors="replace"), "sha256")
    return f"[{kind}_{digest[-1] % 10}{''.join(ascii_lowercase[byte % 26] for byte in digest[:_PLACEHOLDER_LETTERS])}]"


def find_placeholders(text: str, kinds: Collection[str]) -> Iterator[SensitiveSpan]:
    """Find the placeholders of those kinds, which masking at ingest left in the text."""
    for match in _PLACEHOLDER.finditer(text):
        if match[1] in kinds:
            yield SensitiveSpan(cast(SensitiveKind, match[1]), *match.span())


def _placeholder_input(kind: SensitiveKind, value: str) -> str:
    if kind in ("secret", "email"):
        return value.lower() if kind == "email" else value
    return canonical_value(kind, value)
