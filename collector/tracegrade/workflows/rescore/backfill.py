"""Writes new results onto stored invocations, giving way to the service."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

from msgspec.structs import replace

from tracegrade.grading.dismissals import corrections, dismiss, post_corrections
from tracegrade.grading.grader import why_unscored
from tracegrade.grading.muting import Mutes
from tracegrade.store.compression import unpacked_size
from tracegrade.store.database import Connection, Database
from tracegrade.store.invocations import Invocations, row_of
from tracegrade.store.record import Record
from tracegrade.store.record_rows import BATCH_BYTES
from tracegrade.store.score_queue import Observation
from tracegrade.workflows.rescore.regrading import Regraded, Regrader
from tracegrade_evals import Outcome, Result

_ROWS_PER_COMMIT = 50
_ATTEMPTS = 3
_PAUSE_SECONDS = 0.05


class Write(NamedTuple):
    """New results for a stored record."""

    expected: Record
    row: dict[str, Any]
    corrections: list[Observation]

    @classmethod
    def of(cls, expected: Record, new: Record, mutes: Mutes) -> Write:
        dismiss(new, mutes.in_force())
        corrected = corrections(new)
        return cls(expected, row_of(new), corrected)

    def commit(self, connection: Connection, invocations: Invocations) -> bool:
        """Write them unless the record has changed, and say whether they were written."""
        written = invocations.update_results(connection, self.expected, self.row)
        post_corrections(connection, self.corrections if written else [])
        return written


class Backfill:
    """Saves new results in batches. It leaves `Record.counted` alone, so no rate or detector sees them."""

    def __init__(self, database: Database, regrader: Regrader, mutes: Mutes) -> None:
        self._database, self._regrader, self._mutes = database, regrader, mutes
        self._invocations = Invocations(database)
        self._pending: list[Write] = []
        self.saved = self.not_saved = self._pending_bytes = 0

    def add(self, regraded: Regraded) -> None:
        for write in _writes(regraded, self._mutes):
            self._pending.append(write)
            self._pending_bytes += unpacked_size(write.row["record"])
        if len(self._pending) >= _ROWS_PER_COMMIT or self._pending_bytes >= BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        """Write the batch. An invocation that was rebuilt since it was read is read and graded again."""
        writes, self._pending, self._pending_bytes = self._pending, [], 0
        for attempt in range(_ATTEMPTS):
            if attempt:
                time.sleep(_PAUSE_SECONDS)
                current = self._invocations.with_ids([each.expected.invocation.id or "" for each in writes])
                self.not_saved += len(writes) - len(current)
                writes = [
                    write
                    for record in current.values()
                    for write in _writes(self._regrader.regrade(record), self._mutes)
                ]
            if not writes:
                return
            with self._database.writing() as connection:
                refused = [write for write in writes if not write.commit(connection, self._invocations)]
            self.saved += len(writes) - len(refused)
            if not (writes := refused):
                return
        self.not_saved += len(writes)


def _writes(regraded: Regraded, mutes: Mutes) -> list[Write]:
    stored = regraded.stored
    merged = {result.evaluator: result for result in stored.as_graded}
    for new in regraded.results:
        if (old := merged.get(new.evaluator)) is None or _supersedes(new, old):
            merged[new.evaluator] = new
    if (results := tuple(merged.values())) == stored.as_graded:
        return []
    reference = regraded.reference or stored.reference
    return [
        Write.of(
            stored, replace(stored.with_results(results), unscored=why_unscored(results), reference=reference), mutes
        )
    ]


def _supersedes(new: Result, old: Result) -> bool:
    """Say whether to replace a result. An unchanged one is kept, because explanations read only sampled results."""
    if new.outcome is Outcome.ERROR:
        return False
    if new.version != old.version:
        return True
    # The same evaluator now skips only because evidence, such as an earlier turn, has expired.
    return new.score is not None and (new.outcome, new.score) != (old.outcome, old.score)
