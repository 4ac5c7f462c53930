"""Reports the scores from outside that have not found their invocation."""

from __future__ import annotations

import time
from collections.abc import Iterator

from tracegrade.store.database import Database
from tracegrade.store.outside_scores import OutsideScores
from tracegrade.text import counted
from tracegrade.workflows.doctor.report import Finding

_USUAL_WAIT_SECONDS = 900
SCORE_FIX = (
    "Send the id of the agent's own trace, not of the request that carried the feedback. "
    "The trace must reach tracegrade too, and not be sampled out or older than retention.days."
)


def score_findings(database: Database) -> Iterator[Finding]:
    if unmatched := OutsideScores(database).unmatched():
        oldest, waited = unmatched.oldest, max(0.0, time.time() - unmatched.since)
        target = f"trace {oldest.trace_id.hex()}" if oldest.trace_id else f"session {oldest.session_id}"
        summary = (
            f"No invocation has been found for {counted(unmatched.total, 'score')}, "
            f"such as {oldest.rating.name} on {target}, sent {counted(int(waited // 60), 'minute')} ago"
        )
        yield Finding("scores_unmatched", "problem" if waited > _USUAL_WAIT_SECONDS else "advice", summary, SCORE_FIX)
