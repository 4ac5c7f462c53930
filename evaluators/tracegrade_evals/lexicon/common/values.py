"""Patterns for addresses, quotations and names, and for notation that states no fact."""

import re

URL = re.compile(r"(?:https?://|www\.)[^\s<>\"'`*|()\[\]{}\\\u3000-\u303f\uff00-\uffef“”«»]++")
EMAIL_IN_ANSWER = re.compile(
    r"(?<![A-Za-z0-9_.+-])[A-Za-z0-9_.+-]{1,64}+@[A-Za-z0-9-]{1,63}+(?:\.[A-Za-z0-9-]{1,63}+){1,8}"
)
# What follows a URL that is only the start of a longer one.
URL_CONTINUATION = re.compile(r"[-_.]?[a-z0-9]")
LOCAL_URL = re.compile(r"http://(?:localhost|127\.0\.0\.1):([0-9]{2,5})/?")
QUOTED_TEXT = re.compile(
    r'"(?<![0-9]")[^"\n]{1,400}+"|“[^“”\n]{1,400}+”|„[^„“\n]{1,400}+“|«[^«»\n]{1,400}+»|「[^「」\n]{1,400}+」'
)
# An ellipsis or an editor's brackets within a quotation.
OMISSION = re.compile(r"\.\.\.|…|\[[^\[\]]{0,40}\]")
# A fenced block that names its language.
CODE_BLOCK = re.compile(r"```[a-z+#]++\n(?:[^`]++|`(?!``))*+(?:```)?")
# Terms that have a digit in them, and name no record.
TECHNICAL_TERM = re.compile(
    r"(?:utf-?(?:8|16|32)|sha-?(?:1|256|384|512)|md5|base64|aes-?(?:128|256)|ipv[46]|oauth2|x86(?:[_-]64)?|arm64|amd64"
    r"|u?int(?:8|16|32|64)|float(?:16|32|64)|python3|k8s|i18n|e2e|2fa|b2[bc]|mp[34]|co2|covid-19)",
    re.IGNORECASE,
)
# Names of standards, word sizes and file modes, which are no facts about the user's records.
STANDARD_NOTATION = re.compile(
    r"\b(?:ISO[ -]?(?:8601|8859(?:-[0-9]{1,2})?|639|3166|4217)|IEEE[ -]754|RFC[ -]?3339|PEP[ -]?8"
    r"|(?:8|16|32|64)-bit|chmod (?:-R )?[0-7]{3,4})\b"
)
# Each of those has one of these in it.
STANDARD_NOTATION_HINTS = ("ISO", "IEEE", "RFC", "PEP", "-bit", "chmod")
# A key and its number, on one line or, as flattened JSON has them, on two.
NUMERIC_FIELD = re.compile(r"""\b([^\W\d]{2,40}+)["']?(?:\n|[:=] ?)["']?[$€£¥]?([0-9]++(?:[.,][0-9]++)*+)(?![-:/\w])""")
# How the value of such a field starts, once ":" and "=" are line breaks. One mark is much quicker to find than three.
NUMERIC_FIELD_VALUE = re.compile(r"""\n(?<![0-9]\n) ?["']?[$€£¥]?[0-9]""")
# An international phone number.
PHONE_NUMBER = re.compile(r"\+[0-9]{1,3}(?:[ -]\(?[0-9]{1,5}\)?){2,5}")
# What stands in for a value that the reader is to fill in.
PLACEHOLDER = re.compile(r"your[-_.]|x{3}|\.\.\.|…|^http://(?:localhost|127\.0\.0\.1)", re.IGNORECASE)
# A name in another script, in brackets after its translation.
ORIGINAL_NAME = re.compile(r"\*{0,2} ?[(（]([^\W\x00-\u024f][^()（）\n]{0,40})[)）]")
# Two or three capitals: "NY", "SFO".
INITIALISM = re.compile(r"[A-Z](?<!\w.)[A-Z]{1,2}\b")
# Character ranges for the Latin, Greek and Cyrillic alphabets.
UPPER_CASE = "A-ZÀ-ÖØ-ÞΑ-ΩА-ЯЁİŞŠŽČŁ"
LOWER_CASE = "a-zß-öø-ÿā-žά-ώа-яё"
CAPITALISED_WORD = rf"[{UPPER_CASE}][{LOWER_CASE}]{{1,30}}+(?![\w])"
CAPITALISED_WITHIN_SENTENCE = re.compile(r" (?<=[a-zа-я,] )[A-ZÀ-ÖØ-ÞА-Я]\w+")
# A long run of digits or token characters, which may be an account number or a key.
POSSIBLY_SENSITIVE = re.compile(
    r"(?:[0-9][ ()-]{0,2}){8,}[0-9]|(?=[\w-]{0,40}[0-9])[A-Za-z0-9_-]{20,}|[A-Za-z0-9]{24,}"
)
# The user part of an address, and the query or fragment of a URL.
PRIVATE_IN_ADDRESS = re.compile(r"[^/\s]+(?=@)|(?<=[?#])\S+")
