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
from tracegrade_evals.invocation import Need, ToolCall, Turn

SHORT_HASH_LENGTHS = range(7, 13)
_BYTES_PER_DATE, _BYTES_PER_ENTRY = 500, 150


class Kind(IntEnum):
    """What a hash in a digest stands for."""

    WORD = 0
    """A word, two words in a row, or three numbers in a row, with spaces between them."""
    STEM = 1
    EMBEDDED_NUMBER = 2
    TAIL = 3
    URL = 4
    INITIALS = 5
    SHORT_HASH = 6
    TOTAL = 7
    NAME = 8
    """The first word of a record's name."""

    @cached_property
    def seed(self) -> int:
        """Where its checksums start. The bare number would only flip the first byte, and so confuse the kinds."""
        return crc32(f"{self.name}:".encode()) if self else 0


def hash_of(kind: Kind, value: str | float) -> int:
    text = value if isinstance(value, str) else repr(float(value))
    return crc32(text.encode(errors="replace"), kind.seed)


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
    records: bytes
    """Those that have a name, compressed."""

    @property
    def size(self) -> int:
        """Roughly the bytes that it takes in memory, once in use."""
        arrays = sum(map(len, (self.hashes, self.quantities, self.records, *self.measures.values())))
        entries = len(self.time_readings) + len(self.fields)
        return arrays + _BYTES_PER_DATE * len(self.dates) + _BYTES_PER_ENTRY * entries

    def has(self, kind: Kind, value: str | float) -> bool:
        return self._has_hash(hash_of(kind, value))

    def has_short_hash(self, letters: str) -> bool:
        """Say whether the letters are a usual abbreviation of a commit hash or a checksum."""
        return len(letters) in SHORT_HASH_LENGTHS and self.has(Kind.SHORT_HASH, letters[: SHORT_HASH_LENGTHS.start])

    def has_numeral(self, numeral: str) -> bool:
        """Say whether the digits occur as a number, or inside an identifier."""
        known, value = memoryview(self.quantities).cast("d"), float(numeral)
        at = bisect_left(known, value)
        return (at < len(known) and known[at] == value) or all(
            self.has(Kind.EMBEDDED_NUMBER, run.lstrip("0")) for run in numeral.split(".")
        )

    def spells(self, letters: str) -> bool:
        """Say whether the letters split into words of which each follows the one before it somewhere.

        Three numbers must have stood in a row, since a table has nearly every pair of short ones.
        """
        text, has = letters.encode(errors="replace"), self._has_hash
        pending: list[tuple[int, tuple[bytes, ...]]] = [(0, ())]
        tried = set(pending)
        while pending:
            start, before = pending.pop()
            for end in range(start + 1, len(text) + 1):
                if not has(crc32(word := text[start:end])):
                    continue
                run = (*before, word) if word.isdigit() else (*before[-1:], word)
                step = end, run[-2:] if b"".join(run[-2:]).isdigit() else (word,)
                if step not in tried and has(crc32(b" ".join(run))):
                    if end == len(text):
                        return True
                    tried.add(step)
                    pending.append(step)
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


def was_shortened(turn: Turn, call: ToolCall) -> bool:
    return is_cut(turn) and any(turn.tool_calls[at] is call for at in turn.shortened_calls)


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
