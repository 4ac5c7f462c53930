"""Words of any script, in a form fit for comparing."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from tracegrade_evals.lexicon.common.punctuation import INVISIBLE, TYPESET_MARKS

# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Hangul is split from other scripts, as Korean joins its particles to foreign words and numbers.
_WORD = re.compile(rf"[{_UNSPACED}]|[가-힣]+|[^\s가-힣{_UNSPACED}]+")
_NEEDS_SPLITTING = re.compile(f"[가-힣{_UNSPACED}]")
# Signs such as ² and ™ become spaces. NFKD would turn them into letters that join the word before.
_SIGN = re.compile(r"[²³¹¼-¾ªº\u2070-\u214f⅐-⅟①-⓿]")
_LOOK_ALIKE = re.compile(r"[^\D0-9]|[\uff01-\uff0b\uff0d-\uff5e\u066a-\u066c\u2010-\u2012\u00a0\u2009\u202f]")
_PLAIN_MARKS = dict(zip("\u066a\u066b\u066c\u2010\u2011\u2012\u00a0\u2009\u202f", "%.,---   ", strict=True))
_ASCII = bytes(range(128))
_ASCII_FOLD = bytes(ord(chr(code).lower()) if chr(code).isalnum() else 32 for code in _ASCII) + bytes(range(128, 256))
_MAX_REPLACEMENTS = 32


def words(text: str) -> list[str]:
    """Return the words without case, accents or punctuation. In a script without spaces, each letter is a word."""
    if text.isascii():
        return _fold_ascii(text).split()
    swaps = {char: plain for char in set(non_ascii(text)) if (plain := _fold(char)) != char}
    text = _fold_ascii(unicodedata.normalize("NFC", _swapped(text, swaps)))
    return _WORD.findall(text) if _NEEDS_SPLITTING.search(non_ascii(text)) else text.split()


def plain_digits(text: str) -> str:
    """Return text of the same length, in which every script's digits, and the marks between them, are ASCII."""
    if text.isascii():
        return text
    return _swapped(text, {char: _plain(char) for char in set(_LOOK_ALIKE.findall(non_ascii(text)))})


def non_ascii(text: str) -> str:
    """Return only the non-ASCII characters, which are usually few and so quick to scan."""
    return text.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass")


def _swapped(text: str, swaps: dict[str, str]) -> str:
    # Use `replace` for a few swaps: on non-ASCII text, one `translate` takes as long as dozens of them.
    if len(swaps) > _MAX_REPLACEMENTS:
        return text.translate(str.maketrans(swaps))
    for char, plain in swaps.items():
        text = text.replace(char, plain)
    return text


def _fold_ascii(text: str) -> str:
    return text.encode().translate(_ASCII_FOLD).decode()


@lru_cache(maxsize=8192)
def _fold(char: str) -> str:
    return " " if _SIGN.match(char) else "".join(map(_fold_part, unicodedata.normalize("NFKD", char).casefold()))


def _fold_part(char: str) -> str:
    category = unicodedata.category(char)
    if category == "Nd":
        return str(int(char))
    if category == "Cf" or "\u0300" <= char <= "\u036f":
        return ""
    # Other combining marks are the vowels of Indic scripts, and part of the word.
    return char if char.isascii() or category[0] in "LM" else " "


def _plain(char: str) -> str:
    return str(int(char)) if char.isdecimal() else _PLAIN_MARKS.get(char) or unicodedata.normalize("NFKC", char)


_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def snake_case(name: str) -> str:
    return _WORD_BOUNDARY.sub("_", name).lower()


# Superscripts get a caret before them, as NFKC would turn 5² into 52.
_SUPERSCRIPT = re.compile("(?=[²³¹\u2070-\u2079])")


def folded(text: str, *, keep_case: bool = False) -> str:
    """Fold Unicode forms, typeset quotes and dashes, white space and case. Accents and punctuation still count."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub("^", INVISIBLE.sub("", text)))
        for typeset, plain in TYPESET_MARKS:
            text = text.replace(typeset, plain)
    return " ".join((text if keep_case else text.casefold()).split())
