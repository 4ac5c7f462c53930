"""Erases traces, and all that was derived from their words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tracegrade.store.database import Database
from tracegrade.store.deletion import erase_traces
from tracegrade.store.invocations import Invocations, session_of
from tracegrade.store.leases import revoke_leader
from tracegrade.store.record import Record
from tracegrade.store.regression_records import Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.schema import session_key_in
from tracegrade.store.search import service_keys_for
from tracegrade.store.space import purge_deleted
from tracegrade.store.survey import service_keys

_MAX_SERVICES = 30_000


class Erased(NamedTuple):
    """How much was erased."""

    traces: int
    invocations: int


def traces_of_session(database: Database, session_id: str, service: str | None) -> list[bytes]:
    services = service_keys_for(service) if service else service_keys(database, _MAX_SERVICES)
    return Invocations(database).traces_in_sessions([session_key_in(key, session_id) for key in services])


def forget(database: Database, trace_ids: Sequence[bytes]) -> Erased:
    records = [record for found in Invocations(database).in_traces(trace_ids).values() for record in found]
    # The spans of the conversations' other turns go too, because their prompts repeat these turns.
    siblings = Invocations(database).traces_in_sessions(
        {key for each in records if (key := session_of(each.invocation))}
    )
    regression_store = RegressionStore(database)
    with database.writing() as connection:
        # The detectors' worker holds regressions in memory, and would write back what is scrubbed here.
        revoke_leader(connection, "detect")
        erased = erase_traces(database, connection, trace_ids, related=siblings)
        scrubbed = ((each, _scrubbed(each, records)) for each in regression_store.regressions())
        regression_store.save_regressions(connection, [new for old, new in scrubbed if new != old])
    purge_deleted(database)
    return Erased(erased, len(records))


def _scrubbed(regression: Regression, records: Sequence[Record]) -> Regression:
    """Return the regression without the examples and quoted reasons that come from these records."""
    ids = {record.invocation.id for record in records}
    quoted = [result.reason for record in records for result in record.results if result.reason]
    explanation = regression.explanation
    reasons = tuple(
        replace(each, example=None) if each.example and any(text.startswith(each.example) for text in quoted) else each
        for each in explanation.reasons
    )
    examples = tuple(each for each in explanation.examples if each not in ids)
    return replace(regression, explanation=replace(explanation, reasons=reasons, examples=examples))
