"""The ways in which a value that a person types may have been stored, as masking changes some on their way in."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from itertools import combinations

import sqlalchemy as sa

from tracegrade.store.database import Database
from tracegrade.store.mask_key import IDENTITY_KEY, existing_keys
from tracegrade.store.schema import invocations as table
from tracegrade.store.search_columns import masked_id_mark
from tracegrade_evals.safety import ALL_KINDS, TextMasker

MAX_ID = 512
"""Assembly cuts a longer id to this length."""
# A value that had one of these labels in a message is masked in the rest of its trace too, ids included.
_LABELS = ("user.id", "session.id", "", "password", "ssn", "phone")


def id_spellings(database: Database, typed: str) -> list[str]:
    """Return a user's or session's id, and each masked form of it that can be no one else's."""
    keys = (*existing_keys(database.path), IDENTITY_KEY)
    return list({each[:MAX_ID]: None for each in (typed, *_masked(typed, _LABELS, keys))})


def attribute_spellings(database: Database, key: str, typed: str) -> set[str]:
    """Return the value, its masked forms, and the other ways to write it if it is a truth value or a whole number."""
    found = {typed, *_masked(typed, (key, ""), (*existing_keys(database.path), IDENTITY_KEY, b""))}
    if typed.lower() in ("true", "false"):
        found.add(typed.lower())
    elif whole := re.fullmatch(r"(-?\d+)(?:\.0+)?", typed):
        found |= {whole[1], f"{whole[1]}.0"}
    return found


def keyless_spellings(typed: str) -> tuple[str, ...]:
    """Return an id's placeholders without their keyed hash. Some other ids have the same ones."""
    return _masked(typed, _LABELS, (b"",))


def masked_alike(database: Database, name: str, typed: str) -> sa.ColumnElement[bool]:
    """Match the turns whose `user_id` or `session_id` may be this one, masked with any key."""
    marks = [f"|{masked_id_mark(name, each)}" for each in keyless_spellings(typed)]
    return sa.or_(sa.false(), *(database.contains(table.c.attributes, mark) for mark in marks))


def is_maskable(typed: str) -> bool:
    """Say whether an id would be masked for its form alone."""
    return bool(_masked(typed, _LABELS[:3], (b"",)))


@lru_cache(maxsize=64)
def _masked(typed: str, labels: tuple[str, ...], keys: tuple[bytes, ...]) -> tuple[str, ...]:
    """Mask the value under every choice of kinds, as the config that it arrived under is not known."""
    found: set[str] = set()
    for label in labels:
        kinds = [kind for kind in sorted(ALL_KINDS) if _masker((kind,)).mask(typed, label, b"", {}) != typed]
        choices = [chosen for size in range(len(kinds)) for chosen in combinations(kinds, size + 1)]
        found.update(_masker(chosen).mask(typed, label, key, {}) for chosen in choices for key in keys)
    return tuple(sorted(found - {typed}))


@cache
def _masker(kinds: tuple[str, ...]) -> TextMasker:
    return TextMasker(kinds)
