"""Sorts an agent's requests into kinds by their words, as they arrive and in bounded memory.

A request joins the kind whose words are most like its own, by the cosine of their TF-IDF vectors, or else starts one.
The likeness required falls as the places fill, so a few set phrases each get a kind, and free text gets broad ones.
Kinds that are fairly alike share a topic, which is what users are told of.
"""

from __future__ import annotations

import math
import struct
import zlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat

import msgspec

from tracegrade.assembly.request_words import phrase_of
from tracegrade.durations import DAY
from tracegrade.store.score_queue import Observation, Request

OTHER = 0
"""The kind, and the topic, of requests that have no words or are like no others."""
MAX_KINDS = 96
_LIKENESS_WHEN_EMPTY, _LIKENESS_WHEN_FULL, _LIKENESS_IN_A_TOPIC = 0.92, 0.3, 0.55
_MAX_WORDS = 40
# A kind learns words from each of its first requests, then from a sample, and then stops so that its meaning holds.
_FIRST_REQUESTS, _SAMPLE_EVERY, _REQUESTS_TO_LEARN_FROM = 30, 5, 64
_REINDEX_AT = (1, 5, _FIRST_REQUESTS, _REQUESTS_TO_LEARN_FROM)
# A word is stored as text only once this many clients have used it.
_CLIENTS_TO_NAME = 5
_MAX_NAME_LENGTH = 80
_REQUESTS_BETWEEN_REPLACEMENTS, _PRIOR_AGE = 50, 500
_IDLE_SECONDS = 30 * DAY
# The words' weights are computed again once this share of the kinds has changed.
_UPDATES_PER_KIND = 0.25
# No weight exceeds 2.4, so a kind's product with a request is under 2.4 * sqrt(_MAX_WORDS), and fits in 16 bits.
_FIELD_BITS, _FIELD_SCALE = 16, 4096


class Kind(msgspec.Struct, omit_defaults=True):
    """Requests that are worded alike."""

    topic: int
    """The id of the first kind that was like this one."""
    follow_up: bool = False
    born: int = 0
    """How many requests the agent had had by then."""
    count: int = 0
    seen_at: float = 0.0
    learned_from: int = 0
    words: dict[int, int] = {}
    """By a word's hash, how many of the `learned_from` requests had it."""
    clients: list[int] = []
    """The last few that it learned from. They teach it nothing more."""
    name: list[str] = []
    """The words that most of its clients used."""

    def learn(self, request: Request, hashes: Sequence[int], client: int | None) -> bool:
        """Count the request's words, and say whether that has changed the kind much."""
        sampled = self.learned_from < _FIRST_REQUESTS or self.count % _SAMPLE_EVERY == 0
        if not sampled or self.learned_from >= _REQUESTS_TO_LEARN_FROM or client in self.clients:
            if sampled and not self.name:  # It may have been erased.
                self.name = self._common(request.words)
            return False
        if client is not None:
            self.clients = [*self.clients[1 - _CLIENTS_TO_NAME :], client]
        self.learned_from += 1
        words = self.words
        for each in hashes:
            words[each] = words.get(each, 0) + 1
        if not self.name or self.learned_from % _SAMPLE_EVERY == 0:
            self.name = max(self._common(request.words), self._common(self.name), key=len)
        if len(words) > _MAX_WORDS:  # Among equals the newest stay, or no new word could get in.
            for each in sorted(words, key=words.__getitem__)[:-_MAX_WORDS]:
                del words[each]
        return self.learned_from in _REINDEX_AT

    def _common(self, words: Sequence[str]) -> list[str]:
        if self.learned_from < _CLIENTS_TO_NAME:
            return []
        least = max(_CLIENTS_TO_NAME, self.learned_from / 2)
        counts = self.words.get
        return [word for word, each in zip(words, _hashes(words), strict=True) if counts(each, 0) >= least]


class Kinds(msgspec.Struct, omit_defaults=True, dict=True):
    """The kinds of request of one agent. No id is used twice, so state kept under a missing one can be dropped."""

    kinds: dict[int, Kind] = {}
    requests: int = 0
    last_id: int = OTHER

    def __contains__(self, kind: object) -> bool:
        return kind == OTHER or kind in self.kinds

    def assign(self, observation: Observation) -> int:
        """Return the id of the observation's kind, and learn from it unless it only adds scores."""
        if (request := observation.request) is None:
            return OTHER
        index, hashes = self._index(), _hashes(request.words)
        nearest, likeness = index.nearest(hashes, request.follow_up)
        room = 1 - (len(self.kinds) / MAX_KINDS) ** 3
        alike = likeness >= _LIKENESS_WHEN_FULL + room * (_LIKENESS_WHEN_EMPTY - _LIKENESS_WHEN_FULL)
        if observation.behaviour is None:
            return nearest if alike else OTHER
        self.requests += 1
        if not alike:
            topic = self.topic_of(nearest) if likeness >= _LIKENESS_IN_A_TOPIC else self.last_id + 1
            if not self._make_room(observation.at):
                return OTHER
            nearest = self.last_id = self.last_id + 1
            self.kinds[nearest] = Kind(topic, request.follow_up, self.requests)
        kind = self.kinds[nearest]
        kind.count, kind.seen_at = kind.count + 1, observation.at
        if kind.learn(request, hashes, observation.user or observation.session):
            self._index().update(nearest, kind)
        return nearest

    def topic_of(self, kind: int) -> int:
        return self.kinds[kind].topic if kind in self.kinds else OTHER

    def name(self, kind: int) -> str:
        """Return the words that most requests of the kind share."""
        return _name([self.kinds[kind]] if kind in self.kinds else [])

    def topic_name(self, topic: int) -> str:
        return _name([kind for kind in self.kinds.values() if kind.topic == topic])

    def _index(self) -> _Index:
        """Return the index, which is not stored."""
        index: _Index | None = self.__dict__.get("index")
        if index is None or index.updates > _UPDATES_PER_KIND * len(self.kinds):
            index = self.__dict__["index"] = _Index(self.kinds)
        return index

    def _make_room(self, now: float) -> bool:
        """Say whether another kind fits, forgetting the one with the least share of the traffic if need be."""
        if len(self.kinds) < MAX_KINDS:
            return True
        if self.requests - self.kinds[self.last_id].born < _REQUESTS_BETWEEN_REPLACEMENTS:
            return False

        def share(number: int) -> float:
            kind = self.kinds[number]
            return 0 if now - kind.seen_at > _IDLE_SECONDS else kind.count / (self.requests - kind.born + _PRIOR_AGE)

        least = min(self.kinds, key=share)
        self._index().remove(least)
        del self.kinds[least]
        return True


class _Index:
    """Finds the kind that is most like a request.

    A word's row is one long integer, with a fixed-point field for each kind. Adding the rows of a request's words so
    gives its dot product with every kind at once.
    """

    def __init__(self, kinds: dict[int, Kind]) -> None:
        spread: defaultdict[int, float] = defaultdict(float)
        for kind in kinds.values():
            for word, count in kind.words.items():
                spread[word] += count / kind.learned_from
        # A word that is rare or unknown may be only a name, so it weighs no more than a fairly rare one.
        self._unknown = math.log1p(math.sqrt(len(kinds)))
        self._weights = {word: min(self._unknown, math.log1p(len(kinds) / each)) for word, each in spread.items()}
        self._rows: tuple[dict[int, int], dict[int, int]] = {}, {}
        """For first requests and for follow-ups, by a word's hash."""
        self._numbers: list[int] = []
        """The kind in each field, or `OTHER` if it is free."""
        self._added: dict[int, tuple[dict[int, int], dict[int, int]]] = {}
        """For each kind, the rows that it is in, and its value for each word."""
        self._fields = struct.Struct("")
        self.updates = -len(kinds)
        for number, kind in kinds.items():
            self.update(number, kind)

    def update(self, number: int, kind: Kind) -> None:
        """Index a new or changed kind, with the words' present weights."""
        self.remove(number)
        if OTHER not in self._numbers:
            self._numbers.append(OTHER)
            self._fields = struct.Struct(f"<{len(self._numbers)}H")
        field = self._numbers.index(OTHER)
        weights = [(word, count, self._weights.get(word, self._unknown)) for word, count in kind.words.items()]
        scale = _FIELD_SCALE / (math.hypot(*[count * weight for _, count, weight in weights]) or 1.0)
        values = {word: int(count * weight * weight * scale + 0.5) for word, count, weight in weights}
        rows, shift = self._rows[kind.follow_up], field * _FIELD_BITS
        for word, value in values.items():
            rows[word] = rows.get(word, 0) + (value << shift)
        self._numbers[field], self._added[number] = number, (rows, values)
        self.updates += 1

    def remove(self, number: int) -> None:
        if number in self._added:
            field, (rows, values) = self._numbers.index(number), self._added.pop(number)
            self._numbers[field] = OTHER
            for word, value in values.items():
                rows[word] -= value << field * _FIELD_BITS

    def nearest(self, hashes: Sequence[int], follow_up: bool) -> tuple[int, float]:
        """Return the kind's id, and its likeness from 0 to 1."""
        total = sum(map(self._rows[follow_up].get, hashes, repeat(0)))
        if not total:
            return OTHER, 0.0
        products = self._fields.unpack(total.to_bytes(self._fields.size, "little"))
        best, length = max(products), math.hypot(*map(self._weights.get, hashes, repeat(self._unknown)))
        return self._numbers[products.index(best)], best / _FIELD_SCALE / length


def _name(kinds: list[Kind]) -> str:
    """Return the words of the busiest kind's name that most requests of all these kinds have."""
    named = max((kind for kind in kinds if kind.name), key=lambda kind: kind.count, default=None)
    if named is None:
        return "other requests"
    half = sum(kind.count for kind in kinds) / 2
    shared = [
        word
        for word, each in zip(named.name, _hashes(named.name), strict=True)
        if sum(kind.count * kind.words.get(each, 0) / kind.learned_from for kind in kinds) > half
    ]
    return phrase_of(shared or named.name, _MAX_NAME_LENGTH) + " (follow-up)" * named.follow_up


def _hashes(words: Sequence[str]) -> list[int]:
    return list(map(zlib.crc32, map(str.encode, words)))
