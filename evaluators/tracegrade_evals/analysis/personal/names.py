"""Finds people's names in free text, by lists of names and by the words around them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import regex

from tracegrade_evals.analysis.personal.word_lists import plain, word_lists
from tracegrade_evals.lexicon.en import names
from tracegrade_evals.lexicon.en.function_words import FUNCTION_WORDS

_WORD = r"(?:\p{Lu}['’]|Ma?c|De|Di|La|Le)?\p{Lu}[\p{Ll}\p{M}]{1,30}+(?:-\p{L}[\p{Ll}\p{M}]{1,30}+)?(?![\w@]|[./-]\w)"
_BETWEEN = r" (?:\p{Lu}\.? |(?:van|von|der|den|de|del|da|dos|di|la|le|bin|al|ter) ){0,2}"
_CAPITALISED = regex.compile(rf"(?<![\w@/\\+-]|\w\.)(?P<word>{_WORD})(?:{_BETWEEN}(?P<word>{_WORD})){{0,7}}")
_ONE_CASE = regex.compile(r"\b(?=(\p{Ll}{2,30}|\p{Lu}{2,30})\b(?: (\p{Ll}{2,30}|\p{Lu}{2,30})\b)?)")
_INITIAL_OR_PARTICLE = regex.compile(r" (?:\p{Lu}\.?|van|von|bin|ter) ")
_LIST_JOINT = regex.compile(r", |,? (?:and|or|&) ")
_LOWER_CASE = regex.compile(r"(?<= )\p{Ll}{2,}\b")
_SENTENCE = regex.compile(r"(?:\b\p{Ll}{1,30}+,? ){3}")
_SENTENCE_START = regex.compile(r"(?<=^|\n|[.?!] )")
_AFTER_A_WORD = regex.compile(r"(?<=\b\p{Ll}{1,30},? )")
_IN_PROSE = regex.compile(r"(?<!\S)\p{Ll}++(?=(?:['’]s|[,.?!])?(?:\s|$))")
_OTHER_SPACE = regex.compile(r"[^\P{Zs} ]")
ADDRESS_MARK = "⌂"
"""What stands for a street address in the text that `find_names` is given."""
# The first line of a postal address. A job title and a company may come between it and the street.
_ADDRESSEE = regex.compile(rf"(?<=(?:^|\n\n)\W{{0,4}})(?:.{{0,60}}\n){{1,3}}[ >]{{0,8}}{ADDRESS_MARK}")
_CUE_CHARS = 30
_MAX_WORDS = 4

_Span = tuple[int, int]


def find_names(text: str) -> Iterator[list[_Span]]:
    """Yield the words of each name."""
    text = _OTHER_SPACE.sub(" ", text)
    english = _is_english(text)
    runs = [match.spans("word") for match in _CAPITALISED.finditer(text)]
    yield from _with_neighbours(text, runs, [_name_in(text, run, english) for run in runs])
    yield from _names_in_one_case(text, english)


def _with_neighbours(text: str, runs: list[list[_Span]], found: list[list[_Span]]) -> Iterator[list[_Span]]:
    """Yield the names found. In a list of people, the other items that can be names are too."""
    starts = [
        at for at, run in enumerate(runs) if not (at and _LIST_JOINT.fullmatch(text, runs[at - 1][-1][1], run[0][0]))
    ]
    for start, stop in pairwise([*starts, len(runs)]):
        # Two items with only a comma between them are as often a town and its region.
        is_list = stop - start > 2 or text[runs[start][-1][1] : runs[stop - 1][0][0]] != ", "
        sure = found[start:stop]
        possible = [
            name or (run if all(_can_be_name(plain(text[slice(*word)])) for word in run) else [])
            for run, name in zip(runs[start:stop], sure, strict=True)
        ]
        are_people = is_list and any(sure) and (all(possible) or 2 * sum(map(bool, sure)) >= len(sure))
        yield from filter(None, possible if are_people else sure)


def _can_be_name(word: str) -> bool:
    lists = word_lists()
    if word in names.TITLES or word in names.NEVER_NAMES or not _continues_name(word):
        return False
    return word in lists.english_given_names or (_is_unusual(word) and word not in lists.things)


def _is_english(text: str) -> bool:
    """Say whether the dictionary knows the text's words. If not, a word's absence from it means nothing."""
    words = [word for word in _LOWER_CASE.findall(text) if word not in word_lists().english_given_names]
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
            # A surname may be an ordinary word, as in "Dr. Anna Beet".
            is_cut = stop == at + 1 == len(run) - 1 and words[at] in word_lists().english_given_names
            return run[at : stop + (is_cut and not _is_other(words[stop]))]
        if not names.THING_WORDS.isdisjoint(words[max(0, at - 1) : stop + 1]) and not _is_full_name(words[at:]):
            return []
        if _is_thing(" ".join(words[at:])) and not names.LIKELY_NAME_CUE.search(before):
            return []
        # What follows a street and a comma is its town.
        if (names.THING_CUE.search(before) or before.endswith(f"{ADDRESS_MARK}, ")) and not _is_full_name(words[at:]):
            return []
        cued = _is_cued(text, before, run[at:stop])
        if not (english or cued or _is_full_name([words[at], words[stop - 1]][: stop - at])):
            continue
        if _reads_as_name(text, run, words, at, stop, cued):
            return run[at:stop]
    return []


def _reads_as_name(text: str, run: list[_Span], words: list[str], at: int, stop: int, cued: bool) -> bool:
    """Judge the words of a run from `at` to `stop`."""
    lists, own, (start, _), (_, end) = word_lists(), words[at:stop], run[at], run[stop - 1]
    # The word that opens a sentence has a capital anyway.
    opens = at == 0 or (at == 1 and not _is_unusual(words[0]) and _SENTENCE_START.match(text, run[0][0]) is not None)
    alone = opens and stop == len(run)
    if alone and _AFTER_A_WORD.match(text, start) and own[0] in lists.commonest_given_names:
        return True
    if len(own) == 1:
        return stop == len(run) and _is_name(own[0], cued=cued, alone=alone)
    # Most of the world's names are in no list.
    unknown = len(own) == 2 and all(_is_unusual(word) and word not in lists.things for word in own)
    if unknown and alone and _in_english_prose(text, start, end):
        return True
    return _are_name(own, cued or bool(_INITIAL_OR_PARTICLE.search(text, start, end)))


def _in_english_prose(text: str, start: int, end: int) -> bool:
    """Say whether a function word adjoins the span, as one would not in a list, a heading or another language."""
    before, after = text[max(0, start - _CUE_CHARS) : start].split(" "), text[end : end + _CUE_CHARS].split(" ")
    return not FUNCTION_WORDS.isdisjoint((*before[-2:-1], *after[1:2]))


def _is_thing(phrase: str) -> bool:
    return phrase in word_lists().things and phrase not in word_lists().commonest_given_names


def _is_cued(text: str, before: str, words: list[_Span]) -> bool:
    """Say whether the text around the words suggests a person."""
    start, end = words[0][0], words[-1][1]
    return bool(
        names.LIKELY_NAME_CUE.search(before)
        or names.LIKELY_NAME_SEQUEL.match(text, end)
        or (_SENTENCE_START.match(text, start) and names.REFERS_BACK.match(text, end))
        or (len(words) > 1 and _ADDRESSEE.match(text, start))
    )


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
    return not _is_other(word) and (_is_listed(word) or _is_unusual(word))


def _is_other(word: str) -> bool:
    return word in names.THING_WORDS or word in names.OTHER_MEANINGS or word in names.PRONOUNS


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
    has_ending = names.SURNAME_ENDING.search(word) is not None and word not in lists.things
    return word in lists.english_given_names or (alone and len(word) > 3 and (_is_listed(word) or has_ending))


def _names_in_one_case(text: str, english: bool) -> Iterator[list[_Span]]:
    """Find names in lower or upper case, where only a cue or the lists of names show them."""
    lists = word_lists()
    # Someone who types a sentence with no capitals gives none to a name either.
    is_uncased = text.islower() and _SENTENCE.search(text) is not None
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
        elif is_uncased and _IN_PROSE.match(text, match.start()):
            if len(second) > 3 and _is_unusual(second) and _are_name([first, second], cued=False):
                yield [match.span(1), match.span(2)]
            elif first not in lists.things and (first in lists.english_given_names or (is_given and len(first) > 5)):
                yield [match.span(1)]
