"""Which calls of an invocation and of its reference are compared."""

from __future__ import annotations

from typing import NamedTuple

from tracegrade_evals.analysis.tools.names import delegate_of, names_agent
from tracegrade_evals.evaluator import Evaluator, skip_for
from tracegrade_evals.invocation import Invocation, Need, Reference, ToolCall
from tracegrade_evals.result import Score, Skip

HANDOFF_TOOL = "transfer_to_agent"
# ADK makes these calls itself; no model chose them.
FRAMEWORK_CALLS = frozenset({"adk_request_confirmation", "adk_request_credential"})


class ComparedCalls(NamedTuple):
    """The expected and the actual calls that are compared."""

    expected: list[ToolCall]
    actual: list[ToolCall]
    positions: list[int]
    """Where each of `actual` stands in the invocation's `tool_calls`."""


def compared_calls(invocation: Invocation, reference: Reference, *, ignore_delegations: bool = False) -> ComparedCalls:
    """Select the top-level calls of both sides or, with `ignore_delegations`, the real tool calls of every agent."""
    expected = [call for call in reference.tool_calls if call.name not in FRAMEWORK_CALLS]
    actual = {at: call for at, call in enumerate(invocation.tool_calls) if call.name not in FRAMEWORK_CALLS}
    if ignore_delegations:
        expected = _real_tools(expected, invocation)
        actual = {at: call for at, call in actual.items() if not call.delegation}
    else:
        expected = [call for call in expected if call.parent_call_id is None]
        actual = {at: call for at, call in actual.items() if call.parent_call_id is None}
    return ComparedCalls(expected, list(actual.values()), list(actual))


def _real_tools(expected: list[ToolCall], invocation: Invocation) -> list[ToolCall]:
    """Drop delegations from the expected calls. An evalset does not mark them, so the conversation is consulted."""
    made = [call for turn in invocation.turns for call in turn.tool_calls]
    delegates = {call.name: call.delegation for call in made}
    agents = {agent.name for agent in invocation.agents if agent.name}

    def is_delegation(call: ToolCall) -> bool:
        if call.name in delegates:
            return delegates[call.name]
        return any(names_agent(delegate_of(call) or call.name, agent) for agent in agents)

    return [call for call in expected if not (call.delegation or is_delegation(call))]


class CallComparison(Evaluator):
    """The base of the evaluators that compare tool calls with a reference."""

    uses_tool_settings = False
    needs = frozenset({Need.REFERENCE, Need.TOOL_CALLS})

    ignore_delegations: bool = False
    """Leave out handoffs and agents used as tools, and compare the real tools that any agent called."""

    def evaluate(self, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        if reference is None:
            return skip_for(Need.REFERENCE)
        calls = compared_calls(invocation, reference, ignore_delegations=self.ignore_delegations)
        # Skip without arguments even if the names differ: a turn that can fail but never pass would bias the rate.
        if self._reads_args() and calls.expected:
            truncated = Need.TOOL_ARGS in invocation.incomplete
            if any(truncated or call.args is None for call in calls.actual):
                return skip_for(Need.TOOL_ARGS)
        return self._compare(calls)

    def _reads_args(self) -> bool:
        return True

    def _compare(self, calls: ComparedCalls) -> Score | Skip:
        raise NotImplementedError
