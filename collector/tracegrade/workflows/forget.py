"""Erases traces, and all that was derived from their words."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from msgspec.structs import replace

from tracegrade.store.database import Database, in_slices
from tracegrade.store.duty import unseat
from tracegrade.store.inbox import State
from tracegrade.store.invocations import Invocations, session_of
from tracegrade.store.record import Record
from tracegrade.store.regression_records import Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.schema import chunks, invocations, jobs, parts, reviews, session_key_in
from tracegrade.store.search import service_keys_for
from tracegrade.store.space import release_space
from tracegrade.store.survey import service_keys

_MOST_SERVICES = 30_000


class Forgotten(NamedTuple):
    traces: int
    invocations: int


def traces_named(database: Database, session_id: str, service: str | None) -> list[bytes]:
    services = service_keys_for(service) if service else service_keys(database, _MOST_SERVICES)
    return _traces_of(database, [session_key_in(key, session_id) for key in services])


def _traces_of(database: Database, keys: Collection[int]) -> list[bytes]:
    query = sa.select(invocations.c.trace_id).where(invocations.c.session_key.in_(keys)).distinct()
    with database.reading() as connection:
        return list(connection.execute(query).scalars())


def forget(database: Database, trace_ids: Sequence[bytes]) -> Forgotten:
    records = [record for found in Invocations(database).in_traces(trace_ids).values() for record in found]
    # The spans of a conversation's other turns repeat these ones' words.
    siblings = _traces_of(database, {key for each in records if (key := session_of(each.invocation))})
    regression_store, erased = RegressionStore(database), set[bytes]()
    with database.writing() as connection:
        if database.is_sqlite:
            connection.exec_driver_sql("PRAGMA secure_delete = ON")
        # The detectors' worker holds regressions in memory, and would write back what is scrubbed here.
        unseat(connection, "detect")
        for some in in_slices(siblings):
            settled = parts.c.trace_id.in_(some), parts.c.state == State.SETTLED.value
            spent = set(connection.execute(parts.delete().where(*settled).returning(parts.c.trace_id)).scalars())
            orphaned = ~sa.exists().where(parts.c.trace_id == chunks.c.trace_id)
            connection.execute(chunks.delete().where(chunks.c.trace_id.in_(spent), orphaned))
        for some in in_slices(trace_ids):
            # Parts first: that voids the lease of a worker that is about to store one of them.
            for table in (parts, chunks, invocations, jobs, reviews):
                deletion = table.delete().where(table.c.trace_id.in_(some)).returning(table.c.trace_id)
                erased.update(connection.execute(deletion).scalars())
        scrubbed = ((each, _scrubbed(each, records)) for each in regression_store.regressions())
        regression_store.save_regressions(connection, [new for old, new in scrubbed if new != old])
    while release_space(database, wholly=True):
        pass
    if database.is_sqlite:
        with database.reading() as connection:
            database.run_sqlite_script(connection, "PRAGMA wal_checkpoint(TRUNCATE);")
    return Forgotten(len(erased), len(records))


def _scrubbed(regression: Regression, records: Sequence[Record]) -> Regression:
    ids = {record.invocation.id for record in records}
    quoted = [result.reason for record in records for result in record.results if result.reason]
    explanation = regression.explanation
    reasons = tuple(
        replace(each, example=None) if each.example and any(text.startswith(each.example) for text in quoted) else each
        for each in explanation.reasons
    )
    examples = tuple(each for each in explanation.examples if each not in ids)
    return replace(regression, explanation=replace(explanation, reasons=reasons, examples=examples))
