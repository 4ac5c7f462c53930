"""The sentences of an answer that assert something."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tracegrade_evals.analysis.text.passages import sentence_spans
from tracegrade_evals.analysis.text.words import words

_FEWEST_WORDS = 3
_LONGEST_SENTENCE = 600
_CODE_BLOCK = re.compile(r"^```.*?(?:^```|\Z)", re.MULTILINE | re.DOTALL)
_MARKUP = re.compile(r"^(?:[-*•>]|\d{1,2}[.)])\s+|\*\*|`")
_ATTRIBUTION = re.compile(r"^(?:based on|according to) (?:the|our|my) [^,]{1,50}, ", re.IGNORECASE)
_COURTESY = re.compile(
    r"(?:please|thanks?|sure|you['’]re welcome|have an? \w+ (?:day|trip)|i hope|i apologi[sz]e|i understand)\b"
    r"|.*\b(?:let (?:me|us) know|feel free|hesitate to|(?:happy|glad|here) to (?:help|assist))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Assertion:
    """A slice of the answer, and its text without markup."""

    start: int
    end: int
    text: str


def find_assertions(answer: str) -> list[Assertion]:
    """Leave out questions, headings, code and courtesies, which no evidence could bear out."""
    prose = _CODE_BLOCK.sub(lambda block: "\n" * len(block[0]), answer)
    found = []
    for start, end in sentence_spans(prose):
        text = _ATTRIBUTION.sub("", _MARKUP.sub("", prose[start:end][:_LONGEST_SENTENCE]))
        if text.endswith(("?", "？", "؟", ":", "：")) or text.startswith("#") or _COURTESY.match(text):
            continue
        if len(words(text)) >= _FEWEST_WORDS:
            found.append(Assertion(start, end, text))
    return found
