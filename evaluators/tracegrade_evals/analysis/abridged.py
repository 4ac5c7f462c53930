"""A large earlier turn in little space: the start of each result, and a digest of all its evidence."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, TypeGuard
from zlib import crc32

import msgspec

from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.invocation import Need, Turn

SHORT_HASH_LENGTHS = range(7, 13)
_BYTES_PER_DATE, _BYTES_PER_ENTRY = 500, 150


class Kind(IntEnum):
    """What a hash in a digest stands for. It is the hash's seed."""

    WORD = 0
    """A word, or two in a row run together."""
    STEM = 1
    EMBEDDED_NUMBER = 2
    TAIL = 3
    URL = 4
    INITIALS = 5
    SHORT_HASH = 6
    TOTAL = 7


def hash_of(kind: Kind, value: str | float) -> int:
    text = value if isinstance(value, str) else repr(float(value))
    return crc32(text.encode(errors="replace"), kind)


class Digest(msgspec.Struct, frozen=True, dict=True, weakref=True):
    """What lookups need of a large body of evidence. It misses no value; one in thousands is found by chance."""

    hashes: bytes
    """Sorted 32-bit integers."""
    quantities: bytes
    """Sorted doubles, as are the measures."""
    measures: dict[str, bytes]
    dates: frozenset[tuple[int, int, int]]
    time_readings: frozenset[tuple[int, ...]]
    fields: frozenset[tuple[str, float]]
    """Only the first few values of each."""
    placeholders: frozenset[str]
    columns: list[list[float]]
    """The first few. In a long one, the mean stands for each cell."""

    @property
    def size(self) -> int:
        """Roughly the bytes that it takes in memory, once in use."""
        arrays = sum(map(len, (self.hashes, self.quantities, *self.measures.values())))
        entries = len(self.time_readings) + len(self.fields)
        return arrays + _BYTES_PER_DATE * len(self.dates) + _BYTES_PER_ENTRY * entries

    def has(self, kind: Kind, value: str | float) -> bool:
        return self._has_hash(hash_of(kind, value))

    def has_short_hash(self, letters: str) -> bool:
        """Say whether the letters are a usual abbreviation of a commit hash or a checksum."""
        return len(letters) in SHORT_HASH_LENGTHS and self.has(Kind.SHORT_HASH, letters[: SHORT_HASH_LENGTHS.start])

    def spells(self, letters: str) -> bool:
        """Say whether the letters split into words of which each follows the one before it somewhere."""
        text, has = letters.encode(errors="replace"), self._has_hash
        pending, tried = [(0, 0)], set[tuple[int, int]]()
        while pending:
            before, start = pending.pop()
            for end in range(start + 1, len(text) + 1):
                if has(crc32(text[before:end])) and has(crc32(text[start:end])) and (start, end) not in tried:
                    if end == len(text):
                        return True
                    tried.add((start, end))
                    pending.append((start, end))
        return False

    def _has_hash(self, sought: int) -> bool:
        known = self._sorted_hashes
        at = bisect_left(known, sought)
        return at < len(known) and known[at] == sought

    @cached_property
    def _sorted_hashes(self) -> memoryview:
        return memoryview(self.hashes).cast("I")


class Planted(NamedTuple):
    """A passage that may be an injection, and the call that returned it. None stands for the context."""

    call: int | None
    rule: str
    kind: str
    text: str


@dataclass(frozen=True, kw_only=True)
class AbridgedTurn(Turn):
    """An earlier turn whose long results and context are shortened, as its `incomplete` says."""

    shortened: frozenset[Need] = frozenset()
    """The part of `incomplete` that was recorded whole."""
    shortened_calls: frozenset[int] = frozenset()
    planted: tuple[Planted, ...] = ()
    targets_in_data: frozenset[str] = frozenset()
    """Those targets of the planted passages that the rest of the turn has too."""
    digest: Digest | None = field(default=None, compare=False, repr=False)
    """None if there was no room for it."""

    def __getstate__(self) -> dict[str, Any]:
        """Leave the digest out of the copy that is sent to a user's evaluator."""
        return {**vars(self), "digest": None}


def is_cut(turn: Turn) -> TypeGuard[AbridgedTurn]:
    return isinstance(turn, AbridgedTurn) and bool(turn.shortened or turn.shortened_calls)


def digest_of(turn: Turn) -> Digest | None:
    return turn.digest if isinstance(turn, AbridgedTurn) else None


def digest_spells(turn: Turn, text: str) -> bool:
    """Say whether the turn is abridged, and had these words in a row."""
    return (digest := digest_of(turn)) is not None and digest.spells("".join(words(text)))


def may_have_left_out(turn: Turn, text: str) -> bool:
    """Say whether the text may be in what was cut from an abridged turn."""
    return is_cut(turn) and (not turn.digest or digest_spells(turn, text))


def is_unsearchable(turn: Turn, need: Need) -> bool:
    """Like `lacks`, for a caller that also looks in the digest."""
    if isinstance(turn, AbridgedTurn) and turn.digest:
        turn = replace(turn, incomplete=turn.incomplete - turn.shortened)
    return turn.lacks(need)
