"""The order in which invocations are listed, and the cursors that name a place in it."""

from __future__ import annotations

import math
from typing import Any

import sqlalchemy as sa

from tracegrade.errors import InputError
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import split_id
from tracegrade.store.schema import filed_at
from tracegrade.store.schema import invocations as table


def order_of(wanted: Filter) -> list[sa.ColumnElement[Any]]:
    return [*([filed_at] if _by_period(wanted) else []), table.c.started_at, table.c.trace_id, table.c.span_id]


def cursor_at(row: Any, wanted: Filter) -> str:
    return f"{f'{row.ordered_by}_' if _by_period(wanted) else ''}{row.started_at}_{(row.trace_id + row.span_id).hex()}"


def read_cursor(cursor: str, wanted: Filter) -> tuple[Any, ...]:
    try:
        *filed, started_at, invocation_id = cursor.split("_")
        in_range = all(math.isfinite(float(at)) for at in filed) and abs(int(started_at)) < 2**63
        if len(filed) == _by_period(wanted) and in_range:
            return (*map(float, filed), int(started_at), *split_id(invocation_id))
    except ValueError:
        pass
    raise InputError("cursor must be the next_cursor of an earlier reply")


def beyond(cursor: str, wanted: Filter, oldest_first: bool) -> tuple[sa.ColumnElement[bool], ...]:
    order, after = order_of(wanted), read_cursor(cursor, wanted)
    # The plain comparison lets both databases start from the index.
    if oldest_first:
        return order[0] >= after[0], sa.tuple_(*order) > after
    return order[0] <= after[0], sa.tuple_(*order) < after


def _by_period(wanted: Filter) -> bool:
    """Say whether to read in the order of the period's own index, so that no page has to sort all of it."""
    return bool(wanted.since or wanted.until) and not (wanted.session_id or wanted.trace_id)
