"""Finds the names and street addresses that a conversation holds in free text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import unquote_plus

from tracegrade_evals.analysis.personal.fields import PersonalKind, names_of_things, texts_of
from tracegrade_evals.analysis.personal.names import ADDRESS_MARK, find_names
from tracegrade_evals.analysis.personal.word_lists import plain, word_lists
from tracegrade_evals.analysis.text.passages import replace_spans
from tracegrade_evals.invocation import Turn
from tracegrade_evals.lexicon.common.streets import POSTCODE, STREET, UNIT
from tracegrade_evals.lexicon.en.names import PLACE_MENTION

_QUERY_VALUE = re.compile(r"[?&][\w.-]{1,40}=([^\s&#\"']*[+%][^\s&#\"']*)")


def free_text_values(
    turns: Sequence[Turn], known: Mapping[str, PersonalKind]
) -> tuple[dict[str, PersonalKind], set[str]]:
    """Return the values that are not `known` yet, and those of them that count only in the case they are written in.

    These are names such as Cook, where "cook" is an ordinary word and nothing shows it to be that person.
    """
    texts = list(dict.fromkeys(text for turn in turns for text in texts_of(turn)))
    things = {plain(name) for name in names_of_things(turns)}
    streets = [value for value, kind in known.items() if kind == "address"]
    everything = "\n".join(texts)
    # "Paris Homestays" can pass for a name, but "in Paris" shows that the city is meant.
    places = {word for word in PLACE_MENTION.findall(everything) if plain(word) in word_lists().things}
    found: dict[str, PersonalKind] = {}
    full_names = set()
    for text in texts:
        # Line breaks may be escaped, and a URL's query may be encoded.
        text = "\n".join([text.replace("\\n", "\n"), *map(unquote_plus, _QUERY_VALUE.findall(text))])
        parts = list(find_addresses(text))
        for kind, start, end in parts:
            # A field's value keeps its own pseudonym inside a longer address, so that prompt and argument agree.
            if not any(street in text[start:end] for street in streets):
                found.setdefault(text[start:end], kind)
        text = replace_spans(text, [(start, end, ADDRESS_MARK) for _, start, end in parts])
        for name in find_names(text):
            words = [text[start:end] for start, end in name]
            if plain(text[name[0][0] : name[-1][1]]) not in things and not _is_named_after(places, words):
                found |= dict.fromkeys(words, "name")
                full_names.add(tuple(words))
    found = {value: kind for value, kind in found.items() if value not in known}
    cased = {value for value, kind in found.items() if kind == "name" and plain(value) in word_lists().ordinary}
    for name_words in full_names:
        if len(name_words) > 1 and not cased.isdisjoint(name_words):
            written = re.findall(r"[\W_]?".join(map(re.escape, name_words)), everything, re.IGNORECASE)
            if any(each.islower() or each.isupper() for each in written):
                cased -= set(name_words)
    return found, cased


def _is_named_after(places: set[str], words: list[str]) -> bool:
    """Say whether the words are a place's name, and include no listed surname."""
    return words[0] in places and not any(plain(word) in word_lists().surnames for word in words[1:])


def find_addresses(text: str) -> Iterator[tuple[PersonalKind, int, int]]:
    """Yield each street with its house number, and the flat and postcode after it. The town is not personal."""
    end = 0
    while street := STREET.search(text, end):
        yield "address", street.start(), street.end()
        end = street.end()
        while unit := UNIT.match(text, end):
            yield "unit", unit.start(1), unit.end(1)
            end = unit.end()
        if postcode := POSTCODE.match(text, end):
            yield "postcode", postcode.start(1), postcode.end(1)
            end = postcode.end()
