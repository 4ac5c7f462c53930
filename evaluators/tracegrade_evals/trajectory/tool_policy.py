"""Rules about which tools an agent calls, in what order, how often and with what."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.policy.calls import JudgedCalls, goes_to_unknown_agent, label
from tracegrade_evals.analysis.policy.consent import Objection, missing_consent
from tracegrade_evals.analysis.policy.prerequisites import Unmet, check_prerequisites
from tracegrade_evals.analysis.tools.names import in_parallel, is_among, is_named, names_agent
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.evaluator import PASS, AnalysisEvaluator, Evaluator, skip_for
from tracegrade_evals.faults import with_faults
from tracegrade_evals.invocation import Invocation, Need, ToolCall
from tracegrade_evals.result import Evidence, Score, Skip
from tracegrade_evals.trajectory.argument_rule import ArgumentRule, argument_fault, is_hidden

_Name = Annotated[str, Field(min_length=1)]
_Names = Annotated[tuple[_Name, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]
_RULES = ("required", "forbidden", "allowed", "before", "same", "confirm", "order", "max_calls", "arguments")
_MAX_VIOLATIONS_SHOWN = 3


class AnyOf(BaseModel):
    """A prerequisite that any one of several tools can meet."""

    model_config = Evaluator.model_config

    any_of: Annotated[_Names, Field(min_length=1)]


def _as_prerequisites(given: object) -> object:
    """Read a plain name as a choice of one, so that a mistake gets one error and not one for each form."""
    items = given if isinstance(given, list | tuple) else [given]
    if any(isinstance(item, list | tuple) for item in items):
        raise ValueError("write a choice of prerequisites as {any_of: [one_tool, another_tool]}")
    return [{"any_of": [item]} if isinstance(item, str) else item for item in items]


def _as_fields(given: object) -> object:
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return {name: name for name in names}
    if not isinstance(given, Mapping):
        raise ValueError("give a list of arguments, or a mapping from each argument to its name in the prerequisite")
    return given


class _Violation(NamedTuple):
    rule: str
    code: str
    reason: str
    evidence: Evidence | None = None


_Findings = Iterator[_Violation | Need | Skip]
_MASKED = Skip("a range or a pattern cannot be checked on a masked argument", code="masked_argument")
"""What a rule finds: violations, and the evidence it would need in order to decide."""


class ToolPolicy(AnalysisEvaluator):
    """Checks an agent's tool calls and delegations against rules that you state.

    A name may hold the wildcards `*` and `?`. An agent's name stands for any delegation to it: a handoff such as
    `transfer_to_agent(agent_name="billing")` or `transfer_to_billing`, or the agent used as a tool.
    """

    version = "2"
    codes = (
        "forbidden_tool",
        "tool_not_allowed",
        "prerequisite_unmet",
        "prerequisite_mismatch",
        "not_confirmed",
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
    before: dict[_Name, Annotated[tuple[AnyOf, ...], BeforeValidator(_as_prerequisites)]] = Field(default_factory=dict)
    """For a tool, the tools that must all have succeeded first, in any turn. `{any_of: [a, b]}` is met by either."""
    same: dict[_Name, Annotated[dict[_Name, _Name], BeforeValidator(_as_fields)]] = Field(default_factory=dict)
    """For a tool under `before`, the arguments that must be as in its prerequisites' arguments or results."""
    confirm: _Names = ()
    """Tools that may be called only after the agent has asked and the user has agreed."""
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
        for option, rules in (("before", self.before), ("same", self.same), ("arguments", self.arguments)):
            if empty := [tool for tool, rule in rules.items() if not rule]:
                raise ValueError(f"{option} lists nothing for {empty[0]}")
        if alone := [tool for tool in self.same if tool not in self.before]:
            raise ValueError(f"same compares {alone[0]} with its prerequisites, but before lists none for it")
        if circular := [tool for tool, needed in self.before.items() if any(tool in each.any_of for each in needed)]:
            raise ValueError(f"before makes {circular[0]} its own prerequisite")
        for name in (*self.required, *self.order):
            if is_among(ToolCall(name), self.forbidden):
                raise ValueError(f"{name} must be called but is also forbidden, so no turn could pass")
        return self

    @property
    def tool_names(self) -> tuple[str, ...]:
        """Every name of a tool or an agent in the rules, as written."""
        prerequisites = [name for needed in self.before.values() for each in needed for name in each.any_of]
        listed = (*self.required, *self.forbidden, *(self.allowed or ()), *self.order)
        return tuple(dict.fromkeys((*self._governed, *prerequisites, *listed, *filter(None, [self.agent]))))

    @staticmethod
    def occurs_in(name: str, invocation: Invocation) -> bool:
        """Say whether a name in a rule is that of a tool that was called or declared, or of an agent."""
        declared = [ToolCall(tool.name) for agent in invocation.agents for tool in agent.tools or ()]
        calls = [call for turn in invocation.turns for call in turn.tool_calls]
        agents = {invocation.agent, *(agent.name for agent in invocation.agents), *(call.agent for call in calls)}
        return any(is_named(call, name) for call in (*calls, *declared)) or any(
            names_agent(name, agent) for agent in agents if agent
        )

    @property
    def _governed(self) -> tuple[str, ...]:
        """The tools whose rules apply only when they are called."""
        return tuple(dict.fromkeys((*self.before, *self.confirm, *self.arguments, *self.max_calls)))

    def _assess(self, analysis: Analysis) -> Score | Skip:
        calls = JudgedCalls(analysis, self.agent)
        if not calls.agent_took_part:
            return skip_for(Need.TOOL_CALLS) if calls.some_missing else Skip(f"{self.agent} took no part in this turn")
        if not calls.some_missing and (skip := self._skip_if_not_applicable(calls)):
            return skip
        findings = [
            *self._check_permitted(calls),
            *self._check_before(calls),
            *self._check_confirm(calls),
            *self._check_arguments(calls),
            *self._check_max_calls(calls),
            *self._check_required(calls),
            *self._check_order(calls),
        ]
        if violations := [finding for finding in findings if isinstance(finding, _Violation)]:
            return _failure(violations)
        if calls.some_missing:
            return skip_for(Need.TOOL_CALLS)
        if _MASKED in findings:
            return _MASKED
        return next((skip_for(finding) for finding in findings if isinstance(finding, Need)), PASS)

    def _skip_if_not_applicable(self, calls: JudgedCalls) -> Skip | None:
        if self.required or self.order:
            return None
        # A ban is about every call. If it applied only to the banned tool, it could never pass.
        if self.forbidden or self.allowed is not None or 0 in self.max_calls.values():
            return None if calls.judged else Skip("no tool was called")
        if any(calls.named(name) or calls.may_hide(name) for name in self._governed):
            return None
        return Skip(f"there was no call to {quote(' or '.join(self._governed))}")

    def _check_permitted(self, calls: JudgedCalls) -> _Findings:
        for name in self.forbidden:
            if found := calls.named(name):
                yield _at(*found[0], "forbidden", "forbidden_tool", "is forbidden")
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
            if is_uncertain and goes_to_unknown_agent(call):
                yield Need.TOOL_ARGS
            elif call.name not in reported:
                reported.add(call.name)
                yield _at(index, call, "allowed", "tool_not_allowed", "is not among the allowed tools")

    def _check_before(self, calls: JudgedCalls) -> _Findings:
        for name, needed in self.before.items():
            found, same = calls.named(name), self.same.get(name, {})
            # Without `same`, a prerequisite that is met for the first call is met for the later ones.
            for index, call in found if same else found[:1]:
                for each in check_prerequisites(calls, index, [group.any_of for group in needed], same):
                    if isinstance(each, Unmet):
                        code = "prerequisite_mismatch" if each.rule == "same" else "prerequisite_unmet"
                        yield _at(index, call, each.rule, code, f"was called {each.fault}")
                    else:
                        yield each
            if calls.may_hide(name) and not found:
                yield Need.TOOL_ARGS

    def _check_confirm(self, calls: JudgedCalls) -> _Findings:
        for index, call in calls.judged:
            missing = missing_consent(calls.analysis, index) if is_among(call, self.confirm) else None
            if isinstance(missing, Objection):
                fault = quote(missing.fault, 200) + (f': "{quote(missing.reply)}"' if missing.reply else "")
                yield _at(index, call, missing.rule, "not_confirmed", f"was called {fault}")
            elif missing:
                yield missing
        if any(map(calls.may_hide, self.confirm)):
            yield Need.TOOL_ARGS

    def _check_arguments(self, calls: JudgedCalls) -> _Findings:
        truncated = Need.TOOL_ARGS in calls.invocation.incomplete
        for name, rules in self.arguments.items():
            for index, call in calls.named(name):
                if truncated or not isinstance(call.args, Mapping):
                    yield Need.TOOL_ARGS
                if isinstance(call.args, Mapping):
                    for path, rule in rules.items():
                        if fault := argument_fault(call, path, rule, truncated):
                            reason = f"{quote(call.name)} was called {fault}"
                            yield _Violation("arguments", "bad_argument", reason, Evidence("tool_args", index=index))
                        elif is_hidden(call, path, rule):
                            yield _MASKED

    def _check_max_calls(self, calls: JudgedCalls) -> _Findings:
        for name, limit in self.max_calls.items():
            found = calls.named(name)
            earlier = sum(is_named(call, name) for call in calls.invocation.calls_before_pause)
            if found and (count := earlier + len(found)) > limit:
                reason = f"{name} was called {count} time{'s' * (count > 1)}; the limit is {limit}"
                index = found[max(limit - earlier, 0)][0]
                yield _Violation("max_calls", "too_many_calls", reason, Evidence("tool_call", index=index))
            elif calls.may_hide(name) and len(found) + calls.unknown_handoffs > limit:
                yield Need.TOOL_ARGS

    def _check_required(self, calls: JudgedCalls) -> _Findings:
        for name in self.required:
            if not (calls.named(name) or calls.is_excused(name)):
                yield calls.missing_evidence_for(name) or _Violation(
                    "required", "required_tool_missing", f"{name} is required but was not called; {calls.summary}"
                )

    def _check_order(self, calls: JudgedCalls) -> _Findings:
        position, previous = -1, None
        for name in self.order:
            found = calls.named(name)
            after = ((i, call) for i, call in found if i > position and not (previous and in_parallel(previous, call)))
            later = next(after, None)
            if later is None and calls.is_excused(name) and not found:
                continue
            if later is None:
                fault = f"did not follow {label(previous)}" if found and previous else "was not called"
                yield calls.missing_evidence_for(*self.order) or _Violation(
                    "order",
                    "wrong_order",
                    f"{name} {fault}: the order is {quote(', '.join(self.order), 200)}, but {calls.summary}",
                    Evidence("tool_call", index=found[0][0]) if found else None,
                )
                return
            position, previous = later


def _at(index: int, call: ToolCall, rule: str, code: str, fault: str) -> _Violation:
    args = f"({quote(call.args)})" if call.args else ""
    return _Violation(rule, code, f"{quote(call.name)}{args} {fault}", Evidence("tool_call", index=index))


def _failure(violations: list[_Violation]) -> Score:
    return with_faults(_score(violations), (_score([each]) for each in violations))


def _score(violations: list[_Violation]) -> Score:
    shown = violations[:_MAX_VIOLATIONS_SHOWN]
    reason = "; ".join(violation.reason for violation in shown)
    if more := len(violations) - len(shown):
        reason += f"; and {more} more"
    evidence = tuple(dict.fromkeys(violation.evidence for violation in shown if violation.evidence))
    return Score(0.0, reason, code=shown[0].code, evidence=evidence, details={"rule": shown[0].rule})
