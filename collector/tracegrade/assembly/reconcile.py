"""Matches a part's rebuilt invocations with the ones stored before its late data came."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from tracegrade.assembly import RebuiltInvocation
from tracegrade.store.record import Record


class Replacement(Struct):
    """A rebuilt invocation, and the stored ones that it replaces."""

    rebuilt: RebuiltInvocation
    replaces: list[Record] = []


def reconcile(rebuilt: Sequence[RebuiltInvocation], stored: Sequence[Record]) -> tuple[list[Replacement], list[Record]]:
    """Match rebuilt invocations to stored ones, and return the unmatched stored ones for deletion."""
    replacements = [Replacement(each) for each in rebuilt]
    if not stored:
        return replacements, []
    by_span = {span_id: match for match in replacements for span_id in match.rebuilt.span_ids}
    by_span |= {match.rebuilt.invocation.span_id or "": match for match in replacements}
    orphaned: list[Record] = []
    for record in stored:
        match = by_span.get(record.invocation.span_id or "") or _first_overlapping(record, replacements)
        (match.replaces if match else orphaned).append(record)
    return replacements, orphaned


def _first_overlapping(record: Record, replacements: Sequence[Replacement]) -> Replacement | None:
    start = record.invocation.started_at
    for match in replacements:
        new = match.rebuilt.invocation
        if start and new.started_at and new.ended_at and new.started_at <= start <= new.ended_at:
            return match
    return None
