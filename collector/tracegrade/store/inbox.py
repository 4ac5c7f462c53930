"""Received spans and log records, kept by part until no more late data is expected."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from operator import attrgetter
from typing import Any

import msgspec
import sqlalchemy as sa

from tracegrade.config.model import Limits
from tracegrade.store.compression import unpack
from tracegrade.store.database import Database, among, execute_many, in_slices
from tracegrade.store.schema import chunks, key_of, parts, responses

PartKey = tuple[bytes, int]
"""A trace id and a service key."""
EncodedGroup = tuple[bytes, bytes, list[bytes]]
"""An encoded resource, an encoded scope, and the encoded spans or log records that share them."""

CHUNK_OVERHEAD = 400
"""Roughly the bytes that a chunk takes beside its body, with its part."""
_WAIT_PER_AGE = 0.1
_GROUPS = msgspec.msgpack.Decoder(list[EncodedGroup])
_CHUNKS_OF_PARTS = sa.select(chunks.c.trace_id, chunks.c.service_key, chunks.c.is_logs, chunks.c.body).where(
    among(chunks.c.trace_id, "traces"), chunks.c.is_logs | among(chunks.c.service_key, "services")
)


class State(IntEnum):
    """What happens to a part at its `wake_at`."""

    SETTLED = 0
    """It is deleted."""
    WAITING = 1
    """It can be claimed."""
    LEASED = 2
    """The lease expires, and it can be claimed again."""
    SET_ASIDE = 3
    """It is deleted. It failed every attempt, and was kept for inspection."""


class Arrival(msgspec.Struct, frozen=True, gc=False):
    """A compressed chunk ready to be written, with what its part's row needs to know of it."""

    key: PartKey
    at: float
    body: bytes
    size: int
    is_logs: bool
    has_root: bool
    has_agent: bool
    items: int
    truncated: bool
    ends_turn: bool = False
    """It holds the end of a turn, which can be graded before the root arrives."""

    @property
    def spans(self) -> int:
        return 0 if self.is_logs else self.items


@dataclass(slots=True)
class Contents:
    """A part's spans, and its trace's log records. They stay compressed until asked for, to save memory."""

    span_chunks: list[bytes] = field(default_factory=list)
    log_chunks: list[bytes] = field(default_factory=list)

    def spans(self) -> list[EncodedGroup]:
        return _unpacked(self.span_chunks)

    def logs(self) -> list[EncodedGroup]:
        return _unpacked(self.log_chunks)


class Inbox:
    """The stored chunks, grouped into parts. A part is one service's share of one trace."""

    def __init__(
        self, database: Database, grace_seconds: float, idle_seconds: float, limits: Limits | None = None
    ) -> None:
        self._database, self._limits = database, limits or Limits()
        self._grace, self._idle = grace_seconds, idle_seconds
        add_chunk = database.insert(chunks).on_conflict_do_nothing()
        self._add_chunks = add_chunk
        self._add_chunks_returning_keys = add_chunk.returning(*chunks.primary_key.columns)
        insert = database.insert(parts)
        new = insert.excluded
        has_root, has_agent = parts.c.has_root | new.has_root, parts.c.has_agent | new.has_agent
        size, spans = parts.c.size + new.size, parts.c.spans + new.spans
        add_parts = partial(
            insert.on_conflict_do_update,
            index_elements=parts.primary_key.columns,
            set_={
                **self._rescheduled(new.last_at, has_root, has_agent, new.wake_at),
                "has_root": has_root,
                "has_agent": has_agent,
                "size": size,
                "spans": spans,
                "cut": parts.c.cut | new.cut,
            },
        )
        self._add_parts = add_parts()
        self._add_parts_within_limits = add_parts(where=~self._is_over_limit(size, spans))
        self._deletions = [table.delete().where(by_key(table)) for table in (chunks, responses, parts)]
        self._over_limit = sa.select(parts.c.trace_id, parts.c.service_key, parts.c.size, parts.c.spans).where(
            among(parts.c.trace_id, "traces"), self._is_over_limit(parts.c.size, parts.c.spans)
        )

    def add(self, arrivals: Sequence[Arrival]) -> set[bytes]:
        """Commit the chunks, and restart the clocks of the parts that gained one.

        Returns the bodies of those that were left out, because their part would be over a limit.
        """
        # Parts and chunks both go in key order, so that concurrent writers take their row locks alike.
        by_identity = {(*each.key, key_of(each.body)): each for each in sorted(arrivals, key=attrgetter("key"))}
        if not by_identity:
            return set()
        rows = [
            {"trace_id": trace_id, "service_key": service, "digest": digest, "is_logs": each.is_logs, "body": each.body}
            for (trace_id, service, digest), each in sorted(by_identity.items())
        ]
        # A second delivery or a part over a limit is rare, and only then is it worth asking which rows those are.
        new = list(by_identity.values())
        if not self._is_over_limit(max([each.size for each in new]), max([each.spans for each in new])):
            with self._database.writing() as connection:
                all_new = execute_many(connection, self._add_chunks, rows) == len(new)
                if all_new and self._add_to_parts(connection, self._add_parts_within_limits, new) == len(new):
                    return set()
                connection.rollback()
        with self._database.writing() as connection:
            inserted = set(map(tuple, connection.execute(self._add_chunks_returning_keys, rows)))
            new = [each for key, each in by_identity.items() if key in inserted]
            self._add_to_parts(connection, self._add_parts, new)
            return self._delete_over_limit(connection, new)

    def _is_over_limit(self, size: Any, spans: Any) -> Any:
        """Takes numbers or SQL expressions."""
        return (size > self._limits.trace_bytes) | (spans > self._limits.trace_spans)

    def _add_to_parts(self, connection: sa.Connection, upsert: sa.Insert, new: Sequence[Arrival]) -> int:
        """Add the arrivals to their parts' rows, and return how many the statement took."""
        taken = execute_many(connection, upsert, [self._part_row(arrival) for arrival in new])
        # A logger is often set up without the tracer's resource, so logs wake every service in their trace.
        for some in in_slices([arrival for arrival in new if arrival.is_logs]):
            at = sa.literal(max(arrival.at for arrival in some), sa.Double)
            in_traces = parts.c.trace_id.in_([arrival.key[0] for arrival in some])
            rescheduled = self._rescheduled(at, parts.c.has_root, parts.c.has_agent, at + self._idle)
            connection.execute(parts.update().where(in_traces, parts.c.has_agent).values(rescheduled))
        return taken

    def _delete_over_limit(self, connection: sa.Connection, new: Sequence[Arrival]) -> set[bytes]:
        """Delete new chunks that put a part over a limit. After the write, the check sees other replicas' too."""
        over_limit = set()
        for some in in_slices(list({arrival.key[0] for arrival in new})):
            for trace_id, service, size, spans in connection.execute(self._over_limit, {"traces": some}).all():
                key = key_parameters([(trace_id, service)])[0]
                for arrival in reversed([each for each in new if each.key == (trace_id, service)]):
                    if self._is_over_limit(size, spans):
                        size, spans = size - arrival.size, spans - arrival.spans
                        over_limit.add(arrival.body)
                        chosen = chunks.c.digest == key_of(arrival.body)
                        connection.execute(chunks.delete().where(by_key(chunks), chosen), key)
                        connection.execute(
                            parts.update().where(by_key(parts)).values(size=size, spans=spans, cut=True), key
                        )
        return over_limit

    def read(self, keys: Sequence[PartKey]) -> dict[PartKey, Contents]:
        found = {key: Contents() for key in keys}
        by_trace = defaultdict(list)
        for key, contents in found.items():
            by_trace[key[0]].append(contents)
        wanted = {"traces": list(by_trace), "services": list({service for _, service in keys})}
        with self._database.reading() as connection:
            rows = connection.execute(_CHUNKS_OF_PARTS, wanted).all()
        for trace_id, service, is_logs, body in rows:
            if is_logs:
                for contents in by_trace[trace_id]:
                    contents.log_chunks.append(body)
            elif (trace_id, service) in found:
                found[trace_id, service].span_chunks.append(body)
        return found

    def expire(self, now: float, limit: int = 2000) -> int:
        """Delete up to `limit` parts that expect no more data, and return how many."""
        due = (
            sa.select(parts.c.trace_id, parts.c.service_key)
            .where(parts.c.state.in_([State.SETTLED, State.SET_ASIDE]), parts.c.wake_at <= now)
            .limit(limit)
        )
        with self._database.reading() as connection:
            if connection.execute(due.limit(1)).first() is None:
                return 0
        with self._database.writing() as connection:
            keys = key_parameters(
                [(row[0], row[1]) for row in connection.execute(due.with_for_update(skip_locked=True))]
            )
            for deletion in self._deletions:
                execute_many(connection, deletion, keys)
        return len(keys)

    def expire_early(self, limit: int, max_bytes: int) -> int:
        """Delete the settled parts that have least time left, to make room. Returns roughly the bytes freed."""
        query = sa.select(parts.c.trace_id, parts.c.service_key).where(parts.c.state == State.SETTLED.value)
        query = query.order_by(parts.c.wake_at).limit(limit).with_for_update(skip_locked=True)
        deletion = chunks.delete().where(by_key(chunks)).returning(sa.func.length(chunks.c.body))
        freed = 0
        with self._database.writing() as connection:
            for key in key_parameters([(row[0], row[1]) for row in connection.execute(query)]):
                if freed < max_bytes:
                    freed += CHUNK_OVERHEAD + sum(connection.execute(deletion, key).scalars())
                    for table in (responses, parts):
                        connection.execute(table.delete().where(by_key(table)), key)
        return freed

    def _part_row(self, arrival: Arrival) -> dict[str, Any]:
        ready = (arrival.has_root and arrival.has_agent) or arrival.ends_turn
        return {
            "trace_id": arrival.key[0],
            "service_key": arrival.key[1],
            "state": int(State.WAITING if arrival.has_agent else State.SETTLED),
            "wake_at": arrival.at + (self._grace if ready else self._idle),
            "first_at": arrival.at,
            "last_at": arrival.at,
            "has_root": arrival.has_root,
            "has_agent": arrival.has_agent,
            "size": arrival.size,
            "spans": arrival.spans,
            "cut": arrival.truncated,
            "lease": None,
            "attempts": 0,
        }

    def _rescheduled(self, at: Any, has_root: Any, has_agent: Any, asked: Any) -> dict[str, Any]:
        """Return the columns that reschedule a part. Its lease is revoked, as the holder has not seen the new data.

        A part with no root may be a conversation that is still going. It wakes at the time that the new data `asked`
        for, or sooner if it is old enough to hold a finished turn, and further data does not put that off.
        """
        grace, idle = sa.literal(self._grace, sa.Double), sa.literal(self._idle, sa.Double)
        # Waiting a share of its age keeps the rebuilds of a long run few.
        age = at - parts.c.first_at
        share = age * _WAIT_PER_AGE
        early = sa.case(
            (asked < at + idle, asked),
            ((age <= grace) | (share >= idle), at + idle),
            (share < grace, at + grace),
            else_=at + share,
        )
        due = (parts.c.state == State.WAITING.value) & (parts.c.wake_at < parts.c.last_at + idle)
        wake_at = sa.case(
            (~has_agent, at + idle),
            (has_root | (parts.c.state == State.LEASED.value), at + grace),
            (due & (parts.c.wake_at < early), parts.c.wake_at),
            else_=early,
        )
        return {
            "state": sa.case((has_agent, State.WAITING.value), else_=State.SETTLED.value),
            "wake_at": wake_at,
            "last_at": at,
            "lease": None,
            "attempts": 0,
        }


def _unpacked(bodies: Sequence[bytes]) -> list[EncodedGroup]:
    return [group for body in bodies for group in _GROUPS.decode(unpack(body))]


def by_key(table: sa.Table) -> sa.ColumnElement[bool]:
    """Match the part that a row of `key_parameters` names."""
    return (table.c.trace_id == sa.bindparam("trace")) & (table.c.service_key == sa.bindparam("service"))


def key_parameters(keys: Sequence[PartKey]) -> list[dict[str, Any]]:
    return [{"trace": trace_id, "service": service} for trace_id, service in keys]
