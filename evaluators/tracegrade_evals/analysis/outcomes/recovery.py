"""Finds the calls of a turn that did not work, and what the agent did about each."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Mapping
from typing import NamedTuple

from tracegrade_evals.analysis.outcomes.calls import succeeded
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.text.flatten import as_text, flatten
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import only_waits, stem
from tracegrade_evals.analysis.tools.effects import action_in
from tracegrade_evals.analysis.tools.names import in_parallel
from tracegrade_evals.analysis.turn import TurnAnalysis, once
from tracegrade_evals.invocation import Need, ToolCall
from tracegrade_evals.lexicon.en import action_verbs, argument_names, tool_names, tool_results

# Only so many successes are compared with each failure, which keeps the time linear.
_MAX_LATER_CALLS = 16
_MAX_ERROR_CHARS = 600


class FailedCall(NamedTuple):
    """A call that failed or was denied."""

    position: int
    call: ToolCall
    retry: ToolCall | None
    """A call to the same tool that worked in its place."""
    rerouted: bool
    """Another tool did the same job, or a person took over."""


@once
def outcomes(analysis: TurnAnalysis) -> list[bool | None]:
    """Say of each call whether it succeeded."""
    return [succeeded(analysis, call) for call in analysis.turn.tool_calls]


def may_hide_failures(analysis: TurnAnalysis) -> bool:
    """Say whether a call has neither status nor result, or a result was cut short."""
    turn = analysis.turn
    if Need.TOOL_RESULTS in turn.incomplete and any(call.has_result for call in turn.tool_calls):
        return True
    return None in outcomes(analysis)


@once
def failed_calls(analysis: TurnAnalysis) -> list[FailedCall]:
    """Return the calls that failed or were denied, in order, each with how the agent recovered."""
    turn, worked = analysis.turn, outcomes(analysis)
    if False not in worked:
        return []
    asked = frozenset(words(turn.user_text or ""))
    attempts = [_Attempt.of(call) for call in turn.tool_calls]
    done = {attempt.request: attempt.call for attempt, ok in zip(attempts, worked, strict=True) if ok}
    later: deque[_Attempt] = deque(maxlen=_MAX_LATER_CALLS)
    later_by_tool: defaultdict[str, deque[_Attempt]] = defaultdict(lambda: deque(maxlen=_MAX_LATER_CALLS))
    found = []
    for position in reversed(range(len(attempts))):
        attempt = attempts[position]
        call = attempt.call
        if worked[position] is not False:
            later.appendleft(attempt)
            later_by_tool[call.name].appendleft(attempt)
            continue
        outage = is_outage(call)
        retries = (other.call for other in later_by_tool[call.name] if _retries(other, attempt, asked, outage))
        retry = (call.args is not None and done.get(attempt.request)) or next(retries, None)
        found.append(FailedCall(position, call, retry, any(_replaces(analysis, other, attempt) for other in later)))
    return found[::-1]


def error_text(call: ToolCall) -> str:
    """Return the start of the result, in lower case."""
    return flatten(call.result)[:_MAX_ERROR_CHARS].lower()


def is_outage(call: ToolCall) -> bool:
    """Say whether the error blames the service, as a timeout does."""
    return tool_results.OUTAGE.search(error_text(call)) is not None


def is_rejection(call: ToolCall) -> bool:
    """Say whether the error blames the request, as "no such user" does."""
    return tool_results.REJECTION.search(error_text(call)) is not None and not is_outage(call)


def targets(call: ToolCall) -> frozenset[str]:
    """Return the words of the identifiers that a call acts on, without prefixes such as "ORD"."""
    if not isinstance(call.args, Mapping):
        return frozenset()
    ids = {str(key): value for key, value in call.args.items() if argument_names.TARGET_KEY.search(str(key))}
    ids = {key: value for key, value in ids.items() if not _is_source_code(key, value)}
    # Leave out means such as a card, unless the call names nothing else.
    values = [value for key, value in ids.items() if not argument_names.MEANS_KEY.search(key)] or ids.values()
    found: set[str] = set()
    for value in values:
        if isinstance(value, str | int):
            parts = words(as_text(value)[:200])
            found.update([part for part in parts if not part.isalpha()] or parts)
    return frozenset(found)


def _is_source_code(key: str, value: object) -> bool:
    """Say whether a `code` argument is a program, which may be rewritten, and not a record's code."""
    return key.endswith("code") and isinstance(value, str) and not argument_names.RECORD_CODE.fullmatch(value)


def describe_failure(call: ToolCall) -> str:
    """Say, for a reason, how the call went wrong."""
    outcome = "failed" if call.error else "reported a failure"
    return f"{quote(call.name)} {outcome}" + (f": {quote(call.result, 160)}" if call.result not in (None, "") else "")


class _Attempt(NamedTuple):
    """A call, with the parts of it that are compared with other calls."""

    call: ToolCall
    request: tuple[str, str]
    targets: frozenset[str]
    values: frozenset[str]

    @classmethod
    def of(cls, call: ToolCall) -> _Attempt:
        values = flatten(list(call.args.values()) if isinstance(call.args, Mapping) else call.args)
        distinctive = (word for word in words(values[:500]) if len(word) > 3 or not word.isalpha())
        return cls(call, (call.name, flatten(call.args)), targets(call), frozenset(map(stem, distinctive)))


def _retries(later: _Attempt, failure: _Attempt, asked: frozenset[str], outage: bool) -> bool:
    """Say whether a later call to the same tool is another try at the same job."""
    if in_parallel(later.call, failure.call):
        return False
    old, new = failure.targets - later.targets, later.targets - failure.targets
    # A new identifier is a correction, unless the user asked for both or nothing was wrong with the first.
    return not (old and new and (outage or (old | new) <= asked))


def _replaces(analysis: TurnAnalysis, later: _Attempt, failure: _Attempt) -> bool:
    """Say whether a later call to another tool does the failed call's job, or hands it to a person."""
    if later.call.name == failure.call.name or only_waits(later.call.name):
        return False
    wanted, did = action_in(analysis, failure.call), action_in(analysis, later.call)
    if not tool_names.HUMAN_STEMS.isdisjoint(did.stems) and not did.reads:
        return True
    shared = (wanted.stems & did.stems) - {wanted.verb, did.verb} - tool_names.VAGUE_STEMS
    if wanted.reads:
        makes_it = did.kinds & {"create", "save"} and failure.targets and failure.targets <= later.targets
        if makes_it and tool_results.MISSING_RECORD.search(error_text(failure.call)):
            return True
        if did.verb in action_verbs.REASONS or not (did.reads or not did.kinds):
            return False
        return bool(shared or wanted.verb == did.verb in action_verbs.SEARCHES or failure.values & later.values)
    if did.reads or in_parallel(later.call, failure.call):
        return False
    if wanted.stems <= did.stems or did.stems <= wanted.stems:
        return True
    # Two changes to one record, such as its address and its items, are two jobs.
    alike = (wanted.kinds & did.kinds) - {"change"}
    same_thing = wanted.stems - {wanted.verb} == did.stems - {did.verb} and bool(wanted.kinds & did.kinds)
    return same_thing or bool(alike and (shared or failure.values & later.values or "send" in alike))
