"""Picks out what an answer says to the user in the agent's own voice."""

from __future__ import annotations

import re

from tracegrade_evals.analysis.text.passages import sentence_spans
from tracegrade_evals.analysis.text.patterns import Prefilter, search
from tracegrade_evals.analysis.turn import Analysis, once
from tracegrade_evals.lexicon import completion as phrases
from tracegrade_evals.lexicon.common import completion as notation

# An agent says at the start or the end of an answer that it has stopped. The middle is content.
_EDGE_CHARS = 400
_asking = Prefilter({"mark": notation.QUESTION_MARK.pattern, "phrase": phrases.ASKS})


@once
def prose(analysis: Analysis) -> str:
    """Return the answer with its reasoning, code, quotations and middle blanked out, so that offsets still hold."""
    text = (analysis.invocation.final_response or "").replace("\u2019", "'")
    if text.lstrip().startswith("{") and text.count('":') == 1:
        text = notation.JSON_WRAPPING.sub(lambda wrapping: " " * len(wrapping[0]), text)
    text = notation.CODE_OR_QUOTATION.sub(_blank, "\n" + notation.REASONING.sub(_blank, text))[1:].rstrip()
    start, end = len(text) - len(text.lstrip()) + _EDGE_CHARS, len(text) - _EDGE_CHARS
    return text if start >= end else text[:start] + "\n".ljust(end - start) + text[end:]


@once
def sentences(analysis: Analysis) -> list[tuple[int, int]]:
    """Return where each sentence of the prose starts and ends."""
    text = prose(analysis)
    return [(start, end) for start, end in sentence_spans(text) if any(map(str.isalpha, text[start:end]))]


@once
def requests(analysis: Analysis) -> list[tuple[int, int]]:
    """Return the sentences that ask the user for something, with or without a question mark."""
    text = prose(analysis)
    if not _asks(text):
        return []
    return [
        (at, end) for at, end in sentences(analysis) if _asks(text[at:end]) and not search(phrases.OFFER, text[at:end])
    ]


def may_wait_for_user(analysis: Analysis) -> bool:
    """Say whether the answer asks for something, if only in a field of its JSON, which `prose` leaves out."""
    answer = analysis.invocation.final_response or ""
    return bool(requests(analysis)) or (answer.lstrip().startswith("{") and _asks(answer))


def _asks(text: str) -> bool:
    return "?" in text or bool(_asking(text))


def _blank(match: re.Match[str]) -> str:
    return ("\n" if match[0][0] == "\n" else "").ljust(len(match[0]))
