"""Finds proper names by their capitals."""

from __future__ import annotations

import re
from collections.abc import Iterator, Set

from tracegrade_evals.lexicon import word_set

_CAPITAL = "A-ZÀ-ÖØ-ÞΑ-ΩА-ЯЁİŞŠŽČŁ"
_SMALL = "a-zß-öø-ÿā-žά-ώа-яё"
_WORD = rf"[{_CAPITAL}][{_SMALL}]{{1,30}}+(?![\w])"
# Only within a sentence: at its start, and in headings and labels, any word has a capital.
# A name beside its code, as in "Las Vegas (LAS)", only spells the code out.
_NAME = re.compile(
    rf" (?=[*{_CAPITAL}])(?<=[{_SMALL},] )(?:\*\*)?(?:(?:Mrs?|Ms|Dr|Prof)\.? ({_WORD}(?: {_WORD}){{0,3}}+)"
    rf"|({_WORD}(?: {_WORD}){{1,5}}+))(?!\*{{0,2}}:| \([A-Z]{{2,5}}\))"
)
# A sentence's first word has a capital anyway, so only the rest of an opening name counts.
_OPENING_NAME = re.compile(
    rf"[.!?](?<![0-9].)(?<!Dr.)(?<!M[rs].)(?<!Mrs.)(?<!Prof.) {_WORD} ({_WORD}(?: {_WORD}){{0,3}}+)(?= [{_SMALL}])"
)
_LABELLED_NAME = re.compile(rf"ame(?<=\b[Nn]ame)[*: ]{{1,6}}({_WORD}(?: {_WORD}){{0,3}}+)")
NAME_HINT = rf"(?:[{_CAPITAL}][{_SMALL}]+ |(?:Mrs?|Ms|Dr|Prof)\. |ame[*: ]+)[{_CAPITAL}]"
"""For a `Screen`."""
_GERMAN = word_set("und der das ist wurde ihre ihr nicht sie fur ich wird eine")


def find_names(text: str, vocabulary: Set[str]) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each run of capitalised words, and of each name after a title."""
    yield from (match.span(1) for match in _LABELLED_NAME.finditer(text) if ":" in match[0])
    for match in _OPENING_NAME.finditer(f". {text}"):
        if not _capitalises_nouns(vocabulary):
            yield match.start(1) - 2, match.end(1) - 2
    for match in _NAME.finditer(text):
        if match[1]:
            yield match.span(1)
        elif not _capitalises_nouns(vocabulary) and not _in_heading(text, match.start()):
            yield match.span(2)


def _capitalises_nouns(vocabulary: Set[str]) -> bool:
    return len(_GERMAN & vocabulary) >= 2


def _in_heading(text: str, at: int) -> bool:
    line = text[max(0, at - 80) : at].rpartition("\n")[2]
    return line.startswith("#") or line.count("**") % 2 == 1
