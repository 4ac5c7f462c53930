"""Finds people's names in free text, by lists of names and by the words around them."""

from __future__ import annotations

from collections.abc import Iterator

import regex

from tracegrade_evals.analysis.personal.word_lists import plain, word_lists
from tracegrade_evals.lexicon.en import names

_WORD = r"(?:\p{Lu}['’]|Ma?c|De|Di|La|Le)?\p{Lu}[\p{Ll}\p{M}]{1,30}+(?:-\p{L}[\p{Ll}\p{M}]{1,30}+)?(?![\w@]|[./-]\w)"
_BETWEEN = r" (?:\p{Lu}\.? |(?:van|von|der|den|de|del|da|dos|di|la|le|bin|al|ter) ){0,2}"
_CAPITALISED = regex.compile(rf"(?<![\w@/\\+-]|\w\.)(?P<word>{_WORD})(?:{_BETWEEN}(?P<word>{_WORD})){{0,7}}")
_ONE_CASE = regex.compile(r"\b(?=(\p{Ll}{2,30}|\p{Lu}{2,30})\b(?: (\p{Ll}{2,30}|\p{Lu}{2,30})\b)?)")
_INITIAL = regex.compile(r" \p{Lu}\.? ")
_LOWER_CASE = regex.compile(r"(?<= )\p{Ll}{2,}\b")
_OTHER_SPACE = regex.compile(r"[^\P{Zs} ]")
_CUE_CHARS = 30
_MAX_WORDS = 4

_Span = tuple[int, int]


def find_names(text: str) -> Iterator[list[_Span]]:
    """Yield the words of each name."""
    text = _OTHER_SPACE.sub(" ", text)
    english = _is_english(text)
    for match in _CAPITALISED.finditer(text):
        if found := _name_in(text, match.spans("word"), english):
            yield found
    yield from _names_in_one_case(text, english)


def _is_english(text: str) -> bool:
    """Say whether the dictionary knows the text's words. If not, a word's absence from it means nothing."""
    words = _LOWER_CASE.findall(text)
    return 2 * sum(word in word_lists().ordinary for word in words) >= len(words)


def _name_in(text: str, run: list[_Span], english: bool) -> list[_Span]:
    """Return the words of a run of capitalised words that are a name."""
    words = [plain(text[start:end]) for start, end in run]
    for at, (start, _) in enumerate(run):
        if words[at] in names.TITLES or words[at] in names.PRONOUNS or (words[at] in names.NEVER_NAMES and at == 0):
            continue
        before = text[max(0, start - _CUE_CHARS) : start]
        stop = at + 1
        while stop < min(len(run), at + _MAX_WORDS) and _continues_name(words[stop]):
            stop += 1
        if names.NAME_CUE.search(before):
            return run[at:stop]
        if not names.THING_WORDS.isdisjoint(words[max(0, at - 1) : stop + 1]) and not _is_full_name(words[at:]):
            return []
        if " ".join(words[at:]) in word_lists().things and not names.LIKELY_NAME_CUE.search(before):
            return []
        if names.THING_CUE.search(before) and not _is_full_name(words[at:]):
            return []
        cued = names.LIKELY_NAME_CUE.search(before) or names.LIKELY_NAME_SEQUEL.match(text, run[stop - 1][1])
        if not (english or cued or _is_full_name([words[at], words[stop - 1]][: stop - at])):
            continue
        if stop - at > 1:
            if _are_name(words[at:stop], bool(cued or _INITIAL.search(text, start, run[stop - 1][1]))):
                return run[at:stop]
        elif stop == len(run) and _is_name(words[at], cued=bool(cued), alone=at == 0):
            return run[at:stop]
    return []


def _is_full_name(words: list[str]) -> bool:
    lists = word_lists()
    return (
        len(words) == 2
        and words[0] in lists.given_names
        and words[1] in lists.surnames
        and words[0] not in lists.ordinary
        and names.THING_WORDS.isdisjoint(words)
    )


def _continues_name(word: str) -> bool:
    is_other = word in names.THING_WORDS or word in names.OTHER_MEANINGS or word in names.PRONOUNS
    return not is_other and (_is_listed(word) or _is_unusual(word))


def _is_listed(word: str) -> bool:
    lists = word_lists()
    return any(part in lists.given_names or part in lists.surnames for part in word.split("-"))


def _is_unusual(word: str) -> bool:
    return not all(part in word_lists().ordinary for part in word.split("-"))


def _are_name(words: list[str], cued: bool) -> bool:
    lists, first, last = word_lists(), words[0], words[-1]
    is_given = first.partition("-")[0] in lists.given_names
    if not _is_unusual(first):
        # As in "Mark Okafor", but not "Will Maria come?" or "Royal Blue".
        is_surname = last in lists.surnames or not (last in lists.given_names or last in lists.things)
        return first in lists.english_given_names and (cued or (_is_unusual(last) and is_surname))
    is_surname = _is_listed(last) or names.SURNAME_ENDING.search(last) is not None
    # The surname may come first.
    is_surname = is_surname or (len(words) == 2 and not lists.things.intersection(words) and _is_listed(first))
    return is_given or cued or (is_surname and _is_unusual(last) and first not in lists.things)


def _is_name(word: str, *, cued: bool, alone: bool) -> bool:
    lists = word_lists()
    if not _is_unusual(word):
        return False
    if "-" in word and not cued:
        return all(part in lists.english_given_names for part in word.split("-"))
    if cued:
        return _is_listed(word) or word not in lists.things
    return word in lists.english_given_names or (alone and len(word) > 3 and _is_listed(word))


def _names_in_one_case(text: str, english: bool) -> Iterator[list[_Span]]:
    """Find names in lower or upper case, where only a cue or a listed given name and surname shows them."""
    lists = word_lists()
    for match in _ONE_CASE.finditer(text):
        if not _is_unusual(first := plain(match[1])) or first in names.TITLES:
            continue
        second = plain(match[2] or "")
        before = text[max(0, match.start() - _CUE_CHARS) : match.start()]
        is_given = first in lists.given_names and len(first) > 2
        is_cued = (first in lists.english_given_names and names.LIKELY_NAME_CUE.search(before)) or (
            (is_given or "name" in before or first in lists.surnames) and names.NAME_CUE.search(before)
        )
        if is_cued:
            has_surname = second and (_is_unusual(second) or (second in lists.surnames and len(second) > 4))
            yield [match.span(1), match.span(2)] if has_surname else [match.span(1)]
        elif not english or len(first) < 4 or f"{first} {second}" in lists.things:
            continue
        elif len(second) > 3 and _is_full_name([first, second]) and _is_unusual(second):
            yield [match.span(1), match.span(2)]
