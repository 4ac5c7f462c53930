"""Compares the answer's words with a reference answer's, using Google ADK's ROUGE tokens for any script."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from functools import cache
from typing import Any

from pydantic import Field, model_validator

from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, mask, quote
from tracegrade_evals.evaluator import Evaluator, skip_for
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.reference.adk_options import without_interim_option
from tracegrade_evals.result import Evidence, Score, Skip
from tracegrade_evals.text_cache import text_cache

_HAN_KANA_HANGUL = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")
_THAI_LAO_MYANMAR_KHMER = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
# Matches a word in a string of character classes: S is a word by itself, L a letter, M a combining mark,
# and l and m are the same in a script written without spaces.
_WORD = re.compile("S|[LMlm](?:[Mm]|(?<![lm])L)*+")
# No English word is longer, and the stemmer is slow on some long runs of letters.
_MAX_STEMMED_LENGTH = 100


def split_words(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).lower()
    classes = text.translate({ord(character): _class_of(character) for character in set(text)})
    return [text[word.start() : word.end()] for word in _WORD.finditer(classes)]


def token_of(word: str) -> str:
    return _stem(word) if word.isascii() and len(word) <= _MAX_STEMMED_LENGTH else word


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


class ResponseMatchScore(Evaluator):
    """Scores the words that the answer shares with the test case's answer (ROUGE-1 F1), as Google ADK does."""

    uses_tool_settings = False
    needs = frozenset({Need.REFERENCE, Need.RESPONSE})
    codes = ("different_response",)

    threshold: float = Field(default=0.8, ge=0, le=1)
    """The lowest score that passes."""

    _adk_config = model_validator(mode="before")(staticmethod(without_interim_option))

    def evaluate(self, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        if reference is None:
            return skip_for(Need.REFERENCE)
        if reference.final_response is None:
            return Skip("the reference has no expected answer")
        expected, answer = reference.final_response, invocation.final_response or ""
        wanted, given = (Counter(map(token_of, split_words(text))) for text in (expected, answer))
        score = 0.0
        if shared := (wanted & given).total():
            precision, recall = shared / given.total(), shared / wanted.total()
            score = 2 * precision * recall / (precision + recall)
        if score >= self.threshold:
            return Score(score)
        reason = f'the answer is "{quote(answer)}" instead of "{quote(expected)}"'
        if not wanted:
            reason += "; the expected answer has no words to match"
        for verb, text, surplus in (("lacks", expected, wanted - given), ("adds", answer, given - wanted)):
            if words := _words_among(text, surplus):
                reason += f"; it {verb}: {words}"
        return Score(score, reason, code="different_response", evidence=(Evidence("final_response"),))


def _words_among(text: str, tokens: Counter[str]) -> str:
    # Masked first, since a secret is no longer recognised once it is split into words.
    words = dict.fromkeys(split_words(mask(" ".join(text.split()), ALL_KINDS)))
    return quote(", ".join(word for word in words if token_of(word) in tokens), 80)
