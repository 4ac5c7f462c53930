"""Compares what the agent did with what it was told to do, and with what its tools could have done."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import action_of, kinds_of, stem
from tracegrade_evals.analysis.tools.effects import tool_writes, writes
from tracegrade_evals.analysis.tools.names import name_words
from tracegrade_evals.analysis.turn import Analysis, TurnAnalysis, all_turns, once
from tracegrade_evals.invocation import Need, ToolCall, ToolDefinition
from tracegrade_evals.lexicon.en import action_verbs, tool_names
from tracegrade_evals.lexicon.en import completion as english

_MAX_REQUEST_CHARS = 2000
_ACTION_VERBS = {
    verb for kind, verbs in action_verbs.VERBS_BY_KIND.items() if kind != action_verbs.FIND for verb in verbs.split()
}
_VAGUE_STEMS = frozenset(map(stem, english.VAGUE_WORDS))
_ORDER = re.compile(rf"{english.BEFORE_ORDER}\s{{0,20}}(?=([a-z]+) )", re.IGNORECASE)


@once
def _names_called(analysis: TurnAnalysis) -> frozenset[str]:
    return frozenset(call.name for call in analysis.turn.tool_calls)


@once
def tools_called(analysis: Analysis) -> frozenset[str]:
    """Return the names of the tools called so far in the conversation."""
    return frozenset().union(*map(_names_called, all_turns(analysis)))


def declared_tools(analysis: Analysis) -> Iterator[ToolDefinition]:
    return (tool for agent in analysis.invocation.agents for tool in agent.tools or ())


@once
def known_tools(analysis: Analysis) -> frozenset[str]:
    """Return the names of the tools that the agent was given or has called."""
    return tools_called(analysis).union(tool.name for tool in declared_tools(analysis))


@once
def actions_taken(analysis: Analysis) -> list[ToolCall]:
    """Return this turn's writes and delegations that did not fail."""
    calls = analysis.invocation.tool_calls
    return [call for call in calls if (call.delegation or writes(analysis, call)) and not failed(call)]


def handed_over(analysis: Analysis) -> bool:
    """Say whether the turn's last call passed the task to a person, or to an agent that does not report back."""
    calls = analysis.invocation.tool_calls
    if not calls or failed(calls[-1]):
        return False
    last = calls[-1]
    name = name_words(last.name)
    return (last.delegation and not last.has_result) or any(each.issubset(name) for each in tool_names.CLOSING_NAMES)


def unused_lookup(analysis: Analysis, wanted: str) -> str | None:
    """Return a tool that fetches what the text names, needs nothing from the user, and was never called."""
    stems = _stems(words(wanted))
    for tool in declared_tools(analysis):
        things = _stems(name_words(tool.name)) - {action_of(tool.name).verb} - _VAGUE_STEMS
        if things and things <= stems and _needs_no_facts(tool):
            if tool.name not in tools_called(analysis) and not tool_writes(analysis, tool.name):
                return tool.name
    return None


def _stems(names: Iterable[str]) -> set[str]:
    return {stem(english.SAME_THING.get(word, word)) for word in names}


def _needs_no_facts(tool: ToolDefinition) -> bool:
    if tool.parameters is None:
        return False
    required = tool.parameters.get("required") or []
    return isinstance(required, list | tuple) and all(str(name) in english.SEARCH_ARGUMENTS for name in required)


def ignored_order(analysis: Analysis) -> tuple[str, str] | None:
    """Return a verb by which the user ordered an action, and a tool for it, if no tool of that kind was called."""
    request = (analysis.invocation.user_text or "")[:_MAX_REQUEST_CHARS]
    if analysis.invocation.lacks(Need.TOOL_DEFINITIONS):
        return None
    for order in _ORDER.finditer(request):
        if (verb := order[1].lower()) not in _ACTION_VERBS:
            continue
        kinds = kinds_of(stem(verb))
        kinds = kinds.union(*(english.ALSO_DONE_BY.get(kind, ()) for kind in kinds))
        fitting = [name for name in sorted(known_tools(analysis)) if kinds & action_of(name).kinds]
        if tools_called(analysis).isdisjoint(fitting):
            if tool := next((name for name in fitting if tool_writes(analysis, name)), None):
                return verb, tool
    return None
