"""Finds the personal values in a conversation: by their form, or by the name of the field that holds them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Literal, cast

from tracegrade_evals.analysis.personal.placeholders import find_placeholders
from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, find_sensitive, percent_decoded
from tracegrade_evals.analysis.text.flatten import as_text, parsed_json
from tracegrade_evals.analysis.text.words import folded, plain_digits
from tracegrade_evals.invocation import Turn
from tracegrade_evals.lexicon.common.personal import GROUPED_DIGITS
from tracegrade_evals.lexicon.en.personal import (
    IMPERSONAL_VALUES,
    NAME_PARTICLES,
    OTHER_THING_FIELD,
    PERSON_FIELD,
    PERSONAL_FIELDS,
    THING_FIELD,
)
from tracegrade_evals.text_cache import text_cache

PersonalKind = Literal[
    "secret",
    "card",
    "iban",
    "national_id",
    "email",
    "phone",
    "name",
    "username",
    "address",
    "unit",
    "postcode",
    "birth_date",
]
_NUMERIC: tuple[PersonalKind, ...] = ("phone", "card", "national_id")


def personal_values(turns: Sequence[Turn]) -> dict[str, PersonalKind]:
    """Return each personal value as it is written. A name counts word by word, as people are called by a part of it."""
    texts = [text for turn in turns for text in texts_of(turn)]
    found: dict[str, PersonalKind] = {}
    for text in texts:
        for detected, start, end in (*find_placeholders(text), *find_sensitive(text, ALL_KINDS)):
            found.setdefault(text[start:end], detected)
    for call in (call for turn in turns for call in turn.tool_calls):
        for value, is_argument in ((call.args, True), (call.result, False)):
            for kind, text in _personal_fields(value, call.name, is_argument=is_argument):
                for original in _parts(kind, text):
                    found.setdefault(original, kind)
            # A cookie is known by the key above it.
            whole = as_text(value)
            for detected, start, end in find_sensitive(whole, {"secret"}):
                found.setdefault(whole[start:end], detected)
    # Find the known numbers again in other layouts, where they may have no cue word.
    if numbers := {identity(kind, original): kind for original, kind in found.items() if kind in _NUMERIC}:
        for written in (written for text in texts for written in GROUPED_DIGITS.findall(text)):
            if known := numbers.get(identity("card", written)) or numbers.get(identity("phone", written)):
                found.setdefault(written, known)
    return found


def names_of_things(turns: Sequence[Turn]) -> Iterator[str]:
    """Yield the texts that a field such as `city` or `hotel_name` shows to name no person."""
    pending = [value for turn in turns for call in turn.tool_calls for value in (call.args, call.result)]
    for each in pending:
        value = parsed_json(each) if isinstance(each, str) else each
        if isinstance(value, list | tuple):
            pending += value
        elif isinstance(value, Mapping):
            pending += value.values()
            for key, item in value.items():
                if re.fullmatch(rf"(?:\w+_)?(?:{THING_FIELD}|{OTHER_THING_FIELD})(?:_names?)?", _snake_key(str(key))):
                    yield from (text for text in (item if isinstance(item, list) else [item]) if isinstance(text, str))


def identity(kind: PersonalKind, value: str) -> str:
    """Return what stays the same however the value is written."""
    plain = "".join(filter(str.isalnum, plain_digits(folded(percent_decoded(value))))) or value
    return plain[-9:] if kind == "phone" and plain.isdecimal() and len(plain) <= 15 else plain


def leaves(value: object) -> Iterator[str]:
    """Yield the keys, texts and whole numbers in any JSON."""
    if isinstance(value, str) or type(value) is int:
        yield str(value)
    elif isinstance(value, Mapping):
        yield from leaves(list(value.items()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)


def texts_of(turn: Turn) -> Iterator[str]:
    yield from leaves([turn.user_text, turn.final_response, turn.interim_responses, turn.context])
    yield from leaves([(call.args, call.result) for call in turn.tool_calls])


def _parts(kind: PersonalKind, text: str) -> Iterable[str]:
    if kind == "name":
        return [word for word in re.findall(r"[^\s,.()\"-]{2,}", text) if word.lower() not in NAME_PARTICLES]
    street = text.partition(",")[0]
    if kind == "address" and re.search(r"\d", street) and len(street) >= 8:
        # The street is often quoted without the town.
        return [text, street]
    return [text]


def _personal_fields(value: object, parent: str, *, is_argument: bool) -> Iterator[tuple[PersonalKind, str]]:
    """Yield the values whose field names show them to be personal. `parent` names the enclosing tool or field."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, list | tuple):
        for item in value:
            yield from _personal_fields(item, parent, is_argument=is_argument)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            for each in item if isinstance(item, list | tuple) else [item]:
                if isinstance(each, str | int) and (text := str(each).strip()).lower() not in IMPERSONAL_VALUES:
                    kind = _kind_of(str(key), parent)
                    if kind is None and _names_a_person(str(key), text, value, parent, is_argument):
                        kind = "name"
                    if kind and _could_be(kind, text):
                        yield kind, text
            yield from _personal_fields(item, str(key) if key != "result" else parent, is_argument=is_argument)


@text_cache(2048)
def _snake_key(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name[:200]).lower()


@text_cache(2048)
def _kind_of(key: str, parent: str) -> PersonalKind | None:
    if re.fullmatch(r"line_?\d", _snake_key(key)):
        return _kind_of(parent, "")
    kinds = (kind for kind, form in PERSONAL_FIELDS.items() if re.search(f"(?:^|_)(?:{form})s?$", _snake_key(key)))
    return cast("PersonalKind | None", next(kinds, None))


def _names_a_person(key: str, text: str, fields: Mapping[object, object], parent: str, is_argument: bool) -> bool:
    """Say whether a field such as `guest` or `name` holds a person's name, and not a product's."""
    words = text.split()
    capitalised = 0 < len(words) <= 4 and words[0].istitle() and words[-1][0].isupper()
    if re.fullmatch(PERSON_FIELD, _snake_key(key)):
        return capitalised
    if _snake_key(key) != "name":
        return False
    if re.search(f"(?:^|_){PERSON_FIELD}(?:_|$)", _snake_key(parent)):
        return True
    if re.search(f"(?:^|_)(?:{THING_FIELD})s?(?:_|$)", _snake_key(parent).replace("book_table", "")):
        return False
    return (is_argument and capitalised) or any(_kind_of(str(other), parent) for other in fields)


def _could_be(kind: PersonalKind, text: str) -> bool:
    if kind == "email":
        return "@" in text and " " not in text
    if kind in ("phone", "card", "iban", "national_id", "birth_date"):
        return sum(map(str.isdecimal, text)) >= 4 and len(text) >= 6
    if kind == "name":
        return not any(char.isdecimal() or char in "@_/" for char in text) and len(text) <= 80
    return len(text) >= 3
