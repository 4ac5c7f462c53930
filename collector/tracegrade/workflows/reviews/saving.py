"""Saves a review with its marks on verdicts."""

from __future__ import annotations

from collections.abc import Mapping

from tracegrade.errors import InputError
from tracegrade.grading.dismissals import corrections, dismiss, post_corrections
from tracegrade.store.database import Connection, Database
from tracegrade.store.invocations import Invocations
from tracegrade.store.record import Mark, Record, verdict_key
from tracegrade.store.reviews import Review, Reviews


def marks_on(record: Record, verdicts: Mapping[str, Mark]) -> dict[str, Mark]:
    """Turn marks by evaluator into marks by `verdict_key`. Raises InputError for an evaluator with no verdict here."""
    keys = {each.evaluator: verdict_key(each) for each in record.results if each.score is not None}
    if unknown := [name for name in verdicts if name not in keys]:
        known = f"those that did are {', '.join(keys)}" if keys else "none did"
        raise InputError(f"verdicts: {unknown[0][:80]!r} did not pass or fail this invocation; {known}")
    return {keys[name]: mark for name, mark in verdicts.items()}


def save_review(database: Database, invocation_id: str, review: Review | None, marks: Mapping[str, Mark]) -> None:
    """Replace the review, or delete it. `marks`, by `verdict_key`, replace its marks."""
    with database.writing() as connection:
        _set_marks(database, connection, _locked(database, connection, invocation_id), marks)
        Reviews(database).put(connection, invocation_id, review)


def _locked(database: Database, connection: Connection, invocation_id: str) -> Record:
    record = Invocations(database).lock(connection, [invocation_id]).get(invocation_id)
    if record is None:
        raise InputError("the invocation has just been rebuilt or deleted; send this again")
    return record


def _set_marks(database: Database, connection: Connection, record: Record, marks: Mapping[str, Mark]) -> None:
    if record.marks != marks:
        record.marks = dict(marks)
        dismiss(record, None)
        post_corrections(connection, corrections(record))
        Invocations(database).save_results(connection, [record])
