"""Finds the judge's own verdicts in its reply."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.judge.prompt import Question

WHOLE = ""
"""The id of the verdict on a question that has no items."""

_OBJECT_START = re.compile(r'\{\s*"')
_ONLY_FENCE = re.compile(r"\s*(?:```\w*\s*)?")
_DECODER = json.JSONDecoder(strict=False)


class Vote(NamedTuple):
    """One verdict of a judge, with its score and the reason given."""

    score: float
    choice: str
    reason: str


def read_votes(reply: str, question: Question, shown: str) -> dict[str, Vote] | None:
    """Return a vote for each id, or None. The last verdict counts, unless it is quoted from what was `shown`."""
    key = "verdicts" if question.ids else "verdict"
    for found, start, end in reversed(list(_objects(reply))):
        if key not in found:
            continue
        alone = _ONLY_FENCE.fullmatch(reply, 0, start) and _ONLY_FENCE.fullmatch(reply, end)
        if alone or not _is_quoted(found, shown):
            return _votes(found[key] if question.ids else [found | {"id": WHOLE}], question)
    return None


def _objects(reply: str) -> Iterator[tuple[dict[str, Any], int, int]]:
    end = 0
    while opening := _OBJECT_START.search(reply, end):
        try:
            found, end = _DECODER.raw_decode(reply, opening.start())
        except (ValueError, RecursionError):
            end = opening.start() + 1
        else:
            yield found, opening.start(), end


def _is_quoted(found: object, shown: str) -> bool:
    """Whether the object occurs in the shown text. Words are compared, since quoting may change the punctuation."""
    return f" {' '.join(_plain_words(flatten(found)))} " in f" {' '.join(_plain_words(shown))} "


def _plain_words(text: str) -> list[str]:
    return words(re.sub(r"\\+[nrt]", " ", text.encode(errors="replace").decode()))


def _votes(entries: object, question: Question) -> dict[str, Vote] | None:
    if not isinstance(entries, list):
        return None
    choices = {normalise_verdict(choice): choice for choice in question.choices}
    wanted = question.ids or (WHOLE,)
    votes: dict[str, Vote] = {}
    for entry in entries:
        if not isinstance(entry, dict) or (item := str(entry.get("id"))) not in wanted:
            continue
        choice = choices.get(normalise_verdict(entry.get("verdict")))
        if choice is None or (item in votes and votes[item].choice != choice):
            return None
        reason = entry.get("reason")
        reason = reason.encode(errors="replace").decode() if isinstance(reason, str) else ""
        votes[item] = Vote(question.choices[choice], choice, reason)
    return {item: votes[item] for item in wanted} if len(votes) == len(wanted) else None


def normalise_verdict(verdict: object) -> str:
    """Return the form in which a verdict is compared with the choices."""
    if isinstance(verdict, bool):
        return "yes" if verdict else "no"
    text = f"{verdict:g}" if isinstance(verdict, float) else "" if verdict is None else str(verdict)
    return "_".join(text.casefold().replace("_", " ").split())
