"""Undoes the escapes and line folds that JSON, YAML and Python leave in text that was never parsed."""

from __future__ import annotations

import re
import sys

# Text that was encoded more than once has more than one backslash.
_ESCAPE = re.compile(
    r"\\\\*+(?:u([dD][89abAB][0-9a-fA-F]{2})\\++u([dD][c-fC-F][0-9a-fA-F]{2})"
    r"|(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U[0-9a-fA-F]{8})|(\r?\n[ \t]*+)|([nrt\"'/ ])|)"
)
_SPACES = {"n": "\n", "r": " ", "t": " "}
_ESCAPE_OR_PATH = re.compile(r"\\[nrtuxU][\w.-]++")


def unescaped(text: str) -> str:
    """Return the text with each escape replaced by its character, and folded lines joined."""
    if "\\" not in text:
        return text
    if "\\\\" not in text and "\\\r" not in text:
        # Each backslash starts an escape of its own, so the commonest need no pattern.
        text = text.replace("\\n", "\n").replace('\\"', '"')
    return _ESCAPE.sub(_character, text)


def with_both_readings(text: str) -> str:
    """Return the unescaped text, then the words that this altered, since a Windows path only looks escaped."""
    if "\\" not in text:
        return text
    return "\n".join([unescaped(text), *dict.fromkeys(_ESCAPE_OR_PATH.findall(text))])


def _character(match: re.Match[str]) -> str:
    high, low, code, fold, letter = match.groups()
    if high:
        return bytes.fromhex(high + low).decode("utf-16-be")
    if code:
        point = int(code[1:], 16)
        return chr(point) if point <= sys.maxunicode and not 0xD800 <= point <= 0xDFFF else " "
    if letter:
        return _SPACES.get(letter, letter)
    return "" if fold else match[0]
