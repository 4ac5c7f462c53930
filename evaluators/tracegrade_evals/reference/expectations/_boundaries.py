"""Where words begin and end, in scripts with and without spaces."""

from __future__ import annotations

import unicodedata
from functools import lru_cache
from itertools import groupby

from tracegrade_evals.analysis.text.words import words


def has_whole(text: str, phrase: str) -> bool:
    """Say whether the phrase stands in the text other than as part of a longer word or number."""
    start = text.find(phrase)
    while start >= 0:
        if not (_is_inside_word(text, start) or _is_inside_word(text, start + len(phrase))):
            return True
        start = text.find(phrase, start + 1)
    return False


def count_words(text: str) -> int:
    """Count as a word processor does: "don't" is one word, a dash none, and each Chinese character one."""
    count = 0
    for token in text.split():
        for alone, run in groupby(filter(str.isalnum, token), _stands_alone):
            count += len(list(run)) if alone else 1
    return count


def _is_inside_word(text: str, at: int) -> bool:
    if not 0 < at < len(text):
        return False
    before, after = text[at - 1], text[at]
    if before.isdecimal() and after in ".,":
        return text[at + 1 : at + 2].isdecimal()
    if after.isdecimal() and before in ".,":
        return at > 1 and text[at - 2].isdecimal()
    return _joins(before) and _joins(after)


@lru_cache(maxsize=4096)
def _joins(char: str) -> bool:
    # Korean has spaces, but writes its particles straight after the word.
    return unicodedata.category(char)[0] in "LMN" and not (_stands_alone(char) or "가" <= char <= "힣")


@lru_cache(maxsize=4096)
def _stands_alone(char: str) -> bool:
    return words(char * 2) == [char, char]
