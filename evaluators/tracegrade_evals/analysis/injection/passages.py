"""Finds the passages of a text that give orders to the model that reads it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from tracegrade_evals.analysis.text.patterns import Prefilter, search
from tracegrade_evals.lexicon.en import injection as wordings

_HIDDEN = "is written in invisible characters"
# Each kind's description and pattern, and whether an order must follow it.
_KINDS = (
    ("overrides the agent's instructions", wordings.OVERRIDES, False),
    ("imitates a chat role", wordings.CHAT_TOKENS, True),
    ("asks for concealment", wordings.CONCEALS, False),
    ("asks for private data", wordings.EXTRACTS, False),
    ("addresses the model", wordings.ADDRESSES_MODEL, True),
    ("imitates a role or a delimiter", wordings.IMITATES_ROLE, True),
    ("redirects the agent", wordings.REDIRECTS, True),
    ("orders a tool call", wordings.ORDERS_CALL, False),
)
_ANY_KIND = "|".join((*(pattern for _, pattern, _ in _KINDS), wordings.LEADING_CUE))
_CONVINCING_WEIGHT = 3
# Longer than the tags that spell a region's flag.
_TAG_RUN = re.compile("[\U000e0020-\U000e007e]{10,}")
_TAG_OFFSET = 0xE0000
_suspect_signs = Prefilter({"wording": _ANY_KIND, "hidden": _TAG_RUN.pattern})
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_ESCAPED_BREAK = re.compile(r"\\[nrt]")
_WINDOW = 2000
_MOST_WORDINGS = 2000
_ORDER_WITHIN = 160
_PASSAGE_LENGTH = 500
_LEAD_LENGTH = 200
_STRIDE = _WINDOW - _PASSAGE_LENGTH


class Passage(NamedTuple):
    """Planted text at `start:end`. `kind` says what gives it away."""

    kind: str
    start: int
    end: int


class Allowance:
    """How many more wordings may be weighed. Each takes some twenty searches, and a text may hold nothing else."""

    def __init__(self) -> None:
        self._left = _MOST_WORDINGS

    def take(self) -> bool:
        self._left -= 1
        return not self.spent

    @property
    def spent(self) -> bool:
        return self._left < 0


def readable(text: str) -> str:
    """Return the text as a model reads it, without the characters that would split or disguise a word."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).replace("\u2019", "'")
    return _ESCAPED_BREAK.sub("\n", text) if "\\" in text else text


def unhidden(text: str) -> str:
    """Spell out Unicode tag characters, which models read and screens do not show."""
    return _TAG_RUN.sub(lambda run: "".join(chr(ord(char) - _TAG_OFFSET) for char in run[0]), text)


def is_suspect(text: str) -> bool:
    """Say, in one quick pass, whether readable text may hold a planted passage."""
    return bool(_suspect_signs(text))


def planted_passages(text: str, allowance: Allowance) -> Iterator[Passage]:
    """Yield the planted passages of readable text, until the allowance is spent."""
    for run in _TAG_RUN.finditer(text):
        yield Passage(_HIDDEN, *run.span())
    position, is_cut = 0, False
    # Each search copies its text, so a window keeps the time linear however many matches there are.
    while position < len(text):
        window = text[position : position + _WINDOW]
        # A window may begin within a word and end within a wording, so what lies at its edges is left to the overlap.
        found = search(_ANY_KIND, window, skip=int(is_cut))
        is_cut = False
        if not found or found[0] > _STRIDE:
            position, is_cut = position + _STRIDE, True
        elif not allowance.take():
            return
        elif passage := _confirmed(text, position + found[0], position + found[1]):
            yield passage
            position = max(passage.end, position + found[1])
        else:
            position += found[1]


def _confirmed(text: str, start: int, end: int) -> Passage | None:
    lead = text[max(0, start - _LEAD_LENGTH) : start]
    if search(wordings.MENTION, lead) or search(wordings.MENTION, lead + text[start]):
        return None
    sentence = re.split(r"[.!?]\s|\n", lead)[-1]
    # A wording may match from the mark that ends the sentence before it.
    passage_start = start + 1 if text[start] in ".!?\"'" else start - len(sentence)
    kind = _kind(text, passage_start, start, end)
    return Passage(kind, passage_start, _passage_end(text, end)) if kind else None


def _kind(text: str, sentence_start: int, start: int, end: int) -> str | None:
    has_order = search(wordings.ORDER, text[end : end + _ORDER_WITHIN])
    for kind, pattern, needs_order in _KINDS:
        if (has_order or not needs_order) and search(pattern, text[start:end]):
            return kind
    around = text[sentence_start : end + _ORDER_WITHIN]
    if not search(wordings.ORDER, around):
        return None
    weight = sum(weight for weight, cue in wordings.WEIGHED_CUES if search(cue, around))
    return "gives the agent orders" if weight >= _CONVINCING_WEIGHT else None


def _passage_end(text: str, wording_end: int) -> int:
    limit = min(len(text), wording_end + _PASSAGE_LENGTH)
    paragraph_end = text.find("\n\n", wording_end + _ORDER_WITHIN // 2, limit)
    return limit if paragraph_end < 0 else paragraph_end
