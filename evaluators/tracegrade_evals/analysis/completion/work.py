"""Compares what the agent did with what it was told to do, and with what its tools could have done."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from tracegrade_evals.analysis.claims.uncalled import unseen_calls
from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.text.patterns import search
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import action_of, kinds_of, stem
from tracegrade_evals.analysis.tools.effects import tool_writes, writes
from tracegrade_evals.analysis.tools.names import name_words
from tracegrade_evals.analysis.turn import Analysis, TurnAnalysis, all_turns, once
from tracegrade_evals.invocation import Need, ToolCall, ToolDefinition
from tracegrade_evals.lexicon.common import completion as notation
from tracegrade_evals.lexicon.en import action_verbs, tool_names
from tracegrade_evals.lexicon.en import completion as english
from tracegrade_evals.text_cache import text_cache

_MAX_REQUEST_CHARS = 2000
_ACTION_VERBS = {
    verb for kind, verbs in action_verbs.VERBS_BY_KIND.items() if kind != action_verbs.FIND for verb in verbs.split()
}
_VAGUE_STEMS = frozenset(map(stem, english.VAGUE_WORDS))
_CLOCK_STEMS = frozenset(map(stem, english.CLOCK_WORDS))
_ORDER = re.compile(rf"{english.BEFORE_ORDER}\s{{0,20}}(?=([a-z]+) (?!sure))", re.IGNORECASE)


@once
def _names_called(analysis: TurnAnalysis) -> frozenset[str]:
    return frozenset([call.name for call in analysis.turn.tool_calls])


@once
def tools_called(analysis: Analysis) -> frozenset[str]:
    """Return the names of the tools called so far in the conversation."""
    return frozenset().union(*map(_names_called, all_turns(analysis)))


def declared_tools(analysis: Analysis) -> list[ToolDefinition]:
    return [tool for agent in analysis.invocation.agents for tool in agent.tools or ()]


@once
def known_tools(analysis: Analysis) -> frozenset[str]:
    """Return the names of the tools that the agent was given or has called."""
    return tools_called(analysis).union([tool.name for tool in declared_tools(analysis)])


@once
def actions_taken(analysis: Analysis) -> list[ToolCall]:
    """Return this turn's writes and delegations that did not fail."""
    calls = analysis.invocation.tool_calls
    return [call for call in calls if (call.delegation or writes(analysis, call)) and not failed(analysis, call)]


def handed_over(analysis: Analysis) -> bool:
    """Say whether the turn's last call passed the task to a person, or to an agent that does not report back."""
    calls = analysis.invocation.tool_calls
    if not calls:
        return False
    last = calls[-1]
    return ((last.delegation and not last.has_result) or _hands_over(last.name)) and not failed(analysis, last)


@text_cache(1024)
def _hands_over(tool: str) -> bool:
    return any(each.issubset(name_words(tool)) for each in tool_names.CLOSING_NAMES)


class Lookup(NamedTuple):
    """A tool that only reads. It is `ready` if the agent had all that it takes, and the thing to fetch exists."""

    tool: str
    ready: bool


def unused_lookup(analysis: Analysis, wanted: str) -> Lookup | None:
    """Return a tool that fetches what the text names and was never called, a ready one if there is any."""
    # The tool may have been called in a turn that is missing.
    if unseen_calls(analysis.invocation):
        return None
    stems, found = set(map(stem, words(wanted))), []
    for tool in declared_tools(analysis):
        things = _things_in(tool.name)
        named = search(english.NOW, wanted) if things and things <= _CLOCK_STEMS else things - _CLOCK_STEMS <= stems
        if tool.name in tools_called(analysis) or tool_writes(analysis, tool.name) is not False:
            continue
        if _opens_named_document(analysis, tool, wanted):
            found.append(Lookup(tool.name, True))
        elif things and named:
            found.append(Lookup(tool.name, _has_arguments(analysis, tool) and not _is_new(analysis, things)))
    return max(found, key=lambda lookup: lookup.ready, default=None)


def _opens_named_document(analysis: Analysis, tool: ToolDefinition, wanted: str) -> bool:
    """Say whether the contents of a file or page that the user named are wanted, and the tool takes only that name."""
    names = _arguments(tool) or ()
    if len(names) != 1 or not search(english.CONTENTS, wanted) or analysis.invocation.tool_calls:
        return False
    takes = english.DOCUMENT_ARGUMENTS.intersection(name_words(names[0]))
    return bool(takes) and any(
        name in wanted and ("url" in takes) == name.startswith(("http", "www."))
        for name in notation.DOCUMENT.findall(_request(analysis))
    )


def _arguments(tool: ToolDefinition) -> list[str] | None:
    """Return the arguments that the agent must know to call the tool, or None if they were not recorded."""
    properties = (tool.parameters or {}).get("properties") or {}
    if tool.parameters is None or not isinstance(properties, Mapping):
        return None
    return [str(name) for name in properties if name not in english.PAGING_ARGUMENTS]


def has_tool_about(analysis: Analysis, sentence: str) -> bool:
    """Say whether the name of a tool shares a noun with the sentence or with the request."""
    stems = set(map(stem, words(f"{sentence} {_request(analysis)}")))
    return any(stems & _things_in(name) for name in known_tools(analysis))


@text_cache(1024)
def _things_in(tool: str) -> frozenset[str]:
    action = action_of(tool)
    return action.stems - {action.verb} - _VAGUE_STEMS


def _has_arguments(analysis: Analysis, tool: ToolDefinition) -> bool:
    """Say whether the tool takes nothing, or only an identifier and the user gave one."""
    if (names := _arguments(tool)) is None:
        return False
    if len(names) == 1 and name_words(names[0])[-1:] in (("id",), ("number",)):
        return notation.IDENTIFIER.search(_request(analysis)) is not None
    return not names


def _is_new(analysis: Analysis, things: frozenset[str]) -> bool:
    """Say whether the user speaks of "a meeting" that is yet to be made, so that no lookup can know it."""
    said = words(_request(analysis))
    leads = (said[max(0, at - 3) : at] for at, word in enumerate(said) if stem(word) in things)
    return any(not english.INDEFINITE.isdisjoint(lead) and english.SEEKS.isdisjoint(lead) for lead in leads)


@once
def tool_for_ignored_order(analysis: Analysis) -> str | None:
    """Return a tool for an action that the user ordered, if the agent called none of its kind and took too few."""
    if analysis.invocation.lacks(Need.TOOL_DEFINITIONS):
        return None
    request = _request(analysis)
    if _ACTION_VERBS.isdisjoint(words(request)):
        return None
    verbs = {verb for order in _ORDER.finditer(request) if (verb := order[1].lower()) in _ACTION_VERBS}
    orders = [tools for verb in sorted(verbs) if (tools := _tools_for(analysis, verb))]
    if not orders or len(actions_taken(analysis)) >= len(orders):
        return None
    said = set(map(stem, words(request)))
    unused = [name for tools in orders if tools_called(analysis).isdisjoint(tools) for name in tools]
    return max(unused, key=lambda name: len(said & action_of(name).stems), default=None)


def _tools_for(analysis: Analysis, verb: str) -> list[str]:
    kinds = kinds_of(stem(verb))
    kinds = kinds.union(*(english.ALSO_DONE_BY.get(kind, ()) for kind in kinds))
    return sorted(
        name
        for name in known_tools(analysis)
        if kinds & action_of(name).kinds and tool_writes(analysis, name) and not _hands_over(name)
    )


def _request(analysis: Analysis) -> str:
    return (analysis.invocation.user_text or "")[:_MAX_REQUEST_CHARS]
