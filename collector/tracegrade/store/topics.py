"""Notes on each stored invocation the topic of its request, so that a list has the turns that the rollups counted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from tracegrade.store.database import Database, among, execute_many, in_slices
from tracegrade.store.invocations import split_id
from tracegrade.store.record_rows import BY_KEY
from tracegrade.store.schema import invocations as table
from tracegrade.store.score_queue import Observation

_STORED = sa.select(table.c.trace_id, table.c.span_id, table.c.topic).where(among(table.c.trace_id, "traces"))
_UNLOCKED = _STORED.with_for_update(skip_locked=True)
_SET = table.update().where(BY_KEY).values(topic=sa.bindparam("new"))


def settle_topics(database: Database, observations: Sequence[Observation]) -> dict[str, int]:
    """Give each late observation the topic that its turn was counted under, and return the topics to store, by id."""
    new = {each.id: each.topic or 0 for each in observations if each.id and not each.late}
    late = [(each.id, each) for each in observations if each.id and each.late]
    stored = {}
    with database.reading() as connection:
        for some in in_slices([split_id(invocation_id)[0] for invocation_id, _ in late]):
            for trace_id, span_id, topic in connection.execute(_STORED, {"traces": some}):
                stored[(trace_id + span_id).hex()] = topic
    for invocation_id, each in late:
        known = stored.get(invocation_id)
        each.topic = new.setdefault(invocation_id, each.topic or 0) if known is None else new.get(invocation_id, known)
    return new


def save_topics(connection: sa.Connection, topics: Mapping[str, int]) -> None:
    """A locked row is left out, as waiting could deadlock with a worker. Its next observation sets it."""
    rows = {split_id(invocation_id): topic for invocation_id, topic in topics.items()}
    if connection.dialect.name != "sqlite":
        traces = in_slices([trace_id for trace_id, _ in rows])
        free = {(t, s) for some in traces for t, s, _ in connection.execute(_UNLOCKED, {"traces": some})}
        rows = {key: topic for key, topic in rows.items() if key in free}
    execute_many(connection, _SET, [{"trace": t, "span": s, "new": topic} for (t, s), topic in rows.items()])
