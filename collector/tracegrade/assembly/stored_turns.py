"""Loads a conversation's stored turns within limits of bytes: the latest whole, and older large ones abridged."""

from __future__ import annotations

import dataclasses
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

from tracegrade.heartbeat import heartbeat
from tracegrade.store.abridged_turns import Abridged, AbridgedTurns
from tracegrade.store.invocations import SessionEntry
from tracegrade.store.record import Record, size_of
from tracegrade_evals import Invocation, Need, Turn
from tracegrade_evals.abridging import AbridgedTurn, Digest, abridge

_SMALL_TURN_BYTES = 8 << 10
_MAX_TEXT_BYTES = 4 << 20
_MAX_CACHED_TURNS = 1000
_MAX_CACHED_BYTES = 40 << 20
# What evaluators work out from a turn is kept with it, and takes many times its size.
_COST_OF_TEXT, _COST_OF_LARGE_TEXT = 10, 30
_TURN_NEEDS = {Need.USER_TEXT, Need.RESPONSE, Need.TOOL_CALLS, Need.TOOL_ARGS, Need.TOOL_RESULTS, Need.CONTEXT}
_TURN_FIELDS = [field.name for field in dataclasses.fields(Turn) if field.name != "incomplete"]


class Limits(NamedTuple):
    """How many bytes of one conversation's large turns are loaded whole, and how many of their digests."""

    whole: int
    digests: int


FOR_GRADING = Limits(whole=512 << 10, digests=32 << 20)
FOR_READING = Limits(whole=4 << 20, digests=0)
"""For people and models, who can do nothing with a digest."""


def as_turn(invocation: Invocation) -> Turn:
    """Return the invocation as a later one sees it."""
    incomplete = invocation.incomplete & _TURN_NEEDS | ({Need.TOOL_CALLS} if invocation.partial else set())
    return Turn(**{name: getattr(invocation, name) for name in _TURN_FIELDS}, incomplete=incomplete)


def recorded_gaps(turn: Turn) -> frozenset[Need]:
    """Return the evidence that the telemetry lacked, whether or not the turn has been abridged since."""
    return turn.incomplete - turn.shortened if isinstance(turn, AbridgedTurn) else turn.incomplete


class StoredTurn(NamedTuple):
    """One form of a stored turn."""

    turn: Turn
    opens_session: bool
    """Nothing that the store lacks is thought to have come before it."""
    size: int
    whole_size: int
    digest_size: int = 0
    """Of the digest that an abridged turn has, here or in the store."""

    @property
    def is_whole(self) -> bool:
        return type(self.turn) is Turn

    @property
    def has_digest(self) -> bool:
        return isinstance(self.turn, AbridgedTurn) and self.turn.digest is not None

    @property
    def cost(self) -> int:
        factor = _COST_OF_LARGE_TEXT if self.size > _SMALL_TURN_BYTES else _COST_OF_TEXT
        return factor * self.size + self.digest_size * self.has_digest


def _whole(record: Record) -> StoredTurn:
    invocation = record.invocation
    known_start = not (record.stored_turns or invocation.history or Need.HISTORY in invocation.incomplete)
    turn = as_turn(invocation)
    size = size_of(turn)
    return StoredTurn(turn, known_start, size, size)


def _short(abridged: Abridged) -> StoredTurn:
    size = size_of(dataclasses.replace(abridged.turn, digest=None))
    return StoredTurn(abridged.turn, abridged.opens_session, size, abridged.whole_size, abridged.digest_size)


def _abridged(whole: StoredTurn, with_digest: bool) -> Abridged:
    heartbeat()
    turn = abridge(whole.turn, with_digest=with_digest, on_progress=heartbeat)
    return Abridged(turn, whole.opens_session, whole.size, turn.digest.size if turn.digest else 0)


class StoredTurns:
    """Reads stored turns through a cache. With `saves`, it stores the short forms that it had to make."""

    def __init__(self, store: AbridgedTurns, limits: Limits, saves: bool) -> None:
        self._store, self._limits, self._saves = store, limits, saves
        self._cache: OrderedDict[tuple[str, int], StoredTurn] = OrderedDict()
        self._cached_bytes = 0

    def abridge_if_large(self, record: Record) -> Abridged | None:
        """Return the short form of a new turn that no later one will get whole."""
        whole = _whole(record)
        return _abridged(whole, with_digest=True) if whole.size > self._limits.whole else None

    def remember(self, entry: SessionEntry, abridged: Abridged) -> None:
        self._keep((entry.id, entry.revision), _short(abridged))
        self._trim(keep=1)

    def latest(self, entries: Sequence[SessionEntry], uncommitted: Mapping[str, Record]) -> list[StoredTurn]:
        """Return as many of the last turns as there is room for, oldest first. What is cached changes no outcome."""
        cache, found = self._cache, list[StoredTurn]()
        keys = [(entry.id, entry.revision) for entry in reversed(entries)]
        cached = list(map(cache.get, keys))
        for key in compress(keys, cached):
            cache.move_to_end(key)
        absent = [key[0] for key, each in zip(keys, cached, strict=True) if each is None and key[0] not in uncommitted]
        loaded = self._store.shortest(absent)
        text_left, (whole_left, digests_left) = _MAX_TEXT_BYTES, self._limits
        for at, key in enumerate(keys):
            stored, cached[at] = cached[at] or _first_form(key[0], uncommitted, loaded), None
            if stored is not None and stored.whole_size > _SMALL_TURN_BYTES:
                if stored.whole_size <= whole_left:
                    whole_left -= stored.whole_size
                    text_left += stored.whole_size
                    stored = stored if stored.is_whole else self._read_whole(key[0], uncommitted)
                elif stored := self._shortened(key, stored, digests_left, uncommitted):
                    whole_left = 0
                    digests_left = digests_left - stored.digest_size if stored.has_digest else 0
            if stored is None:
                continue
            if (text_left := text_left - stored.size) < 0:
                break
            found.append(stored)
            if cache.get(key) is not stored:
                self._keep(key, stored)
                self._trim(keep=len(found))
        self._trim(keep=len(found))
        return found[::-1]

    def _read_whole(self, invocation_id: str, uncommitted: Mapping[str, Record]) -> StoredTurn | None:
        record = uncommitted.get(invocation_id) or self._store.record(invocation_id)
        return _whole(record) if record else None

    def _shortened(
        self, key: tuple[str, int], stored: StoredTurn, room: int, uncommitted: Mapping[str, Record]
    ) -> StoredTurn | None:
        """Return the turn abridged, with its digest if that fits in `room`."""
        if not (stored.is_whole or stored.has_digest) and room and stored.digest_size <= room:
            if digest := self._store.digest(key[0]):
                return _with_digest(stored, digest)
            if (whole := self._read_whole(key[0], uncommitted)) is None:
                return None
            stored = whole
        if stored.is_whole:
            abridged = _abridged(stored, with_digest=room > 0)
            if self._saves:
                self._store.save(*key, abridged)
            stored = _short(abridged)
        return _with_digest(stored, None) if stored.has_digest and stored.digest_size > room else stored

    def _keep(self, key: tuple[str, int], stored: StoredTurn) -> None:
        if replaced := self._cache.pop(key, None):
            self._cached_bytes -= replaced.cost
        self._cache[key] = stored
        self._cached_bytes += stored.cost

    def _trim(self, keep: int) -> None:
        """Evict old turns but the last `keep`, or each turn of a long session would read all the others again."""
        while len(self._cache) > keep and (
            len(self._cache) > _MAX_CACHED_TURNS or self._cached_bytes > _MAX_CACHED_BYTES
        ):
            self._cached_bytes -= self._cache.popitem(last=False)[1].cost


def _first_form(
    invocation_id: str, uncommitted: Mapping[str, Record], loaded: Iterator[Abridged | Record | None]
) -> StoredTurn | None:
    found = uncommitted.get(invocation_id) or next(loaded)
    return None if found is None else _whole(found) if isinstance(found, Record) else _short(found)


def _with_digest(stored: StoredTurn, digest: Digest | None) -> StoredTurn:
    assert isinstance(stored.turn, AbridgedTurn)
    return stored._replace(turn=dataclasses.replace(stored.turn, digest=digest))
