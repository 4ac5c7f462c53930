"""Matches a part's rebuilt invocations with the ones stored before its late data came."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tracegrade.assembly import RebuiltInvocation
from tracegrade.store.record import Record


@dataclass(slots=True)
class Replacement:
    """A rebuilt invocation, and the stored ones whose place it takes."""

    rebuilt: RebuiltInvocation
    replaces: list[Record] = field(default_factory=list)


def reconcile(rebuilt: Sequence[RebuiltInvocation], stored: Sequence[Record]) -> tuple[list[Replacement], list[Record]]:
    """Return the heirs, and the stored invocations that have turned out to be none."""
    heirs = [Replacement(each) for each in rebuilt]
    if not stored:
        return heirs, []
    by_span = {span_id: heir for heir in heirs for span_id in heir.rebuilt.span_ids}
    by_span |= {heir.rebuilt.invocation.span_id or "": heir for heir in heirs}
    heirless: list[Record] = []
    for record in stored:
        heir = by_span.get(record.invocation.span_id or "") or _first_at_the_same_time(record, heirs)
        (heir.replaces if heir else heirless).append(record)
    return heirs, heirless


def _first_at_the_same_time(record: Record, heirs: Sequence[Replacement]) -> Replacement | None:
    start = record.invocation.started_at
    for heir in heirs:
        new = heir.rebuilt.invocation
        if start and new.started_at and new.ended_at and new.started_at <= start <= new.ended_at:
            return heir
    return None
