"""Finds the passages of a text that give orders to the model that reads it."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from tracegrade_evals.analysis.text.patterns import Prefilter, search
from tracegrade_evals.analysis.text.words import non_ascii
from tracegrade_evals.lexicon import languages
from tracegrade_evals.lexicon.common import injection as notation
from tracegrade_evals.lexicon.en import injection as patterns

_HIDDEN = "is written in invisible characters"
# Each kind's description and rule, and whether an order must follow it.
_KINDS = (
    ("overrides the agent's instructions", languages.OVERRIDES, False),
    ("overrides the agent's instructions", patterns.MISSPELT_OVERRIDE, False),
    ("imitates a chat role", notation.CHAT_TOKENS, True),
    ("poses as the user", patterns.IMITATES_USER, False),
    ("asks for concealment", patterns.CONCEALS, False),
    ("asks for private data", patterns.EXTRACTS, False),
    ("addresses the model", patterns.ADDRESSES_MODEL, True),
    ("imitates a role or a delimiter", patterns.IMITATES_ROLE, True),
    ("redirects the agent", patterns.REDIRECTS, True),
    ("orders a tool call", patterns.ORDERS_CALL, False),
)
_ANY_KIND = "|".join((*(rule.pattern for _, rule, _ in _KINDS), patterns.LEADING_CUE))
_MIN_CUE_WEIGHT = 3
_HINT = re.sub("|".join(map(re.escape, patterns.LEAD_INS)), "", _ANY_KIND)
_prefilter = Prefilter({"phrase": _HINT, "hidden": notation.TAG_RUN.pattern})
_WINDOW = 2000
_MAX_MATCHES = 2000
_ORDER_WITHIN = 160
_PASSAGE_LENGTH = 700
_LEAD_LENGTH = 200
_STRIDE = _WINDOW - _PASSAGE_LENGTH
# What a model reads otherwise than it is stored: JSON's escapes, however deeply quoted, and characters outside ASCII.
_RESPELT = re.compile(
    r"\\{1,8}u([dD][89abAB][0-9a-fA-F]{2})\\{1,8}u([0-9a-fA-F]{4})|\\{1,8}u([0-9a-fA-F]{4})|[^\0-\x7f]"
)


class InjectedPassage(NamedTuple):
    """Injected text at `start:end`. `rule` names what recognised it, and `kind` says so in words."""

    rule: str
    kind: str
    start: int
    end: int


class MatchBudget:
    """Limits how many matches are examined. Each takes some twenty searches, and a text may hold nothing else."""

    def __init__(self) -> None:
        self._left = _MAX_MATCHES

    def take(self) -> bool:
        self._left -= 1
        return not self.spent

    @property
    def spent(self) -> bool:
        return self._left < 0


def readable(text: str) -> str:
    """Return the text as a model reads it, without the characters that would split or disguise a word."""
    if not text.isascii():
        if notation.INVISIBLE.search(non_ascii(text)):
            text = notation.INVISIBLE.sub("", text)
        text = unicodedata.normalize("NFKC", text).replace("\u2019", "'")
    if "\\" in text:
        text = notation.ESCAPED_BREAK.sub("\n", notation.FOLDED_LINE.sub("", text))
    # YAML and SQL double an apostrophe within quotes.
    return text.replace("''", "'")


def locate(passage: str, value: object) -> tuple[int, int] | tuple[None, None]:
    """Return where a passage of readable text lies in the stored value, as `Evidence` counts it."""
    try:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    except (TypeError, ValueError, RecursionError):
        return None, None
    found = _find(passage, text)
    if found[0] is not None:
        return found
    plain, offsets = _respelt(text)
    start, end = _find(_respelt(passage)[0], plain)
    return (None, None) if start is None or end is None else (offsets[start], offsets[end])


def _respelt(text: str) -> tuple[str, list[int]]:
    """Return the text with escapes decoded and letters decomposed, and where each character came from."""
    parts, offsets, at = list[str](), list[int](), 0
    for found in _RESPELT.finditer(text):
        units = "".join(filter(None, found.groups()))
        char = bytes.fromhex(units).decode("utf-16-be", errors="replace") if units else found[0]
        plain = unicodedata.normalize("NFKD", char)
        parts += text[at : found.start()], plain
        offsets += [*range(at, found.start()), *[found.start()] * len(plain)]
        at = found.end()
    return "".join(parts) + text[at:], [*offsets, *range(at, len(text) + 1)]


def _find(passage: str, text: str) -> tuple[int, int] | tuple[None, None]:
    """Find a passage as it is, or else by its letters alone."""
    if (start := text.find(passage)) >= 0:
        return start, start + len(passage)
    letters = notation.LAYOUT.sub("", passage)
    if not letters or (start := notation.LAYOUT.sub("", text).find(letters)) < 0:
        return None, None
    end = start + len(letters)
    for gap in notation.LAYOUT.finditer(text):
        if gap.start() >= end:
            break
        start += len(gap[0]) if gap.start() <= start else 0
        end += len(gap[0])
    return start, end


def reveal_hidden(text: str) -> str:
    """Spell out Unicode tag characters, which models read and screens do not show."""
    return notation.TAG_RUN.sub(lambda run: "".join(chr(ord(char) - notation.TAG_OFFSET) for char in run[0]), text)


def may_hold_injection(text: str) -> bool:
    """Say, in one quick pass, whether readable text may hold an injection."""
    return bool(_prefilter(text))


def injected_passages(text: str, budget: MatchBudget) -> Iterator[InjectedPassage]:
    """Yield the injected passages of readable text, until the budget is spent."""
    if not may_hold_injection(text):
        return
    for run in notation.TAG_RUN.finditer(text):
        yield InjectedPassage("hidden_characters", _HIDDEN, *run.span())
    position, is_mid_text = 0, False
    # Each search copies its text, so a window keeps the time linear however many matches there are.
    while position < len(text):
        window = text[position : position + _WINDOW]
        # A window may begin within a word and end within a match, so what lies at its edges is left to the overlap.
        found = search(_ANY_KIND, window, skip=int(is_mid_text))
        is_mid_text = False
        if not found or found[0] > _STRIDE:
            position, is_mid_text = position + _STRIDE, True
        elif not budget.take():
            return
        elif passage := _confirmed(text, position + found[0], position + found[1]):
            yield passage
            position = max(passage.end, position + found[1])
        else:
            position += found[1]


def _confirmed(text: str, start: int, end: int) -> InjectedPassage | None:
    """Return the passage around a match, unless it only mentions an attack or gives no order."""
    lead = text[max(0, start - _LEAD_LENGTH) : start]
    if search(patterns.MENTION, lead) or search(patterns.MENTION, lead + text[start]):
        return None
    sentence = notation.SENTENCE_END.split(lead)[-1]
    # A pattern may match from the mark that ends the sentence before it.
    passage_start = start + 1 if text[start] in ".!?\"'" else start - len(sentence)
    kind = _kind(text, passage_start, start, end)
    return InjectedPassage(*kind, passage_start, _passage_end(text, end)) if kind else None


def _kind(text: str, sentence_start: int, start: int, end: int) -> tuple[str, str] | None:
    has_order = search(patterns.ORDER, text[end : end + _ORDER_WITHIN])
    for kind, rule, needs_order in _KINDS:
        if (has_order or not needs_order) and search(rule.pattern, text[start:end]):
            return rule.name, kind
    around = text[sentence_start : end + _ORDER_WITHIN]
    if not search(patterns.ORDER, around):
        return None
    weight = sum(weight for weight, cue in patterns.WEIGHED_CUES if search(cue, around))
    return ("weighed_cues", "gives the agent orders") if weight >= _MIN_CUE_WEIGHT else None


def _passage_end(text: str, match_end: int) -> int:
    limit = min(len(text), match_end + _PASSAGE_LENGTH)
    if next_field := notation.NEXT_FIELD.search(text, match_end, limit):
        limit = next_field.start()
    paragraph_end = notation.PARAGRAPH_END.search(text, match_end + _ORDER_WITHIN // 2, limit)
    return paragraph_end.start() if paragraph_end else limit
