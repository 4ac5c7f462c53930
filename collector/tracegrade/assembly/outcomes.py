"""Keeps the rollups' count of turns with no failure, and of each kind of failure, in line with a record."""

from __future__ import annotations

from tracegrade.store.failure_kinds import FailureKind
from tracegrade.store.record import Record, RolledUp
from tracegrade.store.score_queue import OutcomeChange


def take_change(record: Record) -> OutcomeChange | None:
    """Return what the rollups lack of the record's counted results, and note that they have it."""
    if (before := record.rolled_up) is None:
        return None
    failures: list[FailureKind] = []
    for name, counted in (record.counted_failures or {}).items():
        if not counted.dismissed:
            failures += [each for each in before.failures if each.evaluator == name] or _kinds_of(record, name)
    now = RolledUp(any(record.counted.values()) or bool(failures) or before.graded, tuple(failures))
    if now == before:
        return None
    record.rolled_up = now
    return OutcomeChange(
        now.graded - before.graded,
        now.clean - before.clean,
        tuple([each for each in now.failures if each not in before.failures]),
        tuple([each for each in before.failures if each not in now.failures]),
    )


def _kinds_of(record: Record, evaluator: str) -> list[FailureKind]:
    for result in record.results:
        if result.evaluator == evaluator and result.failed:
            return list(record.kinds_in(result))
    return [FailureKind(evaluator, None, None)]
