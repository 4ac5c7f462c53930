"""Splits text in any script into the tokens that Google ADK counts for ROUGE."""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from typing import Any

from tracegrade_evals.text_cache import text_cache

_HAN_KANA_HANGUL = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")
_THAI_LAO_MYANMAR_KHMER = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
# Over the classes of the characters: Single; Letter and Mark; letter and mark of a script written without spaces.
_WORD = re.compile("S|[LMlm](?:[Mm]|(?<![lm])L)*+")
# No English word is longer, and the stemmer is slow on some long runs of letters.
_LONGEST_STEMMED = 100


def split_words(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).lower()
    classes = text.translate({ord(character): _class_of(character) for character in set(text)})
    return [text[word.start() : word.end()] for word in _WORD.finditer(classes)]


def token_of(word: str) -> str:
    return _stem(word) if word.isascii() and len(word) <= _LONGEST_STEMMED else word


def _class_of(character: str) -> str:
    is_mark = unicodedata.category(character)[0] == "M"
    if not (is_mark or character.isalnum()):
        return " "
    if _HAN_KANA_HANGUL.match(character):
        return "S"
    kind = "M" if is_mark else "L"
    return kind.lower() if _THAI_LAO_MYANMAR_KHMER.match(character) else kind


@text_cache(8192)
def _stem(word: str) -> str:
    return "".join(_tokenizer().tokenize(word))


@cache
def _tokenizer() -> Any:
    from rouge_score.tokenizers import DefaultTokenizer  # It loads NLTK, which is slow.

    return DefaultTokenizer(use_stemmer=True)
