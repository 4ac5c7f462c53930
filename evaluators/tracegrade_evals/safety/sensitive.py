"""Finds and masks sensitive values in text, in time linear in its length."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Literal, NamedTuple, get_args

from tracegrade_evals.safety import _account_numbers, _contacts, _secrets
from tracegrade_evals.text.words import plain_digits

Kind = Literal["secret", "card", "iban", "national_id", "email", "phone"]
ALL_KINDS: frozenset[Kind] = frozenset(get_args(Kind))
DEFAULT_KINDS: frozenset[Kind] = ALL_KINDS - {"email", "phone"}

_FINDERS: dict[Kind, Callable[[str], Iterator[tuple[int, int]]]] = {
    "secret": _secrets.secrets,
    "card": _account_numbers.cards,
    "iban": _account_numbers.ibans,
    "national_id": _account_numbers.national_ids,
    "email": _contacts.emails,
    "phone": _contacts.phones,
}
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


class Sensitive(NamedTuple):
    """A sensitive value at `text[start:end]`."""

    kind: Kind
    start: int
    end: int


def find_sensitive(text: str, kinds: Collection[str] = DEFAULT_KINDS) -> list[Sensitive]:
    """Return the values of those kinds, in order. Values that overlap are joined under the kind of the first."""
    if "\\" in text:
        # In JSON, the "n" of an escaped line break would seem to be the first letter of the value after it.
        text = _ESCAPED_SPACE.sub("  ", text)
    found: list[Sensitive] = []
    for value in sorted(_candidates(plain_digits(text), kinds), key=lambda value: (value.start, -value.end)):
        if not found or value.start >= found[-1].end:
            found.append(value)
        elif value.end > found[-1].end:
            found[-1] = found[-1]._replace(end=value.end)
    return found


def mask(text: str, kinds: Collection[str] = DEFAULT_KINDS) -> str:
    """Replace each sensitive value with its kind in brackets, such as `[card]`."""
    pieces, position = [], 0
    for kind, start, end in find_sensitive(text, kinds):
        pieces += [text[position:start], f"[{kind}]"]
        position = end
    return "".join(pieces) + text[position:]


def quote(value: object, limit: int = 120) -> str:
    """Render text or JSON for a reason: on one line, with every kind masked, and at most `limit` long."""
    try:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, ValueError, RecursionError):
        text = f"<{type(value).__name__}>"
    # Masking comes before the cut, since half a value is no longer recognised.
    text = mask(" ".join(text.split()), ALL_KINDS)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _candidates(text: str, kinds: Collection[str]) -> Iterator[Sensitive]:
    for kind, find in _FINDERS.items():
        if kind in kinds:
            for start, end in find(text):
                yield Sensitive(kind, start, end)
