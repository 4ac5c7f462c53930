"""The parts that pseudonyms are made of, and the patterns that recognise them. Exported evalsets depend on both."""

import re

_NAME_STARTS = (
    "Ald Ash Bar Bel Bram Bren Cal Car Cor Dal Dar Dun Eld Fal Fen Gar Glen Hal Har Hol "
    "Jar Kel Ken Lan Lor Mar Mel Nor Orm Pen Quin Ral Ros Sel Tal Tor Ul Var Wen Yar"
)
NAME_SYLLABLES = (
    _NAME_STARTS.split(),
    ["a", "e", "i", "o"],
    re.findall(r"\w+", "bry combe dell fyn garth holt kett lund mere nor phin quist rith stow thorn vik wen wick zel"),
)
AREA_CODES = (202, 206, 212, 213, 303, 305, 312, 313, 404, 412, 415, 503, 512, 602, 615, 617, 702, 713, 801, 808)
# A template: fill in the patterns of the exchange and the line number.
AMERICAN_PHONE = r"(?:\+?1[ .-]?)?(?:\(\d{3}\)|\d{3})[ .-]?%s[ .-]?%s"
_FORMS = {
    "secret": r"example-secret-[0-9a-f]{4}",
    "email": r"user-[0-9a-f]{4}(?:@|%40)example\.com",
    "username": r"example_user_[0-9a-f]{4}",
    "iban": r"GB\d\d ?TEST(?: ?0000){2} ?\d{4} ?00",
    "card": r"4000(?:[ -]?0000)[ -]?0\d{3}[ -]?\d{4}",
    "national_id": r"000-\d\d-\d{4}",
    "phone": AMERICAN_PHONE % ("555", r"01\d\d"),
    "address": r"\d{4}(?:[ +]|%20)Example(?:[ +]|%20)Street",
    "unit": r"Apt Z\d{3}",
    "postcode": r"ZZ\d\d \dZZ",
    "birth_date": r"190\d-\d\d-\d\d",
    "name": "".join(f"(?:{'|'.join(part)})" for part in NAME_SYLLABLES),
}
# Any pseudonym. The group that matches is named for its kind.
PSEUDONYM = "|".join(f"(?P<{kind}>{form})" for kind, form in _FORMS.items())
