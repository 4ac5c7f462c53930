"""Decides what a new version of an invocation adds to the rates, so that nothing is counted twice."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from tracegrade.grading.dismissals import counted_failures, note_counted
from tracegrade.grading.grader import Unscored
from tracegrade.store.record import Record, RolledUp
from tracegrade.store.regression_records import USUAL_TOOLS
from tracegrade_evals import Invocation, Result, Trigger
from tracegrade_evals.judge import JudgeRequest


class NewlyCounted(Struct):
    """What one version of an invocation adds to the metrics, because no earlier version did."""

    record: Record
    first_seen: bool
    first_whole: bool
    unscored: str | None
    results: list[Result]
    first_score: bool = False
    first_failure: bool = False

    @property
    def invocation(self) -> Invocation:
        return self.record.invocation


@dataclass(slots=True)
class Committed:
    """What one commit counted for the first time. The worker publishes it as metrics and events."""

    counted: list[NewlyCounted]
    unreadable: int = 0
    too_late: int = 0
    set_aside: int = 0
    escalated: list[tuple[Invocation, list[Result]]] = field(default_factory=list)
    """Results from outside the sample. They are published as events, but count in no rate."""
    judge_requests: list[tuple[str, JudgeRequest]] = field(default_factory=list)
    """Each with its evaluator's name."""


def count_once(record: Record, replaces: Sequence[Record]) -> NewlyCounted:
    """Return what a record adds to those that it replaces, and note in the record that this is counted."""
    record.counted, record.counted_failures, record.counted_whole = {}, {}, False
    for old in replaces:
        record.counted |= {name: scored or record.counted.get(name, False) for name, scored in old.counted.items()}
        record.counted_failures |= counted_failures(old)
        record.counted_whole |= old.counted_whole
    record.rolled_up = next((old.rolled_up for old in replaces if old.counted), RolledUp())
    if record.invocation.partial:
        return NewlyCounted(record, not replaces, False, None if replaces else Unscored.PARTIAL, [])
    first_whole, record.counted_whole = not record.counted_whole, True
    unscored = record.unscored if first_whole else None
    return NewlyCounted(record, not replaces, first_whole, unscored, *_uncounted(record, record.results))


def count_later(record: Record, results: Iterable[Result], unscored: str | None) -> NewlyCounted:
    """Like `count_once`, for results that are added to a stored record."""
    return NewlyCounted(record, False, False, unscored, *_uncounted(record, results))


def _uncounted(record: Record, results: Iterable[Result]) -> tuple[list[Result], bool, bool]:
    """Return those that are not counted yet, and whether they hold the turn's first score and its first failure."""
    fresh, counted, sample = [], record.counted, Trigger.SAMPLE
    had_score, had_failure = any(counted.values()), _has_failure(record)
    for result in results:
        if result.trigger is not sample or (name := result.evaluator) == USUAL_TOOLS:  # The detectors count the latter.
            continue
        # A skip is no score, so the score that late content makes possible still counts.
        if name not in counted or (result.score is not None and not counted[name]):
            counted[name] = result.score is not None
            fresh.append(result)
    note_counted(record, fresh)
    return fresh, not had_score and any(counted.values()), not had_failure and _has_failure(record)


def _has_failure(record: Record) -> bool:
    return any(not each.dismissed for name, each in counted_failures(record).items() if name != USUAL_TOOLS)
