"""Finds the values that the name of an argument or field shows to be personal."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from tracegrade_evals.evalset.stand_ins import Kind
from tracegrade_evals.text_cache import text_cache

_PERSON = (
    "(?:customer|user|client|patient|guest|passenger|traveller|traveler|contact|person|people|employee|member|owner"
    "|holder|cardholder|recipient|sender|payee|beneficiary|attendee|applicant|candidate|student|driver|buyer|profile)s?"
)
_FIELDS: dict[Kind, str] = {
    "secret": r"password|passwd|passphrase|passcode|secret|(?:api|access|secret|private)_?key|pin|cvv|cvc|otp"
    r"|(?:access|auth|api|refresh|session|bearer)_token|^token|authorization",
    "email": r"e_?mail(?:_address)?",
    "phone": r"(?:phone|telephone|mobile|tel|fax)(?:_?(?:number|no))?",
    "card": r"(?:card|cc)_(?:number|no)|credit_card",
    "iban": r"iban|bank_account(?:_number)?",
    "national_id": r"ssn|(?:social_security|passport|licen[cs]e|insurance)_(?:number|no)|passport|(?:national|tax)_id",
    "username": r"username|login",
    "name": rf"(?:first|last|middle|full|given|family|maiden|sur|nick|legal|{_PERSON})_?name",
    "address": r"(?<!ip_)(?<!mac_)(?<!web_)(?<!server_)(?:address(?:es)?|street)(?:_?line)?(?:_?\d)?",
    "postcode": r"zip(?:_?code)?|post(?:al)?_?code",
    "birth_date": r"dob|date_of_birth|birth_?(?:date|day)",
}
_THING = r"product|item|file|folder|city|country|place|agent|tool|table|project|repo|service|company|hotel|weather"
_NOT_A_VALUE = frozenset({"none", "null", "unknown", "n/a", "true", "false", "yes", "home", "work", "default", "same"})


def personal_fields(value: object, holder: str, *, is_argument: bool) -> Iterator[tuple[Kind, str]]:
    """`holder` is the name of the tool or field that the value belongs to."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, list | tuple):
        for item in value:
            yield from personal_fields(item, holder, is_argument=is_argument)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            for each in item if isinstance(item, list | tuple) else [item]:
                if isinstance(each, str | int) and (text := str(each).strip()).lower() not in _NOT_A_VALUE:
                    kind = _kind_of(str(key), holder)
                    if kind is None and _names_a_person(str(key), text, value, holder, is_argument):
                        kind = "name"
                    if kind and _could_be(kind, text):
                        yield kind, text
            yield from personal_fields(item, str(key) if key != "result" else holder, is_argument=is_argument)


@text_cache(2048)
def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name[:200]).lower()


@text_cache(2048)
def _kind_of(key: str, holder: str) -> Kind | None:
    if re.fullmatch(r"line_?\d", _words(key)):
        return _kind_of(holder, "")
    return next((kind for kind, form in _FIELDS.items() if re.search(f"(?:^|_)(?:{form})s?$", _words(key))), None)


def _names_a_person(key: str, text: str, fields: Mapping[object, object], holder: str, is_argument: bool) -> bool:
    """A field called just `name` may as well hold a product's."""
    words = text.split()
    capitalised = 0 < len(words) <= 4 and words[0].istitle() and words[-1][0].isupper()
    if re.fullmatch(_PERSON, _words(key)):
        return capitalised
    if _words(key) != "name":
        return False
    if re.search(f"(?:^|_){_PERSON}(?:_|$)", _words(holder)):
        return True
    if re.search(f"(?:^|_)(?:{_THING})s?(?:_|$)", _words(holder).replace("book_table", "")):
        return False
    return (is_argument and capitalised) or any(_kind_of(str(other), holder) for other in fields)


def _could_be(kind: Kind, text: str) -> bool:
    if kind == "email":
        return "@" in text and " " not in text
    if kind in ("phone", "card", "iban", "national_id", "birth_date"):
        return sum(map(str.isdecimal, text)) >= 4 and len(text) >= 6
    if kind == "name":
        return not any(char.isdecimal() or char in "@_/" for char in text) and len(text) <= 80
    return len(text) >= 3
