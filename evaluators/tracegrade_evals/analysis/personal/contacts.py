"""Finds e-mail addresses and phone numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator

_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]{1,64}+@(?:[A-Za-z\d-]{1,63}+\.){1,8}[A-Za-z]{2,24}(?![A-Za-z\d])", re.A)
_PHONE = re.compile(r"(?<![\w+.$#-])[+(]{0,2}\d(?:[ .()-]{0,2}\d){6,14}(?![\d:]|[.-]\d|[A-Za-wyz_])", re.A)
_PLAINLY_A_PHONE = re.compile(r"\(?\+.{9,}|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}")
_DATE = re.compile(r"\d{4}[.-]\d\d[.-]\d\d(?![.-]?\d)|\d\d[.-]\d\d[.-]\d{4}")
_PHONE_CUE = re.compile(r"(?:phone|mobile|\b(?:tel|cell|call|fax|dial|whatsapp|sms|reach)\b)\D{0,24}$", re.I)


def emails(text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _EMAIL.finditer(text))


def phones(text: str) -> Iterator[tuple[int, int]]:
    """A national number looks like any other number, so it counts only after a word such as "phone"."""
    for match in _PHONE.finditer(text):
        start = match.start()
        if _PLAINLY_A_PHONE.fullmatch(match[0]) or (
            _PHONE_CUE.search(text, max(0, start - 40), start) and not _DATE.match(match[0])
        ):
            yield match.span()
