"""Deletes invocations for retention, and erases whole traces on request."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from tracegrade.store.database import in_slices
from tracegrade.store.inbox import State
from tracegrade.store.outside_scores import erase_scores
from tracegrade.store.responses import erase_responses
from tracegrade.store.schema import chunks, invocations, jobs, parts, responses, reviews
from tracegrade.store.space import INVOCATION_OVERHEAD

_UNREVIEWED = ~sa.exists().where(
    reviews.c.trace_id == invocations.c.trace_id, reviews.c.span_id == invocations.c.span_id
)


class Deletable(NamedTuple):
    """An invocation that retention may delete. These sort oldest first."""

    received_at: float
    trace_id: bytes
    span_id: bytes
    size: int
    """Roughly the bytes that deleting it frees."""

    @property
    def id(self) -> str:
        return (self.trace_id + self.span_id).hex()


def oldest_unreviewed(
    connection: sa.Connection, service_key: int, failed: bool, since: float, before: float, limit: int
) -> list[Deletable]:
    """Return a service's failed, or other, invocations that arrived in the period and have no review."""
    column = invocations.c
    size = sa.func.length(column.record) + sa.func.coalesce(sa.func.length(column.digest), 0) + INVOCATION_OVERHEAD
    query = sa.select(column.received_at, column.trace_id, column.span_id, size).where(_deletable(failed))
    query = query.where(column.service_key == service_key, column.received_at >= since, column.received_at < before)
    return [Deletable(*row) for row in connection.execute(query.order_by(column.received_at).limit(limit))]


def reviewed_ids(connection: sa.Connection) -> set[str]:
    rows = connection.execute(sa.select(reviews.c.trace_id, reviews.c.span_id))
    return {(trace_id + span_id).hex() for trace_id, span_id in rows}


def delete_unreviewed(connection: sa.Connection, rows: Iterable[Deletable], failed: bool) -> None:
    """Delete the invocations, except any that a review or a slow evaluator has changed since they were chosen."""
    this_row = invocations.c.trace_id == sa.bindparam("trace"), invocations.c.span_id == sa.bindparam("span")
    keys = [{"trace": trace, "span": span} for trace, span in sorted((row.trace_id, row.span_id) for row in rows)]
    connection.execute(invocations.delete().where(*this_row, _deletable(failed)), keys)


def erase_traces(connection: sa.Connection, trace_ids: Sequence[bytes], related: Sequence[bytes]) -> int:
    """Erase all rows of the traces, and the spans of `related` ones that are already graded.

    Returns how many of the traces were stored.
    """
    graded: set[bytes] = set()
    for some in in_slices(related):
        settled = parts.c.trace_id.in_(some), parts.c.state == State.SETTLED.value
        deleted = set(connection.scalars(parts.delete().where(*settled).returning(parts.c.trace_id)))
        orphaned = ~sa.exists().where(parts.c.trace_id == chunks.c.trace_id)
        connection.execute(chunks.delete().where(chunks.c.trace_id.in_(deleted), orphaned))
        connection.execute(responses.delete().where(responses.c.trace_id.in_(deleted)))
        graded |= deleted
    erase_scores(connection, trace_ids)
    erased: set[bytes] = set()
    for some in in_slices(trace_ids):
        # Parts go first, which ends the lease of a worker that is about to store one of them.
        for table in (parts, chunks, responses, invocations, jobs, reviews):
            deletion = table.delete().where(table.c.trace_id.in_(some)).returning(table.c.trace_id)
            erased.update(connection.scalars(deletion))
    erase_responses(connection, [*trace_ids, *graded])
    return len(erased)


def _deletable(failed: bool) -> sa.ColumnElement[bool]:
    # The cast hides the index on `failed`, so that the planners use the one in order of arrival.
    return (sa.cast(invocations.c.failed, sa.Integer) == int(failed)) & _UNREVIEWED
