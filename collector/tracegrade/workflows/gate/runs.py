"""One run of a case, and the comparison of its turns with what the case expects."""

from __future__ import annotations

from dataclasses import dataclass, field

from msgspec.structs import replace

from tracegrade.workflows.gate.plan import is_blank_draft, reference_of
from tracegrade.workflows.gate.report import Call, Step, TurnReport
from tracegrade_evals import Case, Invocation, Reference, ToolCall
from tracegrade_evals.reference import align_calls, compared_calls


@dataclass
class Run:
    """The invocations of one attempt by the agent at a case."""

    turns: dict[int, Invocation] = field(default_factory=dict)
    """By their place in the case, counted from 0."""
    failure: str | None = None
    """Why the agent did not finish."""

    def covers(self, turns: int) -> bool:
        return all(index in self.turns for index in range(turns))


def turns_of(case: Case, run: Run) -> list[TurnReport]:
    return [_turn(case, index, run.turns.get(index)) for index in sorted({*range(len(case.turns)), *run.turns})]


def _turn(case: Case, index: int, invocation: Invocation | None) -> TurnReport:
    reference = reference_of(case, index)
    prompt = (invocation if invocation and index >= len(case.turns) else case.turns[index]).user_text
    turn = TurnReport(turn=index + 1, prompt=prompt, expected=reference.final_response if reference else None)
    if invocation is None:
        return turn
    if reference is None or is_blank_draft(case, reference):
        reference = Reference(tool_calls=invocation.tool_calls)  # With nothing expected, nothing differs.
    expected, actual, _ = compared_calls(invocation, reference)
    steps = [
        Step(kind=s.kind, expected=_call(s.expected), actual=_call(s.actual)) for s in align_calls(expected, actual)
    ]
    return replace(turn, ran=True, actual=invocation.final_response, trace_id=invocation.trace_id, trajectory=steps)


def _call(call: ToolCall | None) -> Call | None:
    return Call(name=call.name, args=call.args) if call else None
