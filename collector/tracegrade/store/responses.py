"""The model calls of the parts that are still kept, by which a call's copy in another trace is found."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import starmap

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import asdict, astuple

from tracegrade.store.database import Database, among, execute_many, in_slices
from tracegrade.store.inbox import PartKey, by_key, key_parameters
from tracegrade.store.schema import response_batches as batches
from tracegrade.store.schema import responses as table


class Response(Struct, frozen=True, gc=False):
    """One span's record of a model call. Keys are digests, or 0 for unknown; times are microseconds."""

    trace_id: bytes
    id_key: int
    usage_key: int
    scope_key: int
    started_at: int
    ended_at: int
    alone: bool
    """The call is all that its trace holds."""

    @property
    def key(self) -> int:
        return self.id_key or self.usage_key

    def is_same_call(self, other: Response) -> bool:
        """Say whether another instrumentation recorded the same call. Times count too, as caches repeat ids."""
        if self.scope_key == other.scope_key or self.started_at > other.ended_at or other.started_at > self.ended_at:
            return False
        if self.id_key and other.id_key:
            return self.id_key == other.id_key
        nested = (self.started_at - other.started_at) * (self.ended_at - other.ended_at) <= 0
        return nested and self.usage_key == other.usage_key != 0

    def is_copy_of(self, other: Response) -> bool:
        """Say whether its trace only repeats the other's call. Of two lone calls, the outer one is kept."""
        if not self.alone or self.trace_id == other.trace_id or not self.is_same_call(other):
            return False
        return not other.alone or other._extent() > self._extent()

    def _extent(self) -> tuple[int, bytes]:
        return self.ended_at - self.started_at, self.trace_id


_PACKED = struct.Struct("<16s5q?")
_PACKED_KEYS = struct.Struct("<16x2q25x")
_ANY_LONE = sa.select(table.c.position).limit(1)
_LONE = sa.select(*(table.c[name] for name in Response.__struct_fields__)).where(
    among(table.c.key, "keys"),
    table.c.service_key == sa.bindparam("service"),
    table.c.started_at <= sa.bindparam("until"),
    table.c.ended_at >= sa.bindparam("since"),
)
_ADD_BATCH = batches.insert().inline()
_BATCHES = sa.select(batches.c.body).where(
    batches.c.service_key == sa.bindparam("service"),
    batches.c.scope_key.is_distinct_from(sa.bindparam("scope")),
    batches.c.since <= sa.bindparam("until"),
    batches.c.until >= sa.bindparam("since"),
)
_EXPIRED = sa.select(batches.c.id).where(batches.c.expires_at <= sa.bindparam("now")).limit(2000)
_FEW_AT_ONCE = {"yield_per": 64}


class Responses:
    """Reads and writes the model calls of parts.

    A lone call has an indexed row, which is deleted with its part. The others are far more, and are read only when a
    lone call arrives, so those of a batch share a row, which expires by itself.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = database.insert(table).on_conflict_do_nothing()
        self._delete = table.delete().where(by_key(table))

    def save(self, connection: sa.Connection, calls: Mapping[PartKey, Sequence[Response]], expires_at: float) -> None:
        """Write each part's calls, in place of its earlier lone ones."""
        lone, others = [], defaultdict(list)
        for (_, service), found in calls.items():
            for position, call in enumerate(found):
                if call.alone:
                    lone.append(dict(asdict(call), service_key=service, position=position, key=call.key))
                else:
                    others[service, call.scope_key].append(call)
        rows = [
            dict(_period(some), service_key=service, scope_key=scope, expires_at=expires_at, body=_packed(some))
            for (service, scope), some in others.items()
        ]
        if connection.scalar(_ANY_LONE) is not None:
            execute_many(connection, self._delete, key_parameters(sorted(calls)))
        execute_many(connection, self._insert, lone)
        execute_many(connection, _ADD_BATCH, rows)

    def lone_like(self, service: int, calls: Sequence[Response]) -> list[Response]:
        """Return the service's stored lone calls that may be the same as any of these."""
        with self._database.reading() as connection:
            if connection.scalar(_ANY_LONE) is None:
                return []
            return [
                Response(*row)
                for some in in_slices(list(_keys(calls)))
                for row in connection.execute(_LONE, {"keys": some, "service": service, **_period(calls)}).all()
            ]

    def others_like(self, service: int, calls: Sequence[Response]) -> list[Response]:
        """Return the service's other stored calls that may be the same as any of these, some as they once were."""
        keys, scopes = _keys(calls), {call.scope_key for call in calls}
        # An instrumentation makes no copies of its own calls.
        wanted = {"service": service, "scope": scopes.pop() if len(scopes) == 1 else None, **_period(calls)}
        with self._database.streaming() as connection:
            return [
                Response(*_PACKED.unpack_from(body, index * _PACKED.size))
                for body in connection.scalars(_BATCHES, wanted, execution_options=_FEW_AT_ONCE)
                for index, (id_key, usage_key) in enumerate(_PACKED_KEYS.iter_unpack(body))
                if (id_key or usage_key) in keys
            ]

    def expire(self, now: float) -> int:
        """Delete some of the shared rows that have expired, and return how many."""
        with self._database.reading() as connection:
            keys = connection.scalars(_EXPIRED, {"now": now}).all()
        if keys:
            with self._database.writing() as connection:
                connection.execute(batches.delete().where(among(batches.c.id, "keys")), {"keys": keys})
        return len(keys)


def erase_responses(connection: sa.Connection, trace_ids: Collection[bytes]) -> None:
    """Take the calls of these traces out of the rows that they share with others."""
    erased = set(trace_ids)
    rows = connection.execute(sa.select(batches.c.id, batches.c.body), execution_options=_FEW_AT_ONCE)
    changed = [key for key, body in rows if any(call[0] in erased for call in _PACKED.iter_unpack(body))]
    for key in sorted(changed):
        body = connection.scalar(sa.select(batches.c.body).where(batches.c.id == key).with_for_update()) or b""
        kept = _packed(Response(*call) for call in _PACKED.iter_unpack(body) if call[0] not in erased)
        connection.execute(batches.update().where(batches.c.id == key).values(body=kept))


def _packed(calls: Iterable[Response]) -> bytes:
    return b"".join(starmap(_PACKED.pack, map(astuple, calls)))


def _keys(calls: Sequence[Response]) -> set[int]:
    return {key for call in calls for key in (call.id_key, call.usage_key) if key}


def _period(calls: Sequence[Response]) -> dict[str, int]:
    return {"since": min([call.started_at for call in calls]), "until": max([call.ended_at for call in calls])}
