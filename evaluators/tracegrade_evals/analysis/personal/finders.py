"""A finder for each kind of sensitive value. Each yields the start and end of the values in a text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tracegrade_evals.analysis.text.patterns import matches_near
from tracegrade_evals.lexicon.common.personal import (
    ANY_NATIONAL_ID,
    CARD_HINT,
    CARD_NUMBER,
    CARD_TAIL,
    CODE_AFTER_CARD,
    COMMON_CARD,
    DATE_LIKE_PHONE,
    EMAIL,
    GROUP_AFTER,
    GROUP_BEFORE,
    IBAN_CHECK_DIGITS,
    IBAN_LENGTHS,
    NATIONAL_IDS,
    PHONE,
    RARE_CARD,
    UNMISTAKABLE_PHONE,
)
from tracegrade_evals.lexicon.common.secrets import (
    API_KEY,
    ASSIGNMENT_HINT,
    AUTHORIZATION_HEADER,
    COOKIE_FIELD,
    COOKIE_PAIR,
    COOKIES,
    COOKIES_HINT,
    DUMMY_SECRET,
    PRIVATE_KEY,
    QUOTED_DESCRIPTION,
    SECRET_ASSIGNMENT,
    SECRET_DESCRIPTION,
    SESSION_COOKIE,
    SHORT_CODE,
    URL_PASSWORD,
)
from tracegrade_evals.lexicon.en.personal import (
    LABELLED_CARD,
    LABELLED_CARD_HINT,
    LABELLED_NATIONAL_ID,
    OTHER_NUMBER_CUE,
    OTHER_NUMBER_FIELD,
    PHONE_CUE,
    PIN_CUE,
)
from tracegrade_evals.lexicon.languages import CARD_CUE

_LETTER, _DIGIT, _SYMBOL = re.compile(r"[A-Za-z]"), re.compile(r"\d"), re.compile(r"[!@#$%^&*+]")
_CUE_CHARS = 48
_NOT_DIGIT = re.compile(r"[^0-9]")
_SEPARATOR = re.compile(r"[ .-]")


def keys(text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in API_KEY.finditer(text) if _is_varied(match[0][-16:]))


def private_keys(text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in PRIVATE_KEY.finditer(text))


def url_passwords(text: str) -> Iterator[tuple[int, int]]:
    return (match.span(1) for match in URL_PASSWORD.finditer(text) if not DUMMY_SECRET.search(match[1]))


def authorizations(text: str) -> Iterator[tuple[int, int]]:
    for match in AUTHORIZATION_HEADER.finditer(text):
        token, start = match["token"].rstrip("."), match.start("token")
        # Base64 of a short name and password may have no digit.
        is_encoded = match["basic"] and len(token) % 4 == 0 and not token[1:].islower()
        # With no scheme before it, a short one is more likely the number of an approval.
        is_long = len(token) >= (16 if text[start - 1] == " " and text[start - 2].isalpha() else 28)
        if (is_encoded or (is_long and _DIGIT.search(token))) and not DUMMY_SECRET.search(token):
            yield start, start + len(token)


def assignments(text: str) -> Iterator[tuple[int, int]]:
    for match in matches_near(SECRET_ASSIGNMENT, ASSIGNMENT_HINT, text):
        if span := _assigned_secret(match):
            yield span
        else:
            # What is no secret may hold one, as the link after "reset your password:" does.
            inner = SECRET_ASSIGNMENT.finditer(text, match.start() + len("token"), match.end())
            yield from filter(None, map(_assigned_secret, inner))


def _assigned_secret(match: re.Match[str]) -> tuple[int, int] | None:
    group = "quoted" if match["quote"] else "value"
    is_quoted = match["quote"] or match["opened"]
    value = match[group] if is_quoted else match[group].rstrip(".)]}*")
    description = QUOTED_DESCRIPTION if match["quote"] else SECRET_DESCRIPTION
    if DUMMY_SECRET.search(match[group]) or description.search(value) or not _is_varied(value):
        return None
    if match["password"]:
        in_query = match.string[match.start() - 1 : match.start()] in ("?", "&")
        is_secret = is_quoted or (
            len(value) >= 6 and (in_query or _DIGIT.search(value) or _SYMBOL.search(value.rstrip("!")))
        )
    else:
        is_secret = _is_token(value, 12) and not value.startswith("0x")
    return (match.start(group), match.start(group) + len(value)) if is_secret else None


def cookies(text: str) -> Iterator[tuple[int, int]]:
    """Find the values of cookies, but not of those that hold a setting, such as `theme=dark`."""
    spans = [value.span(1) for value in matches_near(SESSION_COOKIE, COOKIES_HINT, text)]
    for match in matches_near(COOKIES, COOKIES_HINT, text):
        group, form = ("fields", COOKIE_FIELD) if match["fields"] else ("header", COOKIE_PAIR)
        at = match.start(group)
        spans += [(at + value.start(1), at + value.end(1)) for value in form.finditer(match[group])]
    for start, end in spans:
        value = text[start:end].rstrip(".)]}`")
        is_random = _is_token(value, 8) or (len(value) >= 20 and value.isalnum())
        if is_random and not DUMMY_SECRET.search(value) and "(" not in value:
            yield start, start + len(value)


def short_codes(text: str) -> Iterator[tuple[int, int]]:
    """Find security codes and PINs by their labels."""
    for match in SHORT_CODE.finditer(text):
        digits = len(match["code"])
        is_field = match["field"] or match["quote"]
        is_long_pin = match["pin"] and (is_field or PIN_CUE.search(_before(text, match.start())))
        if digits == 4 or (not match["pin"] if digits == 3 else is_long_pin):
            yield match.span("code")


def codes_after_cards(text: str) -> Iterator[tuple[int, int]]:
    for _, end in cards(text):
        if match := CODE_AFTER_CARD.match(text, end):
            yield match.span(1 if match[1] else 2)


def _is_token(value: str, min_length: int) -> bool:
    return len(value) >= min_length and " " not in value and bool(_DIGIT.search(value) and _LETTER.search(value))


def _is_varied(value: str) -> bool:
    """Tell a real value from a dummy such as `XXXXXXXX`."""
    return len(set(value)) > 2


def cards(text: str) -> Iterator[tuple[int, int]]:
    yield from (
        match.span(1) for match in matches_near(LABELLED_CARD, LABELLED_CARD_HINT, text) if _is_varied(match[1])
    )
    for match in matches_near(CARD_NUMBER, CARD_HINT, text):
        start, end = match.span()
        before = _before(text, start)
        cued = CARD_CUE.search(before) or CARD_CUE.search(text, end, end + _CUE_CHARS)
        in_a_list = " " in match[0] and (GROUP_BEFORE.search(before) or GROUP_AFTER.match(text, end))
        if OTHER_NUMBER_CUE.search(before) or OTHER_NUMBER_FIELD.search(before) or (in_a_list and not cued):
            continue
        tail = CARD_TAIL.match(text, end) if " " in match[0] else None
        for stop in (end, tail.end()) if tail else (end,):
            digits = _NOT_DIGIT.sub("", text[start:stop])
            if (COMMON_CARD.match(digits) or (cued and RARE_CARD.match(digits))) and _luhn(digits):
                yield start, stop


def ibans(text: str) -> Iterator[tuple[int, int]]:
    for check_digits in IBAN_CHECK_DIGITS.finditer(text):
        start = check_digits.start() - 2
        length = IBAN_LENGTHS.get(text[start : start + 2].upper())
        if length and (match := re.compile(rf"(?:[ -]?[A-Za-z0-9]){{{length}}}(?![A-Za-z0-9])").match(text, start)):
            code = _SEPARATOR.sub("", match[0])
            if int("".join(str(int(char, 36)) for char in code[4:] + code[:4])) % 97 == 1:
                yield match.span()


def national_ids(text: str) -> Iterator[tuple[int, int]]:
    for match in ANY_NATIONAL_ID.finditer(text):
        before = _before(text, match.start())
        for checksum, layout, cue in NATIONAL_IDS:
            if (
                layout.fullmatch(match[0])
                and _CHECKSUMS[checksum](_SEPARATOR.sub("", match[0]).upper())
                and (cue.search(before) if cue else not OTHER_NUMBER_CUE.search(before))
            ):
                yield match.span()


def labelled_national_ids(text: str) -> Iterator[tuple[int, int]]:
    return (match.span(1) for match in LABELLED_NATIONAL_ID.finditer(text) if len(_DIGIT.findall(match[1])) >= 6)


def _before(text: str, start: int) -> str:
    return text[max(0, start - _CUE_CHARS) : start]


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


_CHECKSUMS = {
    "ssn": _is_ssn,
    "luhn": _luhn,
    "nhs": _is_nhs_number,
    "cpf": _is_cpf,
    "dni": _is_dni,
    "chinese_resident": _is_chinese_resident_id,
}


def emails(text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in EMAIL.finditer(text))


def phones(text: str) -> Iterator[tuple[int, int]]:
    """Find phone numbers. A national one looks like any other number, so it needs a cue such as "phone"."""
    for match in PHONE.finditer(text):
        start = match.start()
        if UNMISTAKABLE_PHONE.fullmatch(match[0]) or (
            PHONE_CUE.search(text, max(0, start - 40), start) and not DATE_LIKE_PHONE.match(match[0])
        ):
            yield match.span()
