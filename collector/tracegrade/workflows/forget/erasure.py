"""Erases traces, and all that was derived from their words."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import NamedTuple

from msgspec.structs import replace

from tracegrade.assembly.request_words import request_of
from tracegrade.regression.kind_names import erase_names
from tracegrade.store.database import Database, in_slices
from tracegrade.store.deletion import erase_traces
from tracegrade.store.invocations import Invocations, session_of
from tracegrade.store.leases import revoke_leader
from tracegrade.store.outside_scores import erase_scores
from tracegrade.store.quotes import Quotes
from tracegrade.store.regression_records import Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.review_queues import ReviewQueues
from tracegrade.store.score_queue import erase_requests
from tracegrade.store.space import purge_deleted


class Erased(NamedTuple):
    """How much was erased."""

    traces: int
    invocations: int
    purged: bool
    """False while a reader keeps the erased bytes in a SQLite store's files."""


def forget(database: Database, trace_ids: Sequence[bytes], *names: str) -> Erased:
    """Erase the traces, and the waiting scores and review queues that name them or these sessions and users."""
    with database.writing() as connection:
        erase_scores(connection, names)
    ids: set[str | None] = set()
    sessions: set[int] = set()
    requests: list[set[str]] = []
    for trace_id in trace_ids:  # One at a time, as a record can take megabytes.
        turns = [record.invocation for record in Invocations(database).in_traces([trace_id])[trace_id]]
        ids.update(turn.id for turn in turns)
        sessions.update(key for turn in turns if (key := session_of(turn)))
        requests += [set(request.words) for turn in turns if (request := request_of(turn))]
    # The spans of the conversations' other turns go too, because their prompts repeat these turns.
    siblings = [each for some in in_slices(list(sessions)) for each in Invocations(database).traces_in_sessions(some)]
    # The records show which words to erase, so they go last, and an interrupted run can be repeated.
    with database.writing() as connection:
        revoke_leader(connection, "detect")
        erase_requests(connection, ids)
    # A queue keeps its filter, which may be a search for the user's name.
    ReviewQueues(database).erase(ids, {*(each.hex() for each in trace_ids), *names})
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
    return Erased(erased, len(ids), purge_deleted(database))


def _without_examples(regression: Regression, ids: Set[str | None]) -> Regression:
    examples = tuple(each for each in regression.explanation.examples if each not in ids)
    return replace(regression, explanation=replace(regression.explanation, examples=examples))
