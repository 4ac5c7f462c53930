"""The `verdicts` column, which spares lists and sums from reading records.

It is `|`, then `EVALUATOR=OUTCOME|` for each result, then a note `~KIND~EVALUATOR|` for each mark and mute.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

import sqlalchemy as sa

from tracegrade.store.database import Database, in_slices
from tracegrade.store.record import Record
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.schema import invocations as table
from tracegrade.store.schema import reviews

RIGHT_FAILURE, WRONG_FAILURE, WRONG_PASS, MUTED = "right-fail", "wrong-fail", "wrong-pass", "muted-"
_OUTCOME = re.compile(r"\|([^|~][^|]*)=([a-z]+)(?=\|)")
_NOTE = re.compile(r"~([^~|]+)~([^|]+)")


class Note(NamedTuple):
    """A note on one verdict of a reviewed invocation."""

    agent_key: AgentKey
    conversation: int
    evaluator: str
    kind: str


def verdicts_of(record: Record) -> str:
    outcomes = [f"{each.evaluator}={each.outcome}|" for each in record.results]
    notes = [f"~{MUTED}{r.dismissed.mute}~{r.evaluator}|" for r in record.results if r.dismissed and r.dismissed.mute]
    if marks := record.marks and record.standing_marks:
        marked = [each for each in record.results if each.evaluator in marks]
        notes[:0] = [f"~{marks[r.evaluator]}-{r.as_graded.outcome}~{r.evaluator}|" for r in marked]
    return "".join(["|", *outcomes, *notes])


def outcomes_in(verdicts: str) -> list[tuple[str, str]]:
    """Return each evaluator with its outcome."""
    return _OUTCOME.findall(verdicts)


def has_outcome(
    database: Database, evaluator: str | None, outcome: str | None, column: sa.ColumnElement[str] = table.c.verdicts
) -> sa.ColumnElement[bool]:
    """Match the rows with a result of that evaluator and outcome. None stands for any."""
    return database.contains(column, f"{f'|{evaluator}' if evaluator else ''}={f'{outcome}|' if outcome else ''}")


def has_note(database: Database, prefix: str) -> sa.ColumnElement[bool]:
    return database.contains(table.c.verdicts, f"|~{prefix}")


def on_reviewed(database: Database) -> Iterator[Note]:
    """Yield the notes of all reviewed invocations."""
    labels = table.c.service, table.c.environment, table.c.agent
    reviewed = sa.tuple_(table.c.trace_id, table.c.span_id).in_(sa.select(reviews.c.trace_id, reviews.c.span_id))
    query = sa.select(table.c.trace_id, table.c.session_key, table.c.verdicts, *labels).where(reviewed)
    with database.reading() as connection:
        rows = connection.execute(query.where(has_note(database, ""))).all()
    for trace_id, session, verdicts, *names in rows:
        agent_key = AgentKey.of(*names)
        for kind, evaluator in _NOTE.findall(verdicts):
            yield Note(agent_key, session or int.from_bytes(trace_id), evaluator, kind)


def muted_counts(database: Database) -> Counter[str]:
    """Count the stored invocations on which each mute has dismissed a failure, by its id."""
    query = sa.select(table.c.verdicts, sa.func.count()).where(has_note(database, MUTED)).group_by(table.c.verdicts)
    counts: Counter[str] = Counter()
    with database.reading() as connection:
        for verdicts, count in connection.execute(query):
            kinds = {kind for kind, _ in _NOTE.findall(verdicts) if kind.startswith(MUTED)}
            counts.update({kind.removeprefix(MUTED): count for kind in kinds})
    return counts


def dismissed_among(database: Database, ids: Collection[str]) -> set[tuple[str, str]]:
    """Return the invocation's id and the evaluator of each dismissed failure in the traces of these invocations."""
    query = sa.select(table.c.trace_id, table.c.span_id, table.c.verdicts)
    with database.reading() as connection:
        return {
            ((trace_id + span_id).hex(), evaluator)
            for some in in_slices([bytes.fromhex(each[:32]) for each in ids])
            for trace_id, span_id, verdicts in connection.execute(query.where(table.c.trace_id.in_(some)))
            for kind, evaluator in _NOTE.findall(verdicts)
            if kind.startswith((WRONG_FAILURE, MUTED))
        }
