"""Erases traces, and all that was derived from their words."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import NamedTuple

from msgspec.structs import replace

from tracegrade.assembly.request_words import request_of
from tracegrade.regression.kind_names import erase_names
from tracegrade.store.database import Database
from tracegrade.store.deletion import erase_traces
from tracegrade.store.invocations import Invocations, session_of
from tracegrade.store.leases import revoke_leader
from tracegrade.store.outside_scores import erase_scores
from tracegrade.store.quotes import Quotes
from tracegrade.store.regression_records import Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.review_queues import ReviewQueues
from tracegrade.store.schema import session_key_in
from tracegrade.store.score_queue import erase_requests
from tracegrade.store.search import service_keys_for
from tracegrade.store.space import purge_deleted
from tracegrade.store.survey import service_keys

_MAX_SERVICES = 30_000


class Erased(NamedTuple):
    """How much was erased."""

    traces: int
    invocations: int
    purged: bool
    """False while a reader keeps the erased bytes in a SQLite store's files."""


def traces_of_session(database: Database, session_id: str, service: str | None) -> list[bytes]:
    services = service_keys_for(service) if service else service_keys(database, _MAX_SERVICES)
    return Invocations(database).traces_in_sessions([session_key_in(key, session_id) for key in services])


def forget(database: Database, trace_ids: Sequence[bytes], session_id: str | None = None) -> Erased:
    """Erase the traces, and the scores that still wait for them or for that session."""
    if session_id:
        with database.writing() as connection:
            erase_scores(connection, [session_id])
    records = [record for found in Invocations(database).in_traces(trace_ids).values() for record in found]
    # The spans of the conversations' other turns go too, because their prompts repeat these turns.
    siblings = Invocations(database).traces_in_sessions(
        {key for each in records if (key := session_of(each.invocation))}
    )
    ids = {record.invocation.id for record in records}
    requests = [set(request.words) for each in records if (request := request_of(each.invocation))]
    # The records show which words to erase, so they go last, and an interrupted run can be repeated.
    with database.writing() as connection:
        revoke_leader(connection, "detect")
        erase_requests(connection, ids)
    # A queue keeps its filter, which may be a search for the user's name.
    ReviewQueues(database).erase(ids, {*(each.hex() for each in trace_ids), *filter(None, [session_id])})
    erase_names(
        database, lambda kind: any(2 * len(words.intersection(kind.name)) > len(kind.name) for words in requests)
    )
    with database.writing() as connection:
        # The detectors' worker holds regressions in memory, and would write back what is erased here.
        revoke_leader(connection, "detect")
        erased = erase_traces(connection, trace_ids, related=siblings)
        store = RegressionStore(database)
        citing = [each for each in store.regressions() if ids.intersection(each.explanation.examples)]
        store.save_regressions(connection, [_without_examples(each, ids) for each in citing])
    Quotes(database).remove_orphans()
    return Erased(erased, len(records), purge_deleted(database))


def _without_examples(regression: Regression, ids: Set[str | None]) -> Regression:
    examples = tuple(each for each in regression.explanation.examples if each not in ids)
    return replace(regression, explanation=replace(regression.explanation, examples=examples))
