"""The layouts of card numbers, IBANs, national ids, e-mail addresses and phone numbers."""

import re
import unicodedata
from functools import cache


def _whole(layout: str) -> re.Pattern[str]:
    """Match a layout unless it is part of a longer identifier or a decimal number."""
    return re.compile(rf"(?=\d)(?<![A-Za-z\d+])(?<![A-Za-z\d]_)(?<!\d[.-])(?:{layout})(?![A-Za-z\d]|[._-]\d)", re.A)


CARD_NUMBER = _whole(r"\d{12,19}|\d{4}([ .+-])(?:\d{6}\1\d{4,5}|\d{4}\1\d{4}\1\d{3,4})")
# Three more digits: the end of a 19-digit number, or a security code.
CARD_TAIL = re.compile(r" \d{3}(?!\d)")
# A security code with no label, known by the card number before it and the expiry date beside it.
_EXPIRY = r"(?:(?i:exp)[a-z.:]{0,8} )?[01]\d[/|](?:20)?\d\d"
CODE_AFTER_CARD = re.compile(
    rf"[ ,|]{{1,3}}(?:{_EXPIRY}[ ,|]{{1,3}}(\d{{3,4}})(?![\w/]|[.,]\d| [a-zA-Z€])"
    rf"|(\d{{3,4}})[ ,|]{{1,3}}{_EXPIRY})"
)
# Visa, Mastercard, Mir, Discover, UnionPay and JCB; American Express; Diners Club.
COMMON_CARD = re.compile(
    r"(?=\d{16}$)(?:4|5[1-5]|222[1-9]|22[3-9]|2[3-6]|27[01]|2720|220[0-4]|6011|64[4-9]|6[25]|35)"
    r"|3[47]\d{13}$|3(?:0[0-5]|[689]\d)\d{11}$"
)
# These ranges overlap barcodes and serial numbers, so they count only where cards are spoken of.
RARE_CARD = re.compile(r"4\d{12}$|(?:4\d|35)\d{17}$|5[06-8]|6|(?:2131|1800)\d{11}$")
# Another group of four digits beside a match, which is then part of a list of numbers.
GROUP_BEFORE, GROUP_AFTER = re.compile(r"(?<!\d)\d{4} $"), re.compile(r" \d{4}(?!\d)")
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
IBAN_LENGTHS = {country: length for length, countries in _IBAN_COUNTRIES.items() for country in countries.split()}
IBAN_CHECK_DIGITS = re.compile(r"[0-9](?<=[A-Za-z]{2}.)(?<![A-Za-z0-9]...)[0-9]")
EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]{1,64}+@(?:[A-Za-z\d-]{1,63}+\.){1,8}[A-Za-z]{2,24}(?![A-Za-z\d])", re.A)
# Any run of digits that could be a phone number.
PHONE = re.compile(r"(?<![\w+.$#-])[+(]{0,2}\d(?:[ .()-]{0,2}\d){6,14}(?![\d:]|[.-]\d|[A-Za-wyz_])", re.A)
# International and North American layouts, which need no cue.
UNMISTAKABLE_PHONE = re.compile(r"\(?\+.{9,}|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}")
DATE_LIKE_PHONE = re.compile(r"\d{4}[.-]\d\d[.-]\d\d(?![.-]?\d)|\d\d[.-]\d\d[.-]\d{4}")
# A phone, card or id number in any layout.
GROUPED_DIGITS = re.compile(r"[+(]{0,2}\d(?:[ .()-]{0,2}\d){6,18}")
# Each national id's checksum, its layout, and the cue that must come before it where those two prove too little.
NATIONAL_IDS = (
    ("ssn", re.compile(r"\d{3}-\d\d-\d{4}"), None),
    ("ssn", re.compile(r"\d{3}[ .]?\d\d[ .]?\d{4}"), re.compile(r"(?i)(?<![a-z])ssn|social[ _]security")),
    ("luhn", re.compile(r"\d{3}[ -]?\d{3}[ -]?\d{3}"), re.compile(r"\bSIN\b|(?i:social[ _]insurance)")),
    ("nhs", re.compile(r"\d{3}[ -]?\d{3}[ -]?\d{4}"), re.compile(r"(?i)\bnhs[ _](?:number|no)")),
    ("cpf", re.compile(r"\d{3}\.\d{3}\.\d{3}-\d\d"), None),
    ("cpf", re.compile(r"\d{11}"), re.compile(r"(?i)\bcpf\b")),
    ("dni", re.compile(r"\d{8}-?[A-Za-z]"), re.compile(r"(?i)\b(?:dni|nif)\b")),
    ("chinese_resident", re.compile(r"[1-8]\d{5}(?:19|20)\d\d(?:0\d|1[012])[0-3]\d{4}[\dXx]"), None),
)
ANY_NATIONAL_ID = _whole("|".join(layout.pattern for _, layout, _ in NATIONAL_IDS))

# RE2 prefilter patterns, under the same rules as those for secrets.
# A number starts outside any word or decimal number, after an escape, or after protobuf's tag and length.
_START = (
    r"(?:^|[^0-9A-Za-z._]|(?:^|[^0-9A-Za-z])_|(?:^|[^0-9])\.|[\x0a\x12\x1a\x2a\x80-\xff][0-9A-Za-z._][._]?"
    r"|(?:\\[a-z]|\\u[0-9A-Fa-f]{4}|%(?:25)?[0-9A-Fa-f]{2})[._]?)"
)
CARD_HINT = _START + r"(?:[2-6]|1800)[0-9]{11}|[0-9]{4}[ .+-][0-9]{4}(?:[0-9]{2})?[ .+-][0-9]{4}"
# Hex ids often pass for the start of an IBAN in lower case, but the countries that they can spell use only digits.
IBAN_HINT = (
    rf"(?:{'|'.join(IBAN_LENGTHS)})[0-9]{{2}}(?:[ -]?[A-Za-z0-9]){{11}}|(?i:iban)"
    r"|(?i:[g-z][a-z]|[a-f][g-z])[0-9]{2}[ -]?[A-Za-z0-9]{4}[ -]?(?:[0-9][ -]?){4}"
    r"|(?i:ad|ae|ba|be|de|ee)[0-9]{2}[ -]?[0-9]{4}[ -]?(?:[0-9][ -]?){4}"
)
NATIONAL_ID_HINT = (
    r"[0-9]{3}-[0-9]{2}-[0-9]{4}|[0-9]{3}\.[0-9]{3}-[0-9]{2}|[0-9]{6}(?:19|20)[0-9]{2}[01][0-9][0-3][0-9]{4}|SIN[^A-Za-z]"
    r"|(?i:ssn[^a]|social[ _](?:security|insurance)|(?:nhs|cpf|dni)[^a-z0-9]|nif(?:\x12|\b[^0-9]*[0-9]{8}))"
)
EMAIL_HINT = r"@[A-Za-z0-9-]+\."
PHONE_HINT = r"(?:[0-9][ .()-]*){7}"


@cache
def disguise_hint() -> str:
    """Match the UTF-8 of what hides a value from the other hints: escapes, and digits and marks that are not ASCII."""
    zeros = [chr(code).encode() for code in range(0x80, 0x20000) if unicodedata.decimal(chr(code), None) == 0]
    digit = "|".join(f"{_as_bytes(zero[:-1])}[\\x{zero[-1]:x}-\\x{zero[-1] + 9:x}]" for zero in zeros)
    mark = "|".join(_as_bytes(each.encode()) for each in "\xa0\u2009\u202f\u2010\u2011\u2012\uff0d")
    return (
        r"%(?:2[0-7BCFbcf]|3[ADFadf]|40)|\\u00(?:2[2-7bBdDfF]|3[0-9aAdD]|[4-7])"
        r"|\\u(?:[fF][fF][1-5]|06[6fF]|09[6eE])[0-9]|(?:\xef\xbc[\xa1-\xbf]|\xef\xbd[\x80-\x9a]){2}"
        rf"|(?:{digit}){{3}}|[0-9](?:{mark}|\\+u(?:00[aA]0|2009|202[fF]|201[0-2]))[0-9]"
    )


def _as_bytes(data: bytes) -> str:
    return "".join(f"\\x{byte:x}" for byte in data)
