"""What one committed batch adds to the metrics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from tracegrade_evals import Invocation, Outcome, Result

Subject = tuple[str | None, str | None, str | None]
"""A service, an environment and an agent."""


@dataclass(slots=True)
class Tally:
    invocations: Counter[Subject] = field(default_factory=Counter)
    unscored: Counter[tuple[Subject, str]] = field(default_factory=Counter)
    outcomes: Counter[tuple[Subject, str, Outcome, str | None]] = field(default_factory=Counter)
    """By evaluator, outcome and reason code."""
    scores: dict[tuple[Subject, str], list[tuple[float, str]]] = field(default_factory=dict)
    """By evaluator: each score with its trace id."""
    unreadable: int = 0
    too_late: int = 0
    set_aside: int = 0

    def add(self, invocation: Invocation, first_seen: bool, unscored: str | None, results: Iterable[Result]) -> None:
        subject = (invocation.service, invocation.environment, invocation.agent)
        self.invocations[subject] += first_seen
        if unscored:
            self.unscored[subject, unscored] += 1
        for result in results:
            self.outcomes[subject, result.evaluator, result.outcome, result.code] += 1
            if result.score is not None:
                self.scores.setdefault((subject, result.evaluator), []).append(
                    (result.score, invocation.trace_id or "")
                )
