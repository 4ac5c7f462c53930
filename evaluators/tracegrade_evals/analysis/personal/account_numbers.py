"""Finds card numbers, IBANs and national ids, by their layout and their check digits."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_CUE_REACH = 48
_NOT_DIGIT = re.compile(r"[^0-9]")
_SEPARATOR = re.compile(r"[ .-]")


def _standing_alone(layout: str) -> re.Pattern[str]:
    """Match a layout unless it is part of a longer identifier or a decimal number."""
    return re.compile(rf"(?=\d)(?<![A-Za-z\d+])(?<![A-Za-z\d]_)(?<!\d[.-])(?:{layout})(?![A-Za-z\d]|[._-]\d)", re.A)


_CARD = _standing_alone(r"\d{12,19}|\d{4}([ .-])(?:\d{6}\1\d{4,5}|\d{4}\1\d{4}\1\d{3,4})")
_CARD_TAIL = re.compile(r" \d{3}(?!\d)")
# Visa, Mastercard, Mir, Discover, UnionPay and JCB; American Express; Diners Club.
_COMMON_CARD = re.compile(
    r"(?=\d{16}$)(?:4|5[1-5]|222[1-9]|22[3-9]|2[3-6]|27[01]|2720|220[0-4]|6011|64[4-9]|6[25]|35)"
    r"|3[47]\d{13}$|3(?:0[0-5]|[689]\d)\d{11}$"
)
# These ranges overlap barcodes and serial numbers, so they count only where cards are spoken of.
_RARE_CARD = re.compile(r"4\d{12}$|(?:4\d|35)\d{17}$|5[06-8]|6|(?:2131|1800)\d{11}$")
_CARD_CUE = re.compile(
    r"card|visa|maestro|amex|credit|debit|\bcc\b|\bpan\b|karte|carte|tarjeta|cartão|карт|卡|カード", re.I
)
_OTHER_NUMBER = re.compile(
    r"\b(?:order|tracking|shipment|parcel|invoice|ticket|serial|imei|sku|part|item|product|reference|ref|transaction"
    r"|confirmation|booking|case|trace|phone)(?:[ _]?(?:number|no|id|code))?(?: is)?[\s\"'*`:=#.-]{0,6}$",
    re.I,
)
_GROUP_BEFORE, _GROUP_AFTER = re.compile(r"(?<!\d)\d{4} $"), re.compile(r" \d{4}(?!\d)")

_IBAN_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_LENGTH = {country: length for length, countries in _IBAN_COUNTRIES.items() for country in countries.split()}
_IBAN_CHECK_DIGITS = re.compile(r"[0-9](?<=[A-Za-z]{2}.)(?<![A-Za-z0-9]...)[0-9]")


def cards(text: str) -> Iterator[tuple[int, int]]:
    for match in _CARD.finditer(text):
        start, end = match.span()
        before = _before(text, start)
        cued = _CARD_CUE.search(before) or _CARD_CUE.search(text, end, end + _CUE_REACH)
        in_a_list = " " in match[0] and (_GROUP_BEFORE.search(before) or _GROUP_AFTER.match(text, end))
        if _OTHER_NUMBER.search(before) or (in_a_list and not cued):
            continue
        # Three more digits are either the end of a 19-digit number or a security code.
        tail = _CARD_TAIL.match(text, end) if " " in match[0] else None
        for stop in (end, tail.end()) if tail else (end,):
            digits = _NOT_DIGIT.sub("", text[start:stop])
            if (_COMMON_CARD.match(digits) or (cued and _RARE_CARD.match(digits))) and _luhn(digits):
                yield start, stop


def ibans(text: str) -> Iterator[tuple[int, int]]:
    for check_digits in _IBAN_CHECK_DIGITS.finditer(text):
        start = check_digits.start() - 2
        length = _IBAN_LENGTH.get(text[start : start + 2].upper())
        if length and (match := re.compile(rf"(?:[ -]?[A-Za-z0-9]){{{length}}}(?![A-Za-z0-9])").match(text, start)):
            code = _SEPARATOR.sub("", match[0])
            if int("".join(str(int(char, 36)) for char in code[4:] + code[:4])) % 97 == 1:
                yield match.span()


def national_ids(text: str) -> Iterator[tuple[int, int]]:
    for match in _ANY_ID.finditer(text):
        before = _before(text, match.start())
        for scheme in _SCHEMES:
            if (
                scheme.layout.fullmatch(match[0])
                and scheme.is_valid(_SEPARATOR.sub("", match[0]).upper())
                and (scheme.cue.search(before) if scheme.cue else not _OTHER_NUMBER.search(before))
            ):
                yield match.span()


def _before(text: str, start: int) -> str:
    return text[max(0, start - _CUE_REACH) : start]


def _luhn(digits: str) -> bool:
    return (sum(map(int, digits[::-2])) + sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])) % 10 == 0


def _weighted(digits: str) -> int:
    """Sum the digits with weights that count down to 2."""
    return sum(int(digit) * weight for weight, digit in enumerate(reversed(digits), 2))


def _is_ssn(code: str) -> bool:
    return code[:3] not in ("000", "666") and code[0] != "9" and code[3:5] != "00" and code[5:] != "0000"


def _is_cpf(code: str) -> bool:
    return len(set(code)) > 1 and all(_weighted(code[:at]) * 10 % 11 % 10 == int(code[at]) for at in (9, 10))


def _is_nhs_number(code: str) -> bool:
    return -_weighted(code[:9]) % 11 == int(code[9])


def _is_dni(code: str) -> bool:
    return "TRWAGMYFPDXBNJZSQVHLCKE"[int(code[:8]) % 23] == code[8]


def _is_chinese_resident_id(code: str) -> bool:
    return sum((10 if char == "X" else int(char)) << place for place, char in enumerate(reversed(code))) % 11 == 1


class _Scheme(NamedTuple):
    layout: re.Pattern[str]
    is_valid: Callable[[str], bool]
    cue: re.Pattern[str] | None = None
    """Words that must come shortly before it, where the layout and check digit alone prove too little."""


_SCHEMES = (
    _Scheme(re.compile(r"\d{3}-\d\d-\d{4}"), _is_ssn),
    _Scheme(re.compile(r"\d{3}[ .]?\d\d[ .]?\d{4}"), _is_ssn, re.compile(r"(?i)(?<![a-z])ssn|social[ _]security")),
    _Scheme(re.compile(r"\d{3}[ -]?\d{3}[ -]?\d{3}"), _luhn, re.compile(r"\bSIN\b|(?i:social[ _]insurance)")),
    _Scheme(re.compile(r"\d{3}[ -]?\d{3}[ -]?\d{4}"), _is_nhs_number, re.compile(r"(?i)\bnhs[ _](?:number|no)")),
    _Scheme(re.compile(r"\d{3}\.\d{3}\.\d{3}-\d\d"), _is_cpf),
    _Scheme(re.compile(r"\d{11}"), _is_cpf, re.compile(r"(?i)\bcpf\b")),
    _Scheme(re.compile(r"\d{8}-?[A-Za-z]"), _is_dni, re.compile(r"(?i)\b(?:dni|nif)\b")),
    _Scheme(re.compile(r"[1-8]\d{5}(?:19|20)\d\d(?:0\d|1[012])[0-3]\d{4}[\dXx]"), _is_chinese_resident_id),
)
_ANY_ID = _standing_alone("|".join(scheme.layout.pattern for scheme in _SCHEMES))
