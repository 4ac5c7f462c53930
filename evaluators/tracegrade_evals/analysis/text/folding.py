"""Text without the differences that a reader does not see."""

from __future__ import annotations

import re
import unicodedata

# NFKC would turn 5² into 52.
_RAISED = re.compile("(?=[²³¹\u2070-\u2079])")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufe0f\ufeff]")
_TYPESET = (("‘", "'"), ("’", "'"), ("“", '"'), ("”", '"'), ("\u2010", "-"), ("\u2013", "-"), ("\u2212", "-"))


def folded(text: str, *, keep_case: bool = False) -> str:
    """Fold Unicode forms, typeset quotes and dashes, white space and case. Accents and punctuation still count."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _RAISED.sub("^", _INVISIBLE.sub("", text)))
        for typeset, plain in _TYPESET:
            text = text.replace(typeset, plain)
    return " ".join((text if keep_case else text.casefold()).split())
