"""Reads labelled turns from the store."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tracegrade.assembly.sessions import Sessions
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import Invocations
from tracegrade.store.record import Record
from tracegrade.store.reviews import Review, Reviews
from tracegrade.store.search import scan
from tracegrade_evals import Invocation, Trigger

REVIEW = "review"
_PAGE = 200


class Labelled(NamedTuple):
    """A turn, with its history, and whether it was good."""

    invocation: Invocation
    good: bool

    @property
    def conversation(self) -> str:
        turn = self.invocation
        return f"{turn.service}/{turn.session_id}" if turn.session_id else turn.trace_id or ""

    @property
    def began(self) -> float:
        return self.invocation.started_at.timestamp() if self.invocation.started_at else 0

    @property
    def trace(self) -> int:
        """The checksum by which a model remembers that it was trained on this turn."""
        return zlib.crc32((self.invocation.trace_id or "").encode())


def labelled_turns(database: Database, source: str, wanted: Filter) -> Iterator[Labelled]:
    """Yield the turns that match and have a label from `source`, newest first."""
    if source == REVIEW:
        wanted = wanted.model_copy(update={"review": wanted.review or "any"})
    elif not (wanted.evaluator or wanted.outcome):
        wanted = wanted.model_copy(update={"evaluator": source})
    sessions, records = Sessions(Invocations(database)), scan(database, wanted, oldest_first=False)
    while page := list(islice(records, _PAGE)):
        reviews = Reviews(database).of([record.invocation.id or "" for record in page])
        for record in page:
            good = _label(record, reviews.get(record.invocation.id or "", Review()), source)
            if good is not None:
                yield Labelled(sessions.restore(record), good)


def _label(record: Record, review: Review, source: str) -> bool | None:
    if source == REVIEW:
        return review.label == "good" if review.label else None
    for result in record.results:
        # Escalated turns were chosen for looking bad, and would make the model expect too many failures.
        if result.evaluator == source and (result.passed or result.failed) and result.trigger is not Trigger.ESCALATION:
            # A failure that a reviewer marked wrong is already stored as a pass.
            return result.passed and not (result.as_graded.passed and record.standing_marks.get(source) == "wrong")
    return None
