"""Reads and writes stored invocations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from tracegrade.store.abridged_turns import AbridgedTurns
from tracegrade.store.database import Database, among, execute_many, in_slices
from tracegrade.store.record import Record, Words, decode, decode_words, encode
from tracegrade.store.record import split_id as split_id
from tracegrade.store.record_rows import (
    KEY_AND_RECORD,
    among_keys,
    light_sample,
    sampled,
    stored_with_ids,
    with_records,
)
from tracegrade.store.schema import invocations as table
from tracegrade.store.schema import service_key, session_key
from tracegrade.store.search_columns import column_text, search_columns
from tracegrade.store.verdicts import verdicts_of
from tracegrade_evals import Invocation

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_SESSION_ROWS_AT_ONCE = 5000
_APART_FROM_RESULTS = {"trace_id", "span_id", "abridged", "digest"}
_LOCKED_RECORDS = sa.select(table.c.record).order_by(*table.primary_key.columns).with_for_update()
_IN_TRACES = sa.select(table.c.trace_id, table.c.record).where(among(table.c.trace_id, "traces"))
_SESSION_ENTRIES = sa.select(
    table.c.session_key, table.c.started_at, table.c.trace_id, table.c.span_id, table.c.revision, table.c.needs_earlier
).where(among(table.c.session_key, "sessions"), table.c.started_at <= sa.bindparam("until", type_=sa.BigInteger))
_ALL_ENTRIES = _SESSION_ENTRIES.limit(_SESSION_ROWS_AT_ONCE)


class SessionEntry(NamedTuple):
    """An invocation's place in its session. These sort in the order of the conversation."""

    started_at: int
    id: str
    revision: int
    needs_earlier: bool


def microseconds(moment: datetime | None) -> int:
    return (moment - _EPOCH) // _MICROSECOND if moment else 0


def moment_at(count: int) -> datetime:
    return _EPOCH + count * _MICROSECOND


def session_of(invocation: Invocation) -> int | None:
    return session_key(invocation.service, invocation.session_id) if invocation.session_id else None


def tool_mark(name: str) -> str:
    return (column_text(name) or "").replace("|", "\ufffd")


def row_of(record: Record, encoded: bytes | None = None) -> dict[str, Any]:
    """Encode a record, unless that is given. This is apart from `save`, which holds the write lock."""
    invocation = record.invocation
    trace_id, span_id = split_id(invocation.id)
    return {
        "trace_id": trace_id,
        "span_id": span_id,
        "service_key": service_key(invocation.service),
        "session_key": session_of(invocation),
        "started_at": microseconds(invocation.started_at),
        "received_at": record.received_at,
        "backfill_at": record.backfill_at,
        "revision": record.revision,
        "needs_earlier": record.needs_earlier,
        "failed": any(result.failed for result in record.results),
        "service": column_text(invocation.service),
        "environment": column_text(invocation.environment),
        "agent": column_text(invocation.agent),
        "version": column_text(invocation.version),
        "verdicts": verdicts_of(record),
        "tools": "|" + "".join({f"{tool_mark(call.name)}|": None for call in invocation.tool_calls}),
        "record": encoded or encode(record),
        "abridged": None,
        "digest": None,
        **search_columns(record),
    }


class Invocations:
    """Reads and writes invocation records by id, trace or session."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.abridged = AbridgedTurns(database)
        self._save = database.upsert(table, keep=["topic"])
        self._save_results = database.upsert(table, keep=["topic", "abridged", "digest"])

    def save(self, connection: sa.Connection, rows: Sequence[dict[str, Any]]) -> None:
        execute_many(connection, self._save, rows)

    def save_results(self, connection: sa.Connection, locked: Iterable[Record]) -> None:
        """Write records whose turns are as they were read, and so keep their abridged forms."""
        execute_many(connection, self._save_results, list(map(row_of, locked)))

    def update_results(self, connection: sa.Connection, expected: Record, row: dict[str, Any]) -> bool:
        """Write the row's results if the stored record is still `expected`, and say whether it was.

        A locked row counts as changed. Never waiting for a lock means never deadlocking with a worker.
        """
        same_row = sa.and_(table.c.trace_id == row["trace_id"], table.c.span_id == row["span_id"])
        stored = connection.scalar(sa.select(table.c.record).where(same_row).with_for_update(skip_locked=True))
        if stored is None or decode(stored) != expected:
            return False
        changes = {name: value for name, value in row.items() if name not in _APART_FROM_RESULTS}
        connection.execute(table.update().where(same_row), changes)
        return True

    def delete(self, connection: sa.Connection, ids: Collection[str]) -> None:
        for trace_id, span_id in map(split_id, ids):
            connection.execute(table.delete().where(table.c.trace_id == trace_id, table.c.span_id == span_id))

    def in_traces(self, trace_ids: Sequence[bytes]) -> dict[bytes, list[Record]]:
        found = defaultdict(list)
        with self._database.reading() as connection:
            for some in in_slices(trace_ids):
                for trace_id, record in connection.execute(_IN_TRACES, {"traces": some}).all():
                    found[trace_id].append(decode(record))
        return found

    def with_ids(self, ids: Iterable[str]) -> dict[str, Record]:
        return _by_id(map(decode, stored_with_ids(self._database, ids)))

    def sample_with_ids(self, ids: Iterable[str]) -> Iterator[Record]:
        """Like `with_ids`, but each record is read when it is asked for, and of very large ones only the first."""
        return map(decode, sampled(stored_with_ids(self._database, ids)))

    def light_with_ids(self, ids: Iterable[str]) -> dict[str, Record]:
        """Like `with_ids`, for a caller that keeps many records, stores none, and reads no long result."""
        return _by_id(light_sample(stored_with_ids(self._database, ids)))

    def words_before(self, service: str | None, before: tuple[int, str], limit: int) -> list[tuple[int, str, Words]]:
        """Return the start, id and words of a service's invocations before a start and id, the newest first."""
        order = table.c.started_at, table.c.trace_id, table.c.span_id
        query = sa.select(table.c.started_at, *KEY_AND_RECORD).where(table.c.service_key == service_key(service))
        query = query.where(table.c.started_at <= before[0], sa.tuple_(*order) < (before[0], *split_id(before[1])))
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(*(column.desc() for column in order)).limit(limit)).all()
            found = with_records(connection, rows)
            return [(row.started_at, (row.trace_id + row.span_id).hex(), decode_words(each)) for row, each in found]

    def lock(self, connection: sa.Connection, ids: Collection[str]) -> dict[str, Record]:
        """Read records in order to change them in this transaction."""
        found: dict[str, Record] = {}
        for some in in_slices(list(map(split_id, ids))):
            found |= _by_id(map(decode, connection.scalars(_LOCKED_RECORDS.where(*among_keys(some))).all()))
        return {each: found[each] for each in ids if each in found}

    def get(self, invocation_id: str) -> Record | None:
        """Find an invocation by its id, or by one that it used to have."""
        try:
            trace_id, _ = split_id(invocation_id)
        except ValueError:
            return None
        wanted = invocation_id.lower()
        candidates = self.in_traces([trace_id])[trace_id]
        return next((r for r in candidates if wanted == r.invocation.id or wanted in r.former_ids), None)

    def traces_in_sessions(self, sessions: Collection[int]) -> list[bytes]:
        query = sa.select(table.c.trace_id).where(table.c.session_key.in_(sessions)).distinct()
        with self._database.reading() as connection:
            return list(connection.scalars(query))

    def in_sessions(
        self, sessions: Sequence[int], latest: int, until: int = 2**63 - 1
    ) -> dict[int, list[SessionEntry]]:
        """Return each session's invocations, oldest first: all of them, or at least the `latest`."""
        found = defaultdict(list)
        with self._database.reading() as connection:
            for some in in_slices(sessions):
                rows = connection.execute(_ALL_ENTRIES, {"sessions": some, "until": until}).all()
                if len(rows) == _SESSION_ROWS_AT_ONCE:  # Some agents give all their traffic one session id.
                    newest = _SESSION_ENTRIES.order_by(table.c.started_at.desc()).limit(latest)
                    rows = [r for key in some for r in connection.execute(newest, {"sessions": [key], "until": until})]
                for key, started_at, trace_id, span_id, revision, needs_earlier in rows:
                    found[key].append(SessionEntry(started_at, (trace_id + span_id).hex(), revision, needs_earlier))
        return {key: sorted(entries) for key, entries in found.items()}


def _by_id(records: Iterable[Record]) -> dict[str, Record]:
    return {each.invocation.id or "": each for each in records}
