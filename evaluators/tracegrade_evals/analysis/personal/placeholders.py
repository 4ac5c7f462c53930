"""The placeholders that stand for sensitive values in the store, and how they are compared with clear values.

In `[card_7kqzmwhtbxea_4461]`, `7k` is a check, the next ten letters are a keyed hash, and `4461` is the ending. The
check needs no key, so a test case or a policy can be compared with a placeholder anywhere. It is so short that
hundreds of values share it. The keyed hash tells those apart, and is left out where there is no key.
"""

from __future__ import annotations

import hmac
import re
from collections.abc import Collection, Iterator
from string import ascii_lowercase
from typing import cast

from tracegrade_evals.analysis.personal.sensitive import (
    ALL_KINDS,
    SensitiveKind,
    SensitiveSpan,
    canonical_value,
    find_sensitive,
    percent_decoded,
)
from tracegrade_evals.analysis.text.passages import replace_spans

_KEYED_LETTERS = 10
# A check is one digit, and a letter for each of these lengths that the value reaches.
_CHECK_LENGTHS = (7, 20)
# Answers name an account by its last four characters.
_KNOWN_BY_ENDING = frozenset({"card", "iban"})
# A placeholder has a digit so that evaluators take it for an identifier.
_PLACEHOLDER = re.compile(
    rf"\[(?P<kind>{'|'.join(sorted(ALL_KINDS))})_(?P<check>[0-9][a-z]{{0,{len(_CHECK_LENGTHS)}}})"
    rf"(?:[a-z]{{{_KEYED_LETTERS}}})?(?P<ending>(?:_[0-9a-z]{{4}})?)\]"
)
_WORD = re.compile(r"[^\s\"'`,;]{3,128}")
_MAX_WORDS = 200


def placeholder(kind: SensitiveKind, value: str, key: bytes = b"") -> str:
    """Return the value's placeholder, which is the same however a number or an address is written."""
    plain = percent_decoded(value) if kind == "secret" else canonical_value(kind, value)
    message = f"{kind} {percent_decoded(value).lower() if kind == 'email' else plain}".encode(errors="replace")
    check = hmac.digest(b"", message, "sha256")
    letters = check[: sum(len(plain) >= length for length in _CHECK_LENGTHS)]
    if key:
        letters += hmac.digest(key, message, "sha256")[:_KEYED_LETTERS]
    ending = f"_{plain[-4:]}" if kind in _KNOWN_BY_ENDING else ""
    return f"[{kind}_{check[-1] % 10}{''.join(ascii_lowercase[byte % 26] for byte in letters)}{ending}]"


def find_placeholders(text: str, kinds: Collection[str] = ALL_KINDS) -> Iterator[SensitiveSpan]:
    """Find the placeholders of those kinds, which masking at ingest left in the text."""
    for match in _PLACEHOLDER.finditer(text):
        if match["kind"] in kinds:
            yield SensitiveSpan(cast(SensitiveKind, match["kind"]), *match.span())


def is_masked(value: object) -> bool:
    """Say whether the value is a text that holds a placeholder."""
    return isinstance(value, str) and _PLACEHOLDER.search(value) is not None


def without_keys(text: str) -> str:
    """Return the text with each placeholder's keyed hash left out."""
    return _PLACEHOLDER.sub(r"[\g<kind>_\g<check>\g<ending>]", text)


def comparable(text: str) -> str:
    """Return a form of the text that is the same whether it was masked or not, and with whatever key."""
    spans = [(start, end, placeholder(kind, text[start:end])) for kind, start, end in find_sensitive(text, ALL_KINDS)]
    return without_keys(replace_spans(text, spans))


def stands_for(masked: object, clear: object) -> bool:
    """Say whether `masked` holds a placeholder, and is what masking makes of `clear`."""
    if not (isinstance(masked, str) and is_masked(masked) and type(clear) in (str, int)):
        return False
    if (whole := _PLACEHOLDER.fullmatch(masked)) and not is_masked(clear):
        return without_keys(masked) == placeholder(cast(SensitiveKind, whole["kind"]), str(clear))
    return not is_masked(clear) and comparable(masked) == comparable(str(clear))


def unlabelled(masked: str, text: str) -> str | None:
    """Return the word of a short text that a placeholder stands for. With no label, a password there stayed clear."""
    if not _PLACEHOLDER.fullmatch(masked):
        return None
    # Plain words are left out, as one of many would fit the check by chance.
    found = [word for each in _WORD.findall(text) if not (word := each.strip(".:?()*")).rstrip("!").isalpha()]
    forms = (form for word in found[-_MAX_WORDS:] for form in dict.fromkeys((word, word.rstrip("!"))))
    return next((form for form in forms if len(form) >= 3 and stands_for(masked, form)), None)
