"""The model calls of the parts that are still kept, by which a call's copy in another trace is found."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from tracegrade.store.database import Database, among, execute_many, in_slices
from tracegrade.store.inbox import PartKey, by_key, key_parameters
from tracegrade.store.schema import responses as table


class Response(NamedTuple):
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


_MATCHING = sa.select(*(table.c[name] for name in Response._fields)).where(
    among(table.c.key, "keys"),
    table.c.service_key == sa.bindparam("service"),
    table.c.started_at <= sa.bindparam("until"),
    table.c.ended_at >= sa.bindparam("since"),
)
_MATCHING_ALONE = _MATCHING.where(table.c.alone)


class Responses:
    """Reads and writes the model calls of parts. They are deleted with their part."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = database.insert(table).on_conflict_do_nothing()
        self._delete = table.delete().where(by_key(table))

    def save(
        self, connection: sa.Connection, calls: Mapping[PartKey, Sequence[Response]], rebuilt: Collection[PartKey]
    ) -> None:
        """Write each part's calls, in place of the earlier ones for the parts in `rebuilt`."""
        execute_many(connection, self._delete, key_parameters(sorted(rebuilt)))
        rows = [
            dict(zip(Response._fields, call, strict=True), service_key=service, position=position, key=call.key)
            for (_, service), found in calls.items()
            for position, call in enumerate(found)
        ]
        execute_many(connection, self._insert, rows)

    def matching(self, service: int, calls: Sequence[Response], *, alone: bool = False) -> list[Response]:
        """Return the service's stored calls, or only its lone ones, that may be the same as any of these."""
        query = _MATCHING_ALONE if alone else _MATCHING
        period = {"since": min(c.started_at for c in calls), "until": max(c.ended_at for c in calls)}
        keys = list({key for call in calls for key in (call.id_key, call.usage_key) if key})
        with self._database.reading() as connection:
            return [
                Response(*row)
                for some in in_slices(keys)
                for row in connection.execute(query, {"keys": some, "service": service, **period}).all()
            ]
