"""Grades stored invocations again."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tracegrade.assembly.prices import Prices
from tracegrade.assembly.sessions import Sessions
from tracegrade.assembly.stored_turns import FOR_GRADING, FOR_READING
from tracegrade.grading.grader import Grader
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import Invocations
from tracegrade.store.record import Record
from tracegrade.store.search import scan
from tracegrade_evals import Reference, Result, Trigger


class Regraded(NamedTuple):
    """A stored record with its new results."""

    stored: Record
    results: tuple[Result, ...]
    reference: Reference | None


def select(database: Database, wanted: Filter, limit: int | None) -> Iterator[Record]:
    """Yield records newest first, so that a limit keeps the latest and new traffic cannot prolong the run."""
    return islice(scan(database, wanted, oldest_first=False), limit)


class Regrader:
    """Grades stored records with the current config. Slow checks run only if `slow` is set."""

    def __init__(self, database: Database, grader: Grader, prices: Prices, slow: bool = False) -> None:
        self._slow, self._prices = slow, prices
        limits = FOR_GRADING._replace(whole=FOR_READING.whole) if slow else FOR_GRADING
        self._sessions, self._grader = Sessions(Invocations(database), limits), grader

    def regrade(self, record: Record) -> Regraded:
        invocation = self._sessions.restore(record)
        invocation = dataclasses.replace(invocation, usage=self._prices.applied_to(invocation.usage))
        grades = (self._grader.grade_with_slow if self._slow else self._grader.grade)(invocation, record.results)
        results = [
            result if result.trigger is Trigger.ESCALATION else dataclasses.replace(result, trigger=Trigger.BACKFILL)
            for result in grades.results
        ]
        # What was not run keeps its verdict, and so do scores from outside.
        left = {
            *grades.pending,
            *(check.name for check, _ in grades.deferred),
            *(set(record.rated) - self._grader.plan.names),
        }
        results += [result for result in record.as_graded if result.evaluator in left]
        return Regraded(record, tuple(results), grades.reference)
