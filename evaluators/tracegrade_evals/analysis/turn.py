"""The object that holds what has been worked out about a turn. Evaluators pass it along."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from tracegrade_evals.analysis.tools.wording import by_name, declared_writes
from tracegrade_evals.invocation import Invocation, Turn

# An earlier turn is read again by every later one, so its findings are kept for as long as the turn is.
_findings_by_turn: dict[int, tuple[object, dict[object, Any]]] = {}


class KnownTools:
    """What the user's settings and an invocation's declarations say about tools. It holds for earlier turns too."""

    __slots__ = ("_agents", "_declared", "settings")

    def __init__(self, invocation: Invocation) -> None:
        self.settings, self._agents = invocation.tool_settings, invocation.agents
        self._declared: dict[str, bool | None] | None = None

    def stated(self, name: str) -> bool | None:
        """Return what the settings say about whether the tool writes."""
        return self.settings.writes(name) if self.settings.digest else None

    def guessed(self, name: str) -> bool | None:
        """Return what its declaration, or else its name, says about whether the tool writes."""
        return self.declared.get(name, by_name(name).writes)

    @property
    def declared(self) -> dict[str, bool | None]:
        """Whether each tool writes, for the few whose declaration says something else than their name."""
        if self._declared is None:
            self._declared = {
                tool.name: writes
                for agent in self._agents
                for tool in agent.tools or ()
                if (tool.read_only is not None or not by_name(tool.name).sure)
                and (writes := declared_writes(tool)) is not by_name(tool.name).writes
            }
        return self._declared


class TurnAnalysis:
    """One turn, with the results of the `once` functions that have run on it."""

    __slots__ = ("_findings", "tools", "turn")

    def __init__(self, turn: Turn, findings: dict[object, Any], tools: KnownTools) -> None:
        self.turn, self._findings, self.tools = turn, findings, tools


class Analysis(TurnAnalysis):
    """What has been worked out about one invocation. Evaluators that are given the same one share their work."""

    __slots__ = ("invocation",)

    def __init__(self, invocation: Invocation) -> None:
        super().__init__(invocation, {}, KnownTools(invocation))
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
    history, tools = analysis.invocation.history, analysis.tools
    basis = (tools.settings.digest, tools.declared) if history else None
    return tuple([TurnAnalysis(turn, _kept_findings(turn, basis), tools) for turn in history])


def all_turns(analysis: Analysis) -> tuple[TurnAnalysis, ...]:
    """Return the analyses of the conversation so far, ending with this one."""
    return (*earlier_turns(analysis), analysis)


def _kept_findings(turn: Turn, basis: object) -> dict[object, Any]:
    """Return what was found in the turn, unless that rested on other knowledge of the tools."""
    # Keyed by `id` and dropped with the turn. A WeakKeyDictionary will not do, as turns hold JSON and have no hash.
    kept = _findings_by_turn.get(id(turn))
    if kept is None:
        weakref.finalize(turn, _findings_by_turn.pop, id(turn), None)
    if kept is None or kept[0] != basis:
        kept = _findings_by_turn[id(turn)] = basis, {}
    return kept[1]
