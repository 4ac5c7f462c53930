"""Reviews, kept apart from the invocations so that a rebuild cannot overwrite one."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from tracegrade.store.database import Database, in_slices
from tracegrade.store.invocations import split_id
from tracegrade.store.schema import reviews

Label = Literal["good", "bad"]


class ExpectedCall(msgspec.Struct, frozen=True):
    """A tool call that a reviewer says the agent should have made."""

    name: str
    args: dict[str, Any] = {}


class Review(msgspec.Struct, frozen=True, kw_only=True):
    """A person's label and corrections. It is stored as JSON: add fields with defaults, and rename none.

    Their marks on verdicts are in `Record.marks`, as they change its results.
    """

    label: Label | None = None
    note: str | None = None
    expected_response: str | None = None
    """None means not corrected."""
    expected_tool_calls: tuple[ExpectedCall, ...] | None = None
    """None means not corrected; empty means that no call is expected."""
    reviewed_at: datetime | None = None


_DECODER = msgspec.json.Decoder(Review)


class Reviews:
    """Reads and writes reviews by invocation id."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, ids: Collection[str]) -> dict[str, Review]:
        found: dict[str, Review] = {}
        with self._database.reading() as connection:
            for some in in_slices([split_id(each)[0] for each in ids]):
                found |= _decoded(connection, sa.select(reviews).where(reviews.c.trace_id.in_(some)))
        return {each: found[each] for each in ids if each in found}

    def labelled(self) -> dict[str, Review]:
        with self._database.reading() as connection:
            return _decoded(connection, sa.select(reviews).where(reviews.c.label.is_not(None)))

    def save(self, invocation_id: str, review: Review | None) -> None:
        """Like `put`, in a transaction of its own. It leaves the marks alone, which `workflows.reviews` changes."""
        with self._database.writing() as connection:
            self.put(connection, invocation_id, review)

    def put(self, connection: sa.Connection, invocation_id: str, review: Review | None) -> None:
        """Replace the invocation's review, or delete it."""
        if review is None:
            connection.execute(reviews.delete().where(_is(invocation_id)))
            return
        trace_id, span_id = split_id(invocation_id)
        row = {"trace_id": trace_id, "span_id": span_id, "label": review.label, "body": msgspec.json.encode(review)}
        connection.execute(self._database.upsert(reviews), row)

    def follow(self, connection: sa.Connection, new_ids: Mapping[str, str]) -> None:
        """Move reviews to the invocations that late data has put in their place. Of two, the first moves."""
        for old, new in new_ids.items():
            if not connection.execute(sa.select(reviews.c.label).where(_is(new))).first():
                connection.execute(reviews.update().where(_is(old)).values(span_id=split_id(new)[1]))


def _is(invocation_id: str) -> sa.ColumnElement[bool]:
    trace_id, span_id = split_id(invocation_id)
    return sa.and_(reviews.c.trace_id == trace_id, reviews.c.span_id == span_id)


def _decoded(connection: sa.Connection, query: sa.Select[Any]) -> dict[str, Review]:
    return {(row.trace_id + row.span_id).hex(): _DECODER.decode(row.body) for row in connection.execute(query)}
