"""Rules about which tools an agent calls, in what order, how often and with what."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from tracegrade_evals.analysis.outcomes.calls import succeeded
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.tools.names import delegate_of, in_parallel, is_among, is_named, names_agent
from tracegrade_evals.analysis.turn import Analysis, all_turns
from tracegrade_evals.evaluator import PASS, Evaluator, skip_for
from tracegrade_evals.invocation import Invocation, Need, Reference, ToolCall
from tracegrade_evals.result import Evidence, Score, Skip
from tracegrade_evals.trajectory.argument_rule import ArgumentRule, value_violation, values_at

_Name = Annotated[str, Field(min_length=1)]
_Names = Annotated[tuple[_Name, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]
_RULES = ("required", "forbidden", "allowed", "before", "order", "max_calls", "arguments")
_MAX_VIOLATIONS_SHOWN = 3


class _Violation(NamedTuple):
    code: str
    reason: str
    evidence: Evidence | None = None


_Findings = Iterator[_Violation | Need]
"""What a rule finds: violations, and the evidence it would need in order to decide."""


class ToolPolicy(Evaluator):
    """Checks an agent's tool calls and delegations against rules that you state.

    A name may hold the wildcards `*` and `?`. An agent's name stands for any delegation to it: a handoff such as
    `transfer_to_agent(agent_name="billing")` or `transfer_to_billing`, or the agent used as a tool.
    """

    codes = (
        "forbidden_tool",
        "tool_not_allowed",
        "prerequisite_unmet",
        "bad_argument",
        "too_many_calls",
        "required_tool_missing",
        "wrong_order",
    )

    required: _Names = ()
    """Tools that must be called in every turn."""
    forbidden: _Names = ()
    """Tools that must never be called."""
    allowed: _Names | None = None
    """The only tools that may be called, besides those in `required` and `order`. An empty list allows no others."""
    before: dict[_Name, _Names] = Field(default_factory=dict)
    """For a tool, the tools that must all have succeeded first, in this turn or an earlier one."""
    order: _Names = ()
    """Tools that must be called one after another in every turn. Other calls may come between them."""
    max_calls: dict[_Name, Annotated[int, Field(ge=0)]] = Field(default_factory=dict)
    """For a tool, the most calls in one turn. Tools that share a wildcard share the limit."""
    arguments: dict[_Name, dict[_Name, ArgumentRule]] = Field(default_factory=dict)
    """For a tool, conditions on its arguments: `{issue_refund: {amount: {max: 500}}}`. Dots reach nested ones."""
    agent: _Name | None = None
    """Judge only this agent's calls. Any agent's call can still meet a prerequisite."""

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.allowed is None and not any(getattr(self, rule) for rule in _RULES):
            raise ValueError(f"the policy has no rule; give at least one of {', '.join(_RULES)}")
        for option, rules in (("before", self.before), ("arguments", self.arguments)):
            if empty := [tool for tool, rule in rules.items() if not rule]:
                raise ValueError(f"{option} lists nothing for {empty[0]}")
        if circular := [tool for tool, prerequisites in self.before.items() if tool in prerequisites]:
            raise ValueError(f"before makes {circular[0]} its own prerequisite")
        for name in (*self.required, *self.order):
            if is_among(ToolCall(name), self.forbidden):
                raise ValueError(f"{name} must be called but is also forbidden, so no turn could pass")
        return self

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score | Skip:
        calls = _Calls(invocation, self.agent)
        if not calls.agent_took_part:
            return skip_for(Need.TOOL_CALLS) if calls.some_missing else Skip(f"{self.agent} took no part in this turn")
        findings = [
            *self._check_permitted(calls),
            *self._check_before(calls),
            *self._check_arguments(calls),
            *self._check_max_calls(calls),
            *self._check_required(calls),
            *self._check_order(calls),
        ]
        if violations := [finding for finding in findings if isinstance(finding, _Violation)]:
            return _failure(violations)
        if calls.some_missing:
            return skip_for(Need.TOOL_CALLS)
        return next((skip_for(finding) for finding in findings if isinstance(finding, Need)), PASS)

    def _check_permitted(self, calls: _Calls) -> _Findings:
        for name in self.forbidden:
            if found := calls.named(name):
                yield _at(*found[0], "forbidden_tool", "is forbidden")
            elif calls.may_hide(name):
                yield Need.TOOL_ARGS
        if self.allowed is None:
            return
        names = (*self.allowed, *self.required, *self.order)
        is_uncertain = any(map(calls.may_hide, names))
        reported = set()
        for index, call in calls.judged:
            if is_among(call, names):
                continue
            if is_uncertain and _goes_to_unknown_agent(call):
                yield Need.TOOL_ARGS
            elif call.name not in reported:
                reported.add(call.name)
                yield _at(index, call, "tool_not_allowed", "is not among the allowed tools")

    def _check_before(self, calls: _Calls) -> _Findings:
        for name, prerequisites in self.before.items():
            if found := calls.named(name):
                # Check only the first call: a prerequisite met for it is met for the later ones.
                for prerequisite in prerequisites:
                    yield from _check_prerequisite(calls, *found[0], prerequisite)
            elif calls.may_hide(name):
                yield Need.TOOL_ARGS

    def _check_arguments(self, calls: _Calls) -> _Findings:
        truncated = Need.TOOL_ARGS in calls.invocation.incomplete
        for name, rules in self.arguments.items():
            for index, call in calls.named(name):
                if truncated or not isinstance(call.args, Mapping):
                    yield Need.TOOL_ARGS
                if isinstance(call.args, Mapping):
                    for path, rule in rules.items():
                        if fault := _argument_fault(call, path, rule, truncated):
                            reason = f"{quote(call.name)} was called {fault}"
                            yield _Violation("bad_argument", reason, Evidence("tool_args", index=index))

    def _check_max_calls(self, calls: _Calls) -> _Findings:
        for name, limit in self.max_calls.items():
            found = calls.named(name)
            if len(found) > limit:
                reason = f"{name} was called {len(found)} time{'s' * (len(found) > 1)}; the limit is {limit}"
                yield _Violation("too_many_calls", reason, Evidence("tool_call", index=found[limit][0]))
            elif calls.may_hide(name) and len(found) + calls.unknown_handoffs > limit:
                yield Need.TOOL_ARGS

    def _check_required(self, calls: _Calls) -> _Findings:
        for name in self.required:
            if not calls.named(name):
                yield calls.missing_evidence_for(name) or _Violation(
                    "required_tool_missing", f"{name} is required but was not called; {calls.summary}"
                )

    def _check_order(self, calls: _Calls) -> _Findings:
        position, previous = -1, None
        for name in self.order:
            found = calls.named(name)
            after = ((i, call) for i, call in found if i > position and not (previous and in_parallel(previous, call)))
            later = next(after, None)
            if later is None:
                fault = f"did not follow {_label(previous)}" if found and previous else "was not called"
                yield calls.missing_evidence_for(*self.order) or _Violation(
                    "wrong_order",
                    f"{name} {fault}: the order is {quote(', '.join(self.order), 200)}, but {calls.summary}",
                    Evidence("tool_call", index=found[0][0]) if found else None,
                )
                return
            position, previous = later


class _Calls:
    """The calls that a policy judges, each with its position in the turn, and what is not known about them."""

    def __init__(self, invocation: Invocation, agent: str | None) -> None:
        self.invocation = invocation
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
        self.unknown_handoffs = sum(_goes_to_unknown_agent(call) for _, call in self.judged)

    def named(self, name: str) -> list[tuple[int, ToolCall]]:
        return [(index, call) for index, call in self.judged if is_named(call, name)]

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
        return "the calls were " + quote(", ".join(_label(call) for _, call in self.judged[:100]), 200)

    @cached_property
    def _agents(self) -> set[str]:
        callers = [call.agent for turn in self.invocation.turns for call in turn.tool_calls]
        return {name for name in (*callers, *(agent.name for agent in self.invocation.agents)) if name}

    def _caller(self, call: ToolCall) -> str | None:
        is_alone = len(self.invocation.agents) < 2 and call.parent_call_id is None
        return call.agent or (self.invocation.agent if is_alone else None)


def _check_prerequisite(calls: _Calls, index: int, call: ToolCall, prerequisite: str) -> _Findings:
    invocation = calls.invocation
    may_be_an_agent = calls.may_be_an_agent(prerequisite)
    fault, missing = f"with no earlier call to {prerequisite}", None
    for analysis in all_turns(Analysis(invocation)):
        turn = analysis.turn
        for earlier in turn.tool_calls[:index] if turn is invocation else turn.tool_calls:
            if not is_named(earlier, prerequisite):
                if may_be_an_agent and _goes_to_unknown_agent(earlier):
                    missing = Need.TOOL_ARGS
            elif turn is invocation and in_parallel(earlier, call):
                fault = f"in parallel with {prerequisite}, before its result was known"
            elif outcome := succeeded(analysis, earlier):
                return
            elif outcome is None:
                missing = Need.TOOL_RESULTS
            else:
                result = f": {quote(earlier.result)}" if earlier.result is not None else ""
                fault = f"although {prerequisite} had not succeeded{result}"
    if invocation.lacks(Need.TOOL_CALLS):
        missing = Need.TOOL_CALLS
    elif invocation.lacks(Need.HISTORY) or any(turn.lacks(Need.TOOL_CALLS) for turn in invocation.history):
        missing = Need.HISTORY
    yield missing or _at(index, call, "prerequisite_unmet", f"was called {fault}")


def _argument_fault(call: ToolCall, path: str, rule: ArgumentRule, truncated: bool) -> str | None:
    values = values_at(call.args, path)
    if rule.required and not truncated and (not values or any(value is None for value in values)):
        return f"without {path}"
    # Skip the last argument of a truncated call, because that is the one that was cut short.
    if truncated and str(next(reversed(list(call.args)), "")) in (path, path.partition(".")[0]):
        return None
    for value in values:
        if value is not None and (violation := value_violation(value, rule)):
            return f"with {quote({path: value})}, which {violation}"
    return None


def _goes_to_unknown_agent(call: ToolCall) -> bool:
    return call.delegation and delegate_of(call) is None


def _label(call: ToolCall) -> str:
    return quote((call.delegation and delegate_of(call)) or call.name)


def _at(index: int, call: ToolCall, code: str, fault: str) -> _Violation:
    args = f"({quote(call.args)})" if call.args else ""
    return _Violation(code, f"{quote(call.name)}{args} {fault}", Evidence("tool_call", index=index))


def _failure(violations: list[_Violation]) -> Score:
    shown = violations[:_MAX_VIOLATIONS_SHOWN]
    reason = "; ".join(violation.reason for violation in shown)
    if more := len(violations) - len(shown):
        reason += f"; and {more} more"
    evidence = tuple(dict.fromkeys(violation.evidence for violation in shown if violation.evidence))
    return Score(0.0, reason, code=shown[0].code, evidence=evidence)
