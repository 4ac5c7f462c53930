"""One performance of a case."""

from __future__ import annotations

from dataclasses import dataclass, field

from tracegrade_evals import Invocation


@dataclass
class Run:
    turns: dict[int, Invocation] = field(default_factory=dict)
    """By their place in the case, counted from 0."""
    failure: str | None = None
    """Why the agent did not finish."""

    def covers(self, turns: int) -> bool:
        return all(index in self.turns for index in range(turns))
