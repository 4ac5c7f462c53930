"""The calls of a turn that a policy judges."""

from __future__ import annotations

from functools import cached_property

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.tools.names import delegate_of, is_named, names_agent
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.invocation import Need, ToolCall


class JudgedCalls:
    """The calls that a policy judges, each with its position in the turn, and what is not known about them."""

    def __init__(self, analysis: Analysis, agent: str | None) -> None:
        self.analysis = analysis
        self.invocation = invocation = analysis.invocation
        self.judged = list(enumerate(invocation.tool_calls))
        self.some_missing = invocation.lacks(Need.TOOL_CALLS)
        self.agent_took_part = True
        if agent is not None:
            callers = [self._caller(call) for call in invocation.tool_calls]
            known = {invocation.agent, *callers, *(member.name for member in invocation.agents)}
            meant = {name for name in known if name and names_agent(agent, name)}
            self.judged = [pair for pair, caller in zip(self.judged, callers, strict=True) if caller in meant]
            self.some_missing |= None in callers
            self.agent_took_part = bool(meant)
        self.judged = [(index, call) for index, call in self.judged if not call.held]
        self.unknown_handoffs = sum(goes_to_unknown_agent(call) for _, call in self.judged)

    def named(self, name: str) -> list[tuple[int, ToolCall]]:
        return [(index, call) for index, call in self.judged if is_named(call, name)]

    def is_excused(self, name: str) -> bool:
        """Say whether a pause explains a call's absence: it is still to come, ran before the pause, or was denied."""
        invocation = self.invocation
        held = (call for call in invocation.tool_calls if call.held)
        return invocation.waiting or any(is_named(call, name) for call in (*invocation.calls_before_pause, *held))

    def may_hide(self, name: str) -> bool:
        """Say whether a handoff whose target was not recorded could have gone to an agent of that name."""
        return self.unknown_handoffs > 0 and self.may_be_an_agent(name)

    def may_be_an_agent(self, name: str) -> bool:
        # An agent that was handed work shows up in the telemetry, unless agents go unnamed in it.
        return len(self._agents) < 2 or any(names_agent(name, agent) for agent in self._agents)

    def missing_evidence_for(self, *names: str) -> Need | None:
        """Return the missing evidence that keeps the absence of these calls from being certain."""
        if self.some_missing:
            return Need.TOOL_CALLS
        return Need.TOOL_ARGS if any(map(self.may_hide, names)) else None

    @cached_property
    def summary(self) -> str:
        if not self.judged:
            return "there were no calls"
        return "the calls were " + quote(", ".join(label(call) for _, call in self.judged[:100]), 200)

    @cached_property
    def _agents(self) -> set[str]:
        callers = [call.agent for turn in self.invocation.turns for call in turn.tool_calls]
        return {name for name in (*callers, *(agent.name for agent in self.invocation.agents)) if name}

    def _caller(self, call: ToolCall) -> str | None:
        is_alone = len(self.invocation.agents) < 2 and call.parent_call_id is None
        return call.agent or (self.invocation.agent if is_alone else None)


def goes_to_unknown_agent(call: ToolCall) -> bool:
    return call.delegation and delegate_of(call) is None


def label(call: ToolCall) -> str:
    return quote((call.delegation and delegate_of(call)) or call.name)
