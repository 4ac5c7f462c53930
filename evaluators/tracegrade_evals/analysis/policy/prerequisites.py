"""Finds the earlier calls that meet a call's prerequisites, and checks that they concern the same thing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tracegrade_evals.analysis.abridged import is_cut, may_have_left_out
from tracegrade_evals.analysis.outcomes.calls import succeeded
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.policy.arguments import values_at
from tracegrade_evals.analysis.policy.calls import JudgedCalls, goes_to_unknown_agent
from tracegrade_evals.analysis.text.flatten import as_text, parsed_json
from tracegrade_evals.analysis.tools.names import in_parallel, is_among, name_words
from tracegrade_evals.analysis.turn import all_turns
from tracegrade_evals.invocation import Need, ToolCall
from tracegrade_evals.lexicon.common import result_fields

_WRAPPERS = {*result_fields.WRAPPER_KEYS, *result_fields.PAYLOAD_KEYS}


class Unmet(NamedTuple):
    """How a call breaks a rule about what must come before it."""

    rule: str
    fault: str
    """Completes "the tool was called ..."."""


def check_prerequisites(
    calls: JudgedCalls, index: int, groups: Sequence[Sequence[str]], same: Mapping[str, str]
) -> Iterator[Unmet | Need]:
    """Yield what is wrong with the call at that position, or the evidence needed to tell.

    One tool of each group must have succeeded. `same` maps the call's arguments to the prerequisites' fields.
    """
    searches = [_search(calls, index, group) for group in groups]
    if unmet := [each for each in searches if not each.met]:
        yield from (each.missing or Unmet("before", each.fault) for each in unmet)
        return
    call = calls.invocation.tool_calls[index]
    if same and (not isinstance(call.args, Mapping) or Need.TOOL_ARGS in calls.invocation.incomplete):
        yield Need.TOOL_ARGS
        return
    for argument, field in same.items():
        values = [value for value in values_at(call.args, argument) if value is not None]
        if not values:
            names = " or ".join(groups[0])
            yield Unmet("same", f"without {argument}, so nothing ties it to {names}")
        met = [search.met for search in searches]
        faults = [(value, fault) for value in values if (fault := _mismatch(met, argument, field, value))]
        if faults:
            certain = (Unmet("same", fault) for value, fault in faults if not _may_be_cut(calls, met, field, value))
            yield next(filter(None, map(_Search.unseen, searches)), None) or next(certain, Need.HISTORY)


def _may_be_cut(calls: JudgedCalls, groups: Sequence[Sequence[ToolCall]], field: str, value: object) -> bool:
    """Say whether a prerequisite may have stated the value, in a part of its result that is now abridged."""
    met = {id(call) for group in groups for call in group}
    return any(
        id(call) in met and not _states_once(call, field) and may_have_left_out(turn, _key(value))
        for turn in calls.invocation.history
        if is_cut(turn)
        for call in map(turn.tool_calls.__getitem__, turn.shortened_calls)
    )


def _states_once(call: ToolCall, field: str) -> bool:
    """Say whether the field is at the top of the result, which abridging keeps, and so not in a list of records."""
    result = parsed_json(call.result) if isinstance(call.result, str) else call.result
    plain = (key for key, item in result.items() if isinstance(item, str | int)) if isinstance(result, Mapping) else ()
    return any(_words(str(key)) == _words(field) for key in plain)


class _Search(NamedTuple):
    met: list[ToolCall]
    fault: str
    """What to say if no call met it."""
    missing: Need | None

    def unseen(self) -> Need | None:
        """Return the missing evidence in which a matching value could be."""
        if any(call.args is None for call in self.met):
            return Need.TOOL_ARGS
        return self.missing if all(call.has_result or call.delegation for call in self.met) else Need.TOOL_RESULTS


def _search(calls: JudgedCalls, index: int, names: Sequence[str]) -> _Search:
    invocation = calls.invocation
    call, may_be_an_agent = invocation.tool_calls[index], any(map(calls.may_be_an_agent, names))
    met, fault, missing = [], f"with no earlier call to {' or '.join(names)}", None
    for analysis in all_turns(calls.analysis):
        turn = analysis.turn
        for earlier in turn.tool_calls[:index] if turn is invocation else turn.tool_calls:
            if not is_among(earlier, names):
                if may_be_an_agent and goes_to_unknown_agent(earlier):
                    missing = Need.TOOL_ARGS
            elif turn is invocation and in_parallel(earlier, call):
                fault = f"in parallel with {quote(earlier.name)}, before its result was known"
            elif outcome := succeeded(analysis, earlier):
                met.append(earlier)
            elif outcome is None:
                missing = Need.TOOL_RESULTS
            else:
                result = f": {quote(earlier.result)}" if earlier.result is not None else ""
                fault = f"although {quote(earlier.name)} had not succeeded{result}"
    if invocation.lacks(Need.TOOL_CALLS):
        missing = Need.TOOL_CALLS
    elif invocation.lacks(Need.HISTORY) or any(turn.lacks(Need.TOOL_CALLS) for turn in invocation.history):
        missing = Need.HISTORY
    return _Search(met, fault, missing)


def _mismatch(groups: Sequence[Sequence[ToolCall]], argument: str, field: str, value: object) -> str | None:
    """Say how the value differs. Each prerequisite that states the field must match, and at least one must state it."""
    stated = [[(call, _stated(call, field, value, len(groups) == 1)) for call in group] for group in groups]
    stating = [known for group in stated if (known := [(call, values) for call, values in group if values])]
    if not stating:
        return f"for {argument} {quote(value)}, but {quote(groups[0][-1].name)} neither took nor returned {field}"
    for group in stating:
        if not any(_key(value) == _key(other) for _, values in group for other in values):
            call, values = group[-1]
            others = quote(", ".join(dict.fromkeys(map(as_text, values))))
            return f"for {argument} {quote(value)}, but {quote(call.name)} was for {others}"
    return None


def _key(value: object) -> str:
    """Return an identifier in a form for comparing: 7 is "7", and case and a leading # do not count."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return as_text(whole).strip().lstrip("#").casefold()


def _stated(call: ToolCall, field: str, value: object, is_only: bool) -> list[Any]:
    """Return the call's values for a field, from its arguments and its result.

    For `customer_id` these are under that name or `customer.id`. Failing that, they are under `id` or `customers`, or
    are the whole result. Only the outermost count, because deeper ones belong to related records.
    """
    wanted = _words(field)
    exact: list[Any] = []
    loose: list[Any] = []
    for source in (call.args, call.result):
        leaves = list(_leaves(source))
        exact += _outermost([leaf for leaf in leaves if wanted in (_words(*leaf[0][-1:]), _words(*leaf[0][-2:]))])
        loose += _outermost([leaf for leaf in leaves if _is_loosely(leaf, wanted)])
    # Among several prerequisites, a bare id may be that of something else, unless the tool's name says what it is.
    is_about_field = is_only or not set(wanted[:-1]).isdisjoint(_words(call.name))
    return exact or [each for each in loose if is_about_field or _key(each) == _key(value)]


_Leaf = tuple[tuple[str, ...], Any]
"""A plain value, with the keys that lead to it."""


def _is_loosely(leaf: _Leaf, wanted: tuple[str, ...]) -> bool:
    path, value = leaf
    if not path:
        return " " not in as_text(value).strip() and any(map(str.isdecimal, as_text(value)))
    return set(_words(*path)) <= set(wanted) or _words(path[-1]) == wanted[:-1]


def _outermost(leaves: Sequence[_Leaf]) -> list[Any]:
    depth = min((len(path) for path, _ in leaves), default=0)
    return [value for path, value in leaves if len(path) == depth]


def _words(*keys: str) -> tuple[str, ...]:
    return tuple(word.removesuffix("s") for key in keys for word in name_words(key) or (key,))


def _leaves(value: Any) -> Iterator[_Leaf]:
    pending: list[_Leaf] = [((), value)]
    while pending:
        path, node = pending.pop()
        node = parsed_json(node) if isinstance(node, str) else node
        if isinstance(node, Mapping):
            pending += [(path if key in _WRAPPERS else (*path, str(key)), item) for key, item in node.items()]
        elif isinstance(node, list | tuple):
            pending += [(path, item) for item in reversed(node)]
        elif node is not None and not isinstance(node, bool):
            yield path, node
