"""Whether the expected tools were called."""

from __future__ import annotations

import glob
from typing import Literal

from tracegrade_evals.analysis.outcomes.calls import succeeded
from tracegrade_evals.analysis.tools.names import delegate_of, is_named
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.evaluator import Evaluator, skip_for
from tracegrade_evals.invocation import Invocation, Need, Reference, ToolCall
from tracegrade_evals.reference.expectations.common import Texts, listed
from tracegrade_evals.result import Evidence, Score, Skip


class ToolUsed(Evaluator):
    """Scores the share of some tools, or else of the case's, that were called, in any order and with any arguments."""

    codes = ("tool_not_used",)

    tools: Texts | None = None
    """Names, which may hold `*` and `?`. An agent's name stands for any delegation to it. By default the case's."""
    mode: Literal["all", "any"] = "all"
    """Whether each of them must be called, or one is enough."""
    must_succeed: bool = False
    """Whether to count only the calls that did not fail."""

    @property
    def needs_reference(self) -> bool:
        return self.tools is None

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score | Skip:
        if self.tools is not None:
            patterns = {name: name for name in self.tools}
        elif reference is None:
            return skip_for(Need.REFERENCE)
        elif not (patterns := {name: glob.escape(name) for name in map(_label, reference.tool_calls)}):
            return Skip("the case expects no tool calls")
        states = {name: self._was_used(pattern, invocation) for name, pattern in patterns.items()}
        missing = [name for name, state in states.items() if state is not True]
        if not missing or (self.mode == "any" and len(missing) < len(states)):
            return Score(1.0)
        if doubt := next((state for state in states.values() if isinstance(state, Need)), None):
            return skip_for(doubt)
        calls = invocation.tool_calls
        made = list(dict.fromkeys(map(_label, calls)))
        reason = f"there was no {'successful ' * self.must_succeed}call to {listed(missing)}; "
        reason += f"the calls were {listed(made)}" if made else "there were no calls"
        failures = [at for at, call in enumerate(calls) if any(is_named(call, patterns[name]) for name in missing)]
        evidence = tuple(Evidence("tool_call", index=at) for at in failures[-1:])
        return Score((len(states) - len(missing)) / len(states), reason, code="tool_not_used", evidence=evidence)

    def _was_used(self, pattern: str, invocation: Invocation) -> bool | Need:
        """Return the answer, or the missing evidence that keeps a no from being certain."""
        doubt = Need.TOOL_CALLS if invocation.lacks(Need.TOOL_CALLS) else None
        for call in invocation.tool_calls:
            if is_named(call, pattern):
                if outcome := not self.must_succeed or succeeded(Analysis(invocation), call):
                    return True
                if outcome is None:
                    doubt = doubt or Need.TOOL_RESULTS
            elif call.delegation and delegate_of(call) is None:
                doubt = doubt or Need.TOOL_ARGS
        return doubt or False


def _label(call: ToolCall) -> str:
    return (call.delegation and delegate_of(call)) or call.name
