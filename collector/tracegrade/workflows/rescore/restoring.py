"""Undoes `rescore --save`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import msgspec
from msgspec.structs import replace

from tracegrade.grading.grader import why_unscored
from tracegrade.grading.muting import Mutes
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations
from tracegrade.store.record import Record
from tracegrade.workflows.rescore.backfill import Write
from tracegrade_evals import Aggregate


class RestoreReport(msgspec.Struct):
    """How many invocations got their results back, and how many the service was changing or had removed."""

    restored: int = 0
    not_restored: int = 0


def restore(
    database: Database, records: Iterable[Record], aggregates: Mapping[str, Aggregate] | None = None
) -> RestoreReport:
    """Put back the results that the records had before they were first rescored."""
    invocations, report = Invocations(database), RestoreReport()
    mutes = Mutes(database, aggregates or {})
    for record in records:
        if (original := _original(record)).as_graded != record.as_graded:
            write = Write.of(record, original, mutes)
            with database.writing() as connection:
                written = write.commit(connection, invocations)
            report.restored += written
            report.not_restored += not written
    return report


def _original(record: Record) -> Record:
    if (saves := record.saves) is None:
        return record
    first = {result.evaluator: result for result in reversed(saves.replaced)}
    results = tuple(first.get(each.evaluator, each) for each in record.as_graded if each.evaluator not in saves.added)
    return replace(record.with_results(results), unscored=why_unscored(results), reference=saves.reference)
