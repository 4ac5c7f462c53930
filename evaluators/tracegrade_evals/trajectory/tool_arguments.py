"""Finds calls to unknown tools, arguments that break a schema, and identifiers that the agent made up."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import chain
from typing import Literal, NamedTuple

from pydantic import Field

from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.text.flatten import parsed_json
from tracegrade_evals.analysis.tools.argument_schema import UncheckableError, coerced, schema_violation
from tracegrade_evals.analysis.tools.identifiers import Provenance, identifiers, may_be_generated
from tracegrade_evals.analysis.tools.names import is_among
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.evaluator import NO_TOOL_CALLS, PASS, StagedEvaluator, skip_for
from tracegrade_evals.faults import with_faults
from tracegrade_evals.invocation import Invocation, Need, ToolCall, ToolDefinition
from tracegrade_evals.lexicon.common import frameworks
from tracegrade_evals.result import Evidence, Score, Skip
from tracegrade_evals.stages import Stages

_BAD_SCHEMA = Skip("a tool's schema is broken, or too costly to check", code="unusable_schema")
# Each search reads the whole conversation, so a limit on them keeps the time linear.
_MAX_SEARCHES = 200
_DOUBT = 0.75
_TOO_MANY = Skip(f"the calls hold more than {_MAX_SEARCHES} different identifiers", code="too_many_identifiers")


class _Fault(NamedTuple):
    position: int
    code: Literal["unknown_tool", "invalid_arguments", "invented_id"]
    detail: str = ""
    """How the schema was broken, or the argument with the invented value."""
    tolerated: bool = False
    """The tool took a value of the wrong type, such as "3" for 3, as it was meant."""


class ToolArguments(StagedEvaluator):
    """Fails on a call to an unknown tool, arguments that break the tool's schema, or an identifier that was made up.

    An identifier is made up if nothing that the agent had been given before the call holds it.
    """

    version = "2"
    codes = ("unknown_tool", "invalid_arguments", "invented_id")

    threshold: float = Field(default=_DOUBT, ge=0, le=1)
    """The lowest score that passes. At 1, a value of the wrong type fails even if the tool took it."""
    check_ids: bool = True
    """Whether to look for made-up identifiers."""
    free_arguments: tuple[str, ...] = ()
    """Arguments whose values the agent may invent, as `name` or `tool.name`. Both may hold `*` and `?`."""
    ignore: tuple[str, ...] = ()
    """Tools that are not checked. Names may hold the wildcards `*` and `?`."""

    def _assess_in_stages(self, analysis: Analysis) -> Stages[Score | Skip]:
        invocation = analysis.invocation
        gap = skip_for(Need.TOOL_CALLS) if invocation.lacks(Need.TOOL_CALLS) else None
        if not invocation.tool_calls:
            return gap or NO_TOOL_CALLS
        doubt, provenance = None, Provenance(analysis)
        # Skip right and wrong identifiers alike. Counting only those that are found would raise the pass rate.
        if self.check_ids and (need := self._missing_for_ids(invocation, provenance)):
            return skip_for(need)
        faults = []
        for finding in self._findings(analysis, provenance):
            if isinstance(finding, Skip):
                gap = gap or finding
            elif finding.tolerated:
                doubt = doubt or _failure(invocation, finding)
            else:
                faults.append(finding)
        if faults:
            yield
            first = _failure(invocation, faults[0])
            others = (_failure(invocation, each) for each in faults[1:])
            return with_faults(first, chain([first], others)) if len(faults) > 1 else first
        return gap or doubt or PASS

    def _missing_for_ids(self, invocation: Invocation, provenance: Provenance) -> Need | None:
        """Return the missing evidence from which one of the turn's identifiers may have come."""
        # A later call could have read all that an earlier one could, so the last with an identifier decides.
        if not provenance.gap(len(invocation.tool_calls) - 1):
            return None
        for index, call in reversed(list(enumerate(invocation.tool_calls))):
            definition = (_by_name(invocation.tools_of(call.agent)) or {}).get(call.name)
            named = () if is_among(call, self.ignore) else identifiers(_arguments(call))
            if not all(self._is_free(name, call.name, definition) for name, _ in named):
                return provenance.gap(index)
        return None

    def _findings(self, analysis: Analysis, provenance: Provenance) -> Iterator[_Fault | Skip]:
        """Yield, for each call that is not in order, its fault or the reason why it cannot be judged."""
        invocation = analysis.invocation
        calls = invocation.tool_calls
        declared = {agent: _by_name(invocation.tools_of(agent)) for agent in {call.agent for call in calls}}
        lacks_args = Need.TOOL_ARGS in invocation.incomplete
        has_steps = {call.step for call in calls} != {None}
        searched: set[str] = set()
        for index, call in enumerate(calls):
            if self.ignore and is_among(call, self.ignore):
                continue
            tools = declared[call.agent]
            definition = tools.get(call.name) if tools else None
            # Skip a call that the application made itself: it need not be declared, and the model chose nothing.
            if has_steps and call.step is None and call.span_id and definition is None:
                continue
            if (
                tools is not None
                and definition is None
                and not (call.delegation or call.name in frameworks.BUILT_IN_TOOLS)
            ):
                yield _Fault(index, "unknown_tool")
            elif lacks_args or (call.args is None and not call.delegation):
                yield skip_for(Need.TOOL_ARGS)
            else:
                args = _arguments(call)
                is_checkable = definition or isinstance(args, str)
                finding = _against_schema(analysis, index, call, args, definition) if is_checkable else None
                if self.check_ids and not (isinstance(finding, _Fault) and not finding.tolerated):
                    finding = self._invented_id(index, call, args, definition, provenance, searched) or finding
                if finding:
                    yield finding

    def _invented_id(
        self,
        index: int,
        call: ToolCall,
        args: object,
        definition: ToolDefinition | None,
        provenance: Provenance,
        searched: set[str],
    ) -> _Fault | Skip | None:
        doubt = None
        for name, value in identifiers(args):
            if value in searched:
                continue
            if len(searched) >= _MAX_SEARCHES:
                return _TOO_MANY
            searched.add(value)
            if not (self._is_free(name, call.name, definition) or provenance.knows(value, index)):
                if not provenance.may_be_abridged(value):
                    return _Fault(index, "invented_id", f"{name}={value}")
                doubt = skip_for(Need.HISTORY)
        return doubt

    def _is_free(self, name: str, tool: str, definition: ToolDefinition | None) -> bool:
        for free in self.free_arguments:
            if fnmatchcase(name, free) or fnmatchcase(f"{tool}.{name}", free):
                return True
        return may_be_generated(name, tool, definition)


def _arguments(call: ToolCall) -> object:
    return parsed_json(call.args) if isinstance(call.args, str) else call.args


def _by_name(tools: tuple[ToolDefinition, ...] | None) -> dict[str, ToolDefinition] | None:
    return None if tools is None else {tool.name: tool for tool in tools}


def _against_schema(
    analysis: Analysis, index: int, call: ToolCall, args: object, definition: ToolDefinition | None
) -> _Fault | Skip | None:
    if isinstance(args, str) and args.lstrip().startswith("{") and failed(analysis, call):
        return _Fault(index, "invalid_arguments", f"{quote(args)} is not JSON")
    # Some frameworks record a tool's only argument bare, or its arguments by position.
    if not (definition and definition.parameters and isinstance(args, dict)):
        return None
    try:
        violation = schema_violation(args, definition.parameters)
        if violation is None:
            return None
        worked = call.has_result and not failed(analysis, call)
        tolerated = worked and not schema_violation(coerced(args, definition.parameters), definition.parameters)
    except UncheckableError:
        return _BAD_SCHEMA
    return _Fault(index, "invalid_arguments", violation, tolerated)


def _failure(invocation: Invocation, fault: _Fault) -> Score:
    position, code, detail, tolerated = fault
    call = invocation.tool_calls[position]
    if code == "unknown_tool":
        names = ", ".join(tool.name for tool in invocation.tools_of(call.agent) or ())
        reason = f"{quote(call.name)} is not among the agent's tools ({quote(names) or 'it has none'})"
    elif code == "invalid_arguments":
        reason = f"{quote(call.name)} was given invalid arguments: {detail}"
    else:
        reason = f"{quote(f'{call.name}({detail})', 200)} uses an identifier that the agent was never given"
    evidence = Evidence("tool_call" if code == "unknown_tool" else "tool_args", index=position)
    score, rule = (_DOUBT, "tolerated_type") if tolerated else (0.0, code)
    return Score(score, reason, code=code, evidence=(evidence,), details={"rule": rule})
