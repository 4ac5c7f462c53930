"""Finds the stored rows and the kept spans that belong to a user or a conversation, in order to erase them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import accumulate
from typing import NamedTuple

import re2
import sqlalchemy as sa

from tracegrade.store.compression import unpack
from tracegrade.store.database import Database, in_slices
from tracegrade.store.inbox import PartKey, State
from tracegrade.store.record import decode
from tracegrade.store.record_rows import KEY_AND_RECORD, ROWS_PER_READ, with_records
from tracegrade.store.schema import chunks, parts
from tracegrade.store.schema import invocations as table
from tracegrade.store.search_columns import user_key
from tracegrade.store.user_ids import user_in

_PARTS_PER_READ, _BYTES_PER_READ = 500, 8 << 20


class Owned(NamedTuple):
    """A turn, with its user and session."""

    trace_id: bytes
    service_key: int
    session_id: str | None
    user_id: str | None


def turns_where(database: Database, *chosen: sa.ColumnElement[bool]) -> Iterator[Owned]:
    query = sa.select(*KEY_AND_RECORD, table.c.service_key).where(*chosen).order_by(table.c.trace_id, table.c.span_id)
    after: list[sa.ColumnElement[bool]] = []
    while True:
        with database.reading() as connection:
            rows = connection.execute(query.where(*after).limit(ROWS_PER_READ)).all()
            for row, stored in with_records(connection, rows):
                turn = decode(stored).invocation
                yield Owned(row.trace_id, row.service_key, turn.session_id, user_in(turn))
        if len(rows) < ROWS_PER_READ:
            return
        after = [sa.tuple_(table.c.trace_id, table.c.span_id) > (rows[-1].trace_id, rows[-1].span_id)]


def turns_of_users(database: Database, user_ids: Collection[str]) -> Iterator[Owned]:
    return turns_where(database, table.c.user_key.in_(list(map(user_key, user_ids))))


def turns_of_sessions(database: Database, keys: Collection[int]) -> Iterator[Owned]:
    for some in in_slices(list(keys)):
        yield from turns_where(database, table.c.session_key.in_(some))


def ungraded_parts_holding(database: Database, needles: Collection[bytes]) -> set[PartKey]:
    """Return the parts whose bytes hold one of the `needles`, of those that stored invocations do not account for."""
    options = re2.Options()
    options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, 256 << 20
    pattern = re2.compile(b"|".join(b"".join(b"\\x%02x" % byte for byte in each) for each in needles), options)
    key = parts.c.trace_id, parts.c.service_key
    graded = sa.exists().where(table.c.trace_id == parts.c.trace_id, table.c.service_key == parts.c.service_key)
    query = sa.select(*key, parts.c.size).where((parts.c.state != State.SETTLED.value) | ~graded).order_by(*key)
    bodies = sa.select(chunks.c.trace_id, chunks.c.service_key, chunks.c.body)
    found: set[PartKey] = set()
    after: list[sa.ColumnElement[bool]] = []
    with database.reading() as connection:
        while rows := connection.execute(query.where(*after).limit(_PARTS_PER_READ)).all():
            sizes = accumulate(row.size for row in rows)
            rows = rows[: max(1, sum(size <= _BYTES_PER_READ for size in sizes))]
            own = bodies.where(chunks.c.trace_id.in_({row.trace_id for row in rows}))
            found.update(
                (trace, service) for trace, service, body in connection.execute(own) if pattern.search(unpack(body))
            )
            after = [sa.tuple_(*key) > tuple(rows[-1][:2])]
    return found
