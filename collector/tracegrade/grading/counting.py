"""Decides what a new version of an invocation adds to the rates, so that nothing is counted twice."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tracegrade.grading.grader import Unscored
from tracegrade.store.record import Record
from tracegrade_evals import Invocation, Result, Trigger


@dataclass(slots=True)
class News:
    """What has not been counted before."""

    invocation: Invocation
    first_seen: bool
    first_whole: bool
    unscored: str | None
    results: list[Result]


@dataclass(slots=True)
class Committed:
    """What one commit counted for the first time. The worker publishes it as metrics and events."""

    counted: list[News]
    unreadable: int = 0
    too_late: int = 0
    set_aside: int = 0


def count_once(record: Record, replaces: Sequence[Record]) -> News:
    """Return the news in a record, and note in the record that it is counted."""
    record.counted = {}
    for old in replaces:
        record.counted |= {name: scored or record.counted.get(name, False) for name, scored in old.counted.items()}
    record.counted_whole = any(old.counted_whole for old in replaces)
    if record.invocation.partial:
        return News(record.invocation, not replaces, False, None if replaces else Unscored.PARTIAL, [])
    first_whole, record.counted_whole = not record.counted_whole, True
    fresh = _uncounted(record, record.results)
    return News(record.invocation, not replaces, first_whole, record.unscored if first_whole else None, fresh)


def count_later(record: Record, results: Iterable[Result], unscored: str | None) -> News:
    """The same, for results that are added to a stored record."""
    return News(record.invocation, False, False, unscored, _uncounted(record, results))


def _uncounted(record: Record, results: Iterable[Result]) -> list[Result]:
    fresh = []
    for result in results:
        if result.trigger is not Trigger.SAMPLE:
            continue
        scored, was_scored = result.score is not None, record.counted.get(result.evaluator)
        # A skip is no score, so the score that late content makes possible still counts.
        if was_scored is None or (scored and not was_scored):
            record.counted[result.evaluator] = scored
            fresh.append(result)
    return fresh
