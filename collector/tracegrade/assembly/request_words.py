"""Reduces what a user asked to the words by which requests are sorted into kinds."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from tracegrade.store.score_queue import Request
from tracegrade_evals import Invocation

# Both ends of a long request are read, as a template may come before the question or after it.
_CHARACTERS_PER_END, _WORDS_PER_END = 300, 16
_MAX_WORD_LENGTH = 24
_MIN_WORDS_TO_STAND_ALONE = 4
_MAX_TURNS_BACK = 8
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no spaces between words.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff"
# `\w` leaves out combining marks, such as the vowels of Indic scripts.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
_ADDRESS = re.compile(r"(?<![!-~])[!-~]*(?:@|://)[!-~]*")
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W{_UNSPACED}]|[{_MARKS}]|-(?=\d))+)")
_DIGIT = re.compile(r"\d")
_HYPHEN_BEFORE_DIGIT = re.compile(r"-(?=[0-9])")
# Keeps the letters, and turns each digit into a mark that no identifier has.
_ASCII_WORDS = re.sub(rb"\d", b"#", re.sub(rb"\W", b" ", bytes(range(256))))
_CONTRACTION = re.compile(
    r"(?:(?<= i)|(?<= we)|(?<= you)|(?<= they)) (?=(?:d|ll|m|re|ve)\b)"
    r"|(?:(?<= it)|(?<=hat)|(?<=ere)|(?<= let)|(?<= who)|(?<= how)) (?=s\b)|(?<=n) (?=t\b(?! shirt))"
)
_LOOSE_ENDS = re.compile(
    r"^(?: (?:hi|hello|hey)\b(?: there\b)?)+"
    r"|(?: (?:a|an|the|my|our|your|of|for|to|from|with|at|about|and|or|but|I|thanks))+$"
)


def request_of(invocation: Invocation) -> Request | None:
    """Return the request's words, or None if it has none. A short reply, such as "yes", takes those that it follows."""
    words = words_of(invocation.user_text or "")
    if invocation.user_text and len(words) < _MIN_WORDS_TO_STAND_ALONE:
        for turn in reversed(invocation.history[-_MAX_TURNS_BACK:]):
            if len(earlier := words_of(turn.user_text or "")) >= _MIN_WORDS_TO_STAND_ALONE:
                return Request(tuple(dict.fromkeys(earlier + words)), follow_up=True)
    return Request(words) if words else None


def words_of(text: str) -> tuple[str, ...]:
    """Return the distinct words in order, without numbers, ids and addresses.

    In a script without spaces, each pair of neighbouring characters stands for a word.
    """
    if len(text) > 2 * _CHARACTERS_PER_END:
        text = f"{text[:_CHARACTERS_PER_END]} {text[-_CHARACTERS_PER_END:]}"
    text = unicodedata.normalize("NFKC", text).lower()
    if "@" in text or "://" in text:
        text = _ADDRESS.sub(" ", text)
    words = tuple(dict.fromkeys(_ascii_words(text) if text.isascii() else _words_in_any_script(text)))
    if max(map(len, words), default=0) > _MAX_WORD_LENGTH:
        words = tuple([word for word in words if len(word) <= _MAX_WORD_LENGTH])
    return words if len(words) <= 2 * _WORDS_PER_END else words[:_WORDS_PER_END] + words[-_WORDS_PER_END:]


def _ascii_words(text: str) -> Iterable[str]:
    """Find what `_words_in_any_script` would, several times as fast."""
    if "-" in text:
        text = _HYPHEN_BEFORE_DIGIT.sub("0", text)
    return filter(str.isidentifier, text.encode().translate(_ASCII_WORDS).decode().split())


def _words_in_any_script(text: str) -> list[str]:
    found: list[str] = []
    for unspaced, word in _TOKEN.findall(text):
        if unspaced:
            found += [unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1))]
        elif not _DIGIT.search(word):
            found.append(word)
    return found


def phrase_of(words: list[str], max_length: int) -> str:
    """Join words for a reader, merging the pairs of characters that overlap.

    English gets its apostrophes back, and loses a greeting and the words that led up to a number or a name.
    """
    phrase = ""
    for word in words:
        overlaps = phrase[-1:] == word[0] and re.match(f"[{_UNSPACED}]", word)
        addition = word[1:] if overlaps else f" {word}"
        if len(phrase) + len(addition) > max_length + 1:
            break
        phrase += addition
    phrase = re.sub(r"(?<= )i\b", "I", _CONTRACTION.sub("'", phrase))
    return (_LOOSE_ENDS.sub("", phrase) or phrase).lstrip()
