"""Patterns for numbers and identifiers, as they are written in any language."""

import re

# A number with any separators. It starts with a plain digit, so that a search skips quickly over other text.
NUMERAL = r"[0-9][0-9]*+(?:[.,][0-9]++|['’][0-9]{3}(?![0-9]))*+"
# A number with spaces between its thousands: "1 200 000".
_AFTER_FIRST_DIGIT = r"[0-9]{0,2}(?: [0-9]{3}(?![0-9])){1,4}+(?:[.,][0-9]++)?"
SPACED_NUMERAL = rf"[0-9]{_AFTER_FIRST_DIGIT}"
# The same, where it is not the end of another number.
WHOLE_SPACED_NUMERAL = re.compile(rf"[0-9](?<![0-9.,].){_AFTER_FIRST_DIGIT}")
# A number with thousands separators. The groups are the separator and the decimals.
GROUPED_NUMERAL = re.compile(
    r"[1-9][0-9]{0,2}(?:([,.'’ ])[0-9]{2,3}(?:\1[0-9]{2,3})*)(?<=[0-9]{3})(?:(?!\1)[.,]([0-9]+))?"
)
# A number with a decimal point or comma.
DECIMAL_NUMERAL = re.compile(r"([0-9]+)[.,]([0-9]+)")
CURRENCY_SIGNS = "$€£¥₹₽₩₺₪฿"
# What may follow a number: a percent or currency sign, a scale, or a word.
NUMBER_SUFFIX = re.compile(rf" ?(%|[美欧港日]元|[{CURRENCY_SIGNS}千万萬亿億만억元円]|[^\W\d_]{{1,10}}+)")
# Anything that starts with a digit: a phone or card number, scientific notation, an identifier or a number.
FIGURE = re.compile(
    r"(?P<groups>(?:[0-9]{3}\) ?[0-9]{3}-[0-9]{4}|[0-9]{4}(?: [0-9]{4}){2,4}(?: [0-9]{1,3})?)(?![0-9]))"
    rf"|{SPACED_NUMERAL}"
    r"|(?P<power>[0-9](?:\.[0-9]{1,20})?(?:[eE][-+]|e)[0-9]{1,2}(?![\w-]))"
    r"|(?P<code>[0-9]++(?:[A-Za-z]++[0-9]|[A-Za-z]*+_[A-Za-z0-9]|[A-Z]{4}|-[0-9A-Za-z]++-[A-Za-z]*+[0-9]))"
    rf"|{NUMERAL}"
)
# The letters before an identifier's first digit.
IDENTIFIER_HEAD = re.compile(r"(?:[A-Za-z]++[_-]?)++")
IDENTIFIER = re.compile(r"[A-Za-z0-9]++(?:[_-][A-Za-z0-9]++|\.[0-9]++)*+")
# Words hyphenated to an identifier that are no part of it: "A4-sized".
HYPHENATED_WORDS = re.compile(r"(?:-[a-z]{3,}+)++\Z")
# What looks like an identifier but may be numbers joined by words: "top-10", "2h30m".
JOINED_NUMBERS = re.compile(r"[a-z]++-[0-9]++s?|[0-9]++(?:(?:x|-to-|-by-|-|h|d|m|min)[0-9]++)++[a-z]{0,3}")
# A number between the commas of a CSV row.
CSV_NUMBER = re.compile(r"[0-9]++(?:\.[0-9]++)?")
# A comma with no space after it and a letter beside it, which shows that commas separate cells.
CSV_ROW = re.compile(r',(?:[A-Za-z"]|(?<=[A-Za-z"],)[0-9])')
# Digits that belong to an identifier, a time or a date.
EMBEDDED_DIGITS = re.compile(
    r"([0-9](?<![0-9].)(?:(?:(?<=[A-Za-wyz].)|(?<=[A-Za-z0-9]_.))(?<!USD.)(?<!EUR.)(?<![0-9]e.)[0-9]*+(?![.,][0-9])"
    r"|[0-9]{0,3}+(?:(?::[0-9]{1,2}+){1,2}|(?:[-/][0-9]{1,4}+){2})(?![0-9]|[.,][0-9]{1,2}\b)))"
)
HEX_DIGEST = re.compile(r"(?=[0-9]*[a-f])[0-9a-f]{10,64}")
# A version without its dots: "v3117".
VERSION = re.compile(r"v[0-9]{3,}")
