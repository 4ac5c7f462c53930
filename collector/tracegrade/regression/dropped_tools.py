"""Stores the failures of `usual_tools` among their invocations' results, so that they are found like any other.

Passes are not stored, as that would mean writing every invocation twice.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from tracegrade.assembly.observation import observation_of
from tracegrade.assembly.outcomes import take_change
from tracegrade.store import score_queue
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations, row_of
from tracegrade.store.record import CountedFailure, Record, decode
from tracegrade.store.record_rows import BATCH_BYTES, stored_with_ids, up_to
from tracegrade.store.regression_records import USUAL_TOOLS
from tracegrade.store.score_queue import Observation
from tracegrade_evals import Outcome, Result

_PASSED = Result(USUAL_TOOLS, Outcome.PASS, 1.0)


def store_failures(database: Database, observations: Iterable[Observation]) -> None:
    """Add a failed result to each invocation that dropped tools. One that is being rewritten is left alone."""
    dropped = {each.id: each.dropped_tools for each in observations if each.dropped_tools and each.id}
    stored = stored_with_ids(database, dropped)
    while records := list(map(decode, up_to(BATCH_BYTES, stored))):
        _store_batch(database, records, dropped)


def _store_batch(database: Database, records: Sequence[Record], dropped: Mapping[str, Sequence[str]]) -> None:
    invocations, rows = Invocations(database), []
    for record in records:
        reason = (
            f"did not call {', '.join(dropped[record.invocation.id or ''])}, which it used to call for such requests"
        )
        failed = Result(USUAL_TOOLS, Outcome.FAIL, 0.0, reason, "dropped_tool")
        others = [result for result in record.results if result.evaluator != USUAL_TOOLS]
        counted = record.counted_failures
        counted = counted if counted is None else {**counted, USUAL_TOOLS: CountedFailure(0.0, False)}
        new = replace(record, results=(*others, failed), counted_failures=counted)
        correction = replace(observation_of(new, (), first=False), change=take_change(new), backfill=True)
        rows.append((record, row_of(new), correction))
    with database.writing() as connection:
        written = [each for record, row, each in rows if invocations.update_results(connection, record, row)]
        if corrections := [each for each in written if each.change]:
            score_queue.post(connection, score_queue.Observed(corrections))


def results_of(record: Record) -> tuple[Result, ...]:
    """Return a record's results, with a pass for `usual_tools` unless it failed that."""
    failed = any(result.evaluator == USUAL_TOOLS for result in record.results)
    return record.results if failed else (*record.results, _PASSED)
