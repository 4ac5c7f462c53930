"""Made-up values that take the place of personal ones.

A stand-in is drawn from a digest of the original, so the same original always gets the same one. There are only some
thousands of each kind: enough to tell two values apart, and too few to work back to one. Each kind has a form by which
it can be recognised, so an evalset needs no key of its own to say that it is masked.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from typing import Literal, cast

from tracegrade_evals.analysis.text.words import folded, plain_digits

Kind = Literal[
    "secret", "card", "iban", "national_id", "email", "phone", "name", "username", "address", "postcode", "birth_date"
]

_NAME_STARTS = (
    "Ald Ash Bar Bel Bram Bren Cal Car Cor Dal Dar Dun Eld Fal Fen Gar Glen Hal Har Hol "
    "Jar Kel Ken Lan Lor Mar Mel Nor Orm Pen Quin Ral Ros Sel Tal Tor Ul Var Wen Yar"
)
_NAME_PARTS = (
    _NAME_STARTS.split(),
    ["a", "e", "i", "o"],
    re.findall(r"\w+", "bry combe dell fyn garth holt kett lund mere nor phin quist rith stow thorn vik wen wick zel"),
)
_AREA_CODES = (202, 206, 212, 213, 303, 305, 312, 313, 404, 412, 415, 503, 512, 602, 615, 617, 702, 713, 801, 808)
_AMERICAN_PHONE = r"(?:\+?1[ .-]?)?(?:\(\d{3}\)|\d{3})[ .-]?%s[ .-]?%s"
_FORMS: dict[Kind, str] = {
    "secret": r"example-secret-[0-9a-f]{4}",
    "email": r"user-[0-9a-f]{4}@example\.com",
    "username": r"example_user_[0-9a-f]{4}",
    "iban": r"GB\d\d ?TEST(?: ?0000){2} ?\d{4} ?00",
    "card": r"4000(?:[ -]?0000)[ -]?0\d{3}[ -]?\d{4}",
    "national_id": r"000-\d\d-\d{4}",
    "phone": _AMERICAN_PHONE % ("555", r"01\d\d"),
    "address": r"\d{4} Example Street",
    "postcode": r"ZZ\d\d \dZZ",
    "birth_date": r"190\d-\d\d-\d\d",
    "name": "".join(f"(?:{'|'.join(part)})" for part in _NAME_PARTS),
}
_ANY_FORM = "|".join(f"(?P<{kind}>{form})" for kind, form in _FORMS.items())
# A second choice is used when two values of one conversation draw the same stand-in.
_CHOICES_CHECKED = 2


def identity(kind: Kind, value: str) -> str:
    """Return what stays the same however the value is written."""
    plain = "".join(filter(str.isalnum, plain_digits(folded(value)))) or value
    return plain[-9:] if kind == "phone" and plain.isdecimal() and len(plain) <= 15 else plain


def stand_in(kind: Kind, original: str, choice: int = 0) -> str:
    seed = f"{kind}:{choice}:{identity(kind, original)}".encode(errors="replace")
    number = int.from_bytes(hashlib.blake2b(seed, digest_size=8).digest())
    match kind:
        case "name":
            return _name(number, original)
        case "phone":
            return _phone(number, original)
        case "card":
            return _card(number, original)
        case "iban":
            return _iban(number, original)
    return {
        "secret": f"example-secret-{number % 65536:04x}",
        "email": f"user-{number % 65536:04x}@example.com",
        "username": f"example_user_{number % 65536:04x}",
        "national_id": f"000-{10 + number % 7}-{number % 9973:04}",
        "address": f"{1000 + number % 9000} Example Street",
        "postcode": f"ZZ{number % 100:02} {number // 100 % 10}ZZ",
        "birth_date": f"190{number % 10}-{1 + number // 10 % 12:02}-{1 + number // 120 % 28:02}",
    }[kind]


def choices(kind: Kind, original: str) -> list[str]:
    """Return the stand-ins that an original is likely to have been given."""
    return [stand_in(kind, original, choice) for choice in range(_CHOICES_CHECKED)]


def stand_ins_in(text: str) -> Iterator[tuple[Kind, int, int]]:
    for match in re.finditer(_ANY_FORM, text, re.IGNORECASE):
        yield cast("Kind", match.lastgroup), *match.span()


def _name(number: int, original: str) -> str:
    name = ""
    for part in _NAME_PARTS:
        number, at = divmod(number, len(part))
        name += part[at]
    return name.lower() if original.islower() else name.upper() if original.isupper() else name


def _phone(number: int, original: str) -> str:
    """555-0100 to 555-0199 are kept for fiction."""
    digits = f"{_AREA_CODES[number // 100 % len(_AREA_CODES)]}55501{number % 100:02}"
    if not re.fullmatch(_AMERICAN_PHONE % (r"\d{3}", r"\d{4}"), original):
        return f"+1{digits}"
    supply = iter(f"1{digits}"[-sum(map(str.isdecimal, original)) :])
    return re.sub(r"\d", lambda _: next(supply), original)


def _card(number: int, original: str) -> str:
    body = f"400000000{number % 10**6:06}"
    total = sum(sum(divmod(int(digit) * (2 - at % 2), 10)) for at, digit in enumerate(body))
    return _in_fours(f"{body}{-total % 10}", next((mark for mark in " -" if mark in original), ""))


def _iban(number: int, original: str) -> str:
    account = f"TEST00000000{number % 10**4:04}00"
    check = 98 - int("".join(str(int(char, 36)) for char in f"{account}GB00")) % 97
    return _in_fours(f"GB{check:02}{account}", " " if " " in original else "")


def _in_fours(text: str, separator: str) -> str:
    return separator.join(text[at : at + 4] for at in range(0, len(text), 4))
