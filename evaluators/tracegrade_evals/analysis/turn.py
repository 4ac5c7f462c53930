"""The object that holds what has been worked out about a turn. Evaluators pass it along."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from tracegrade_evals.invocation import Invocation, Turn

# An earlier turn is read again by every later one, so its findings are kept for as long as the turn is.
_findings_by_turn: dict[int, dict[object, Any]] = {}


class TurnAnalysis:
    """One turn, with the results of the `once` functions that have run on it."""

    __slots__ = ("_findings", "turn")

    def __init__(self, turn: Turn, findings: dict[object, Any]) -> None:
        self.turn, self._findings = turn, findings


class Analysis(TurnAnalysis):
    """What has been worked out about one invocation. Evaluators that are given the same one share their work."""

    __slots__ = ("invocation",)

    def __init__(self, invocation: Invocation) -> None:
        super().__init__(invocation, {})
        self.invocation = invocation


AnalysisT = TypeVar("AnalysisT", bound=TurnAnalysis)
T = TypeVar("T")


def once(derive: Callable[[AnalysisT], T]) -> Callable[[AnalysisT], T]:
    """Run the function once for each analysis. Its result must not refer to the turn, or that is never freed."""

    @wraps(derive)
    def derived(analysis: AnalysisT) -> T:
        findings = analysis._findings
        if derive not in findings:
            findings[derive] = derive(analysis)
        found: T = findings[derive]
        return found

    return derived


@once
def earlier_turns(analysis: Analysis) -> tuple[TurnAnalysis, ...]:
    """Return the analyses of the turns before this one, oldest first."""
    return tuple([TurnAnalysis(turn, _kept_findings(turn)) for turn in analysis.invocation.history])


def all_turns(analysis: Analysis) -> tuple[TurnAnalysis, ...]:
    """Return the analyses of the conversation so far, ending with this one."""
    return (*earlier_turns(analysis), analysis)


def _kept_findings(turn: Turn) -> dict[object, Any]:
    # Keyed by `id` and dropped with the turn. A WeakKeyDictionary will not do, as turns hold JSON and have no hash.
    findings = _findings_by_turn.get(id(turn))
    if findings is None:
        findings = _findings_by_turn[id(turn)] = {}
        weakref.finalize(turn, _findings_by_turn.pop, id(turn), None)
    return findings
