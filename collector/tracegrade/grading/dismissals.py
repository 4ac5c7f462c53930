"""Dismisses false alarms: a failure that is marked wrong, or muted, is stored as a pass that remembers the failure.

So nothing that counts failures needs to know of marks or mutes. Whoever changes a record's results calls `dismiss`,
and posts its `corrections` in the transaction that writes it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from operator import attrgetter

from msgspec.structs import replace

from tracegrade.assembly.observation import observation_of
from tracegrade.assembly.outcomes import take_change
from tracegrade.store import score_queue
from tracegrade.store.database import Connection
from tracegrade.store.mute_set import MuteSet
from tracegrade.store.record import CountedFailure, Record
from tracegrade.store.score_queue import Observation, Scored
from tracegrade_evals import Result, Trigger

_DISMISSED = attrgetter("dismissed")


def dismiss(record: Record, mutes: MuteSet | None) -> None:
    """Bring the results in line with the record's marks and with the mutes. With None, muted ones stay so."""
    if not (record.marks or (mutes and mutes.mutes) or _any_dismissed(record)):
        return
    if mutes is None:
        muted = {r.evaluator: r.dismissed.mute for r in record.results if r.dismissed and r.dismissed.mute}
    else:
        muted = mutes.muted(record.invocation, record.results)
    marks = record.standing_marks
    record.results = tuple(
        each.dismiss(marked_wrong=marks.get(each.evaluator) == "wrong", mute=muted.get(each.evaluator))
        if each.failed or each.dismissed
        else each
        for each in record.results
    )


def counted_failures(record: Record) -> dict[str, CountedFailure]:
    """Return the failures that went into the rollups. If that was not recorded, they are its first results."""
    if record.counted_failures is not None:
        return record.counted_failures
    first = {each.evaluator: each for each in reversed((*record.replaced, *record.as_graded))}
    return {
        name: CountedFailure(each.score or 0.0, False)
        for name, each in first.items()
        if each.failed and each.trigger is Trigger.SAMPLE and record.counted.get(name)
    }


def note_counted(record: Record, results: Iterable[Result]) -> None:
    """Note that the rollups get these results, in place of any earlier ones of their evaluators."""
    failures = dict(counted_failures(record))
    for each in results:
        if each.dismissed or each.failed:
            failures[each.evaluator] = CountedFailure(each.as_graded.score or 0.0, each.dismissed is not None)
        elif each.evaluator in failures:
            del failures[each.evaluator]
    record.counted_failures = failures


def corrections(record: Record) -> list[Observation]:
    """Return what the rollups need in order to match the record's dismissals and outcome, and note that they have it.

    The detectors get none of it: people mark few failures, and a mute converts their baselines instead.
    """
    failures = counted_failures(record)
    if not failures and record.rolled_up and record.rolled_up.clean:
        return []
    # One that regrading has since passed stays as the rollups have it.
    dismissed = {r.evaluator: r.dismissed is not None for r in record.results if r.failed or r.dismissed}
    changed = {name: each for name, each in failures.items() if each.dismissed != dismissed.get(name, each.dismissed)}
    now = {name: CountedFailure(each.score, dismissed[name]) for name, each in changed.items()}
    if changed:
        record.counted_failures = failures | now
    if not ((change := take_change(record)) or changed):
        return []
    observation = observation_of(record, (), first=False)
    return [replace(observation, scores=_scores(now), withdrawn=_scores(changed), change=change, backfill=True)]


def post_corrections(connection: Connection, observations: list[Observation]) -> None:
    if observations:
        score_queue.post(connection, score_queue.Observed(observations))


def _any_dismissed(record: Record) -> bool:
    return any(map(_DISMISSED, record.results))


def _scores(failures: Mapping[str, CountedFailure]) -> tuple[Scored, ...]:
    return tuple(
        Scored(name, "", 1.0 if each.dismissed else each.score, each.dismissed) for name, each in failures.items()
    )
