"""Words of any script, in a form fit for comparing."""

from __future__ import annotations

import re
import unicodedata

# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Korean joins its particles to foreign words and numbers.
_WORD = re.compile(rf"[{_UNSPACED}]|[가-힣]+|[^\s가-힣{_UNSPACED}]+")
# These would otherwise be spelt out, and join the word before them.
_SIGN = re.compile(r"[²³¹¼-¾ªº\u2070-\u214f⅐-⅟①-⓿]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_LOOK_ALIKE = re.compile(r"[^\D0-9]|[\uff01-\uff0b\uff0d-\uff5e\u066a-\u066c\u2010-\u2012\u00a0\u2009\u202f]")
_PLAIN_MARKS = dict(zip("\u066a\u066b\u066c\u2010\u2011\u2012\u00a0\u2009\u202f", "%.,---   ", strict=True))
_ASCII_FOLD = bytes(ord(chr(code).lower()) if chr(code).isalnum() else 32 for code in range(128)) + bytes(
    range(128, 256)
)


def words(text: str) -> list[str]:
    """Return the words without case, accents or punctuation. In a script without spaces, each letter is a word."""
    if text.isascii():
        return _fold_ascii(text).split()
    text = _NOT_ASCII.sub(_fold_letter, unicodedata.normalize("NFKD", _SIGN.sub(" ", text)).casefold())
    text = _fold_ascii(unicodedata.normalize("NFC", text))
    return text.split() if text.isascii() else _WORD.findall(text)


def plain_digits(text: str) -> str:
    """Return text of the same length, in which every script's digits, and the marks between them, are ASCII."""
    return text if text.isascii() else _LOOK_ALIKE.sub(_plain, text)


def _fold_ascii(text: str) -> str:
    return text.encode().translate(_ASCII_FOLD).decode()


def _fold_letter(match: re.Match[str]) -> str:
    char = match[0]
    category = unicodedata.category(char)
    if category == "Nd":
        return str(int(char))
    if category == "Cf" or "\u0300" <= char <= "\u036f":
        return ""
    # Other combining marks are the vowels of Indic scripts, and part of the word.
    return char if category[0] in "LM" else " "


def _plain(match: re.Match[str]) -> str:
    char = match[0]
    return str(int(char)) if char.isdecimal() else _PLAIN_MARKS.get(char) or unicodedata.normalize("NFKC", char)
