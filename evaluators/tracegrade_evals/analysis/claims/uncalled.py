"""Finds a claim of an action for which the agent has a tool, and made no call."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from tracegrade_evals.analysis.abridged import digest_spells
from tracegrade_evals.analysis.claims.stated import SuccessClaim, answer_claims, reported_actions
from tracegrade_evals.analysis.outcomes.recovery import targets
from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.text.patterns import search
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import Action, action_as, is_past, kinds_of, stem
from tracegrade_evals.analysis.tools.effects import tool_writes, writes
from tracegrade_evals.analysis.tools.names import name_words
from tracegrade_evals.analysis.turn import Analysis, TurnAnalysis, all_turns, earlier_turns, once
from tracegrade_evals.invocation import Invocation, Need, ToolCall
from tracegrade_evals.lexicon.en import action_verbs, success_claims, tool_names

_MAX_CLAIMS = 20


class UncalledClaim(NamedTuple):
    """A claim, and the declared tool that would have made it true."""

    claim: SuccessClaim
    tool: str


@once
def tool_claims(analysis: Analysis) -> list[UncalledClaim]:
    """Return the answer's claims of actions that need one of the agent's tools, whether or not it was called."""
    invocation = analysis.invocation
    answer = invocation.final_response or ""
    declared = [tool.name for agent in invocation.agents for tool in agent.tools or ()]
    if not any(map(partial(tool_writes, analysis), declared)) or not reported_actions(analysis):
        return []
    actions = {name: action_as(name, False) for name in declared if tool_writes(analysis, name)}
    found = []
    for claim in reported_actions(analysis)[:_MAX_CLAIMS]:
        tools = [name for name, action in actions.items() if _needs(claim, action)]
        if tools and _is_own_report(claim, answer):
            found.append(UncalledClaim(claim, max(tools, key=lambda name: len(actions[name].stems & claim.stems))))
    return found


def unseen_calls(invocation: Invocation) -> Need | None:
    """Return the missing evidence in which a call could be hidden."""
    if invocation.lacks(Need.HISTORY) or any(turn.lacks(Need.TOOL_CALLS) for turn in invocation.history):
        return Need.HISTORY
    return None


def find_uncalled_claim(analysis: Analysis, claims: list[UncalledClaim]) -> UncalledClaim | None:
    """Return the first of these claims that nothing in the conversation accounts for."""
    calls = [(each, call, writes(each, call)) for each in all_turns(analysis) for call in each.turn.tool_calls]
    # A shell, a sub-agent or a tool that we cannot read may have done anything.
    if any(effect is None for _, _, effect in calls):
        return None
    written = [(each is analysis, call) for each, call, effect in calls if effect]
    return next((found for found in claims if not _is_accounted_for(analysis, found, written)), None)


def _needs(claim: SuccessClaim, action: Action) -> bool:
    """Say whether the claim names this tool's action, and not merely a verb that has other uses."""
    objects = action.stems - {action.verb} - tool_names.VAGUE_STEMS
    specific = action.kinds - action_verbs.VAGUE_KINDS
    if claim.verb is None:
        # "Your refund has been processed", but not "I have confirmed the order".
        is_check = claim.by_speaker and "confirm" in claim.stems
        names_tool = claim.by_speaker and action.verb in claim.stems and not objects.isdisjoint(claim.stems)
        return not is_check and (names_tool or any(kinds_of(word) & specific for word in claim.stems & action.stems))
    is_same = claim.verb == action.verb or {claim.verb, action.verb} <= action_verbs.EDITS
    # A vague verb counts only with more to go on, as in "I added the calendar event" for `create_calendar_event`.
    is_plain = "successfully" in claim.words or (claim.by_speaker and len(objects) > 1 and objects <= claim.stems)
    if not (is_same or kinds_of(claim.verb) & (action.kinds if is_plain else specific)):
        return False
    names_nothing = claim.stems <= {claim.verb} and not claim.words.isdisjoint(success_claims.PRONOUNS)
    is_clear = is_same and bool(specific) and (names_nothing or not objects or claim.verb in action_verbs.NEED_A_TOOL)
    return is_clear or not objects.isdisjoint(claim.stems)


def _is_own_report(claim: SuccessClaim, answer: str) -> bool:
    """Say whether the agent reports news, rather than a state, a quotation or something that it wrote in the answer."""
    if not (claim.by_speaker or claim.perfect or "successfully" in claim.words):
        return False
    if not claim.words.isdisjoint(success_claims.NOT_NEWS):
        return False
    before = answer[: claim.start]
    line = answer[before.rfind("\n") + 1 : claim.end]
    # In an answer that is JSON, quotation marks quote nobody.
    is_quoted = not answer.startswith("{") and (
        line.lstrip().startswith((">", '"', "“")) or before.count('"') % 2 or search(r': *["“]', line)
    )
    return not (is_quoted or search(success_claims.INTRODUCES_TEXT.pattern, answer[: claim.end]))


def _is_accounted_for(analysis: Analysis, found: UncalledClaim, written: list[tuple[bool, ToolCall]]) -> bool:
    """Say whether a call, an earlier answer or something that the agent read could be what the claim tells of."""
    claim, action = found.claim, action_as(found.tool, False)
    verbs = {action.verb, claim.verb or action.verb}
    kinds = action.kinds | kinds_of(claim.verb or "")
    ids = {word for word in claim.words & _user_words(analysis) if len(word) > 1 and not word.isalpha()}
    if any(is_new and call.name == found.tool for is_new, call in written):
        return True
    for is_new, call in reversed(written):
        # An earlier call is not the one claimed if the user has since named another record.
        if not is_new and ids and targets(call) and ids.isdisjoint(words(flatten([call.args, call.result]))):
            continue
        # One call can do several things, as a cancellation that also refunds.
        if _mentions(words(flatten([name_words(call.name), call.result, _description(analysis, call)])), verbs, kinds):
            return True
        # The claim may use another verb for what was done to the same thing.
        if call.name == found.tool or action_as(call.name, False).stems & action.stems & claim.stems:
            return True
    # The answer may repeat an earlier one. History that was resent to the model can have lost its calls.
    earlier = (said for each in earlier_turns(analysis) for said in answer_claims(each).claims)
    if any(ids <= said.words and _mentions(said.words, verbs, kinds - action_verbs.VAGUE_KINDS) for said in earlier):
        return True
    turns = all_turns(analysis)
    sentence = " ".join(words((analysis.turn.final_response or "")[claim.start : claim.end]))
    if any(sentence in _text_given(each) or digest_spells(each.turn, sentence) for each in turns):
        return True
    if claim.by_speaker and not written:
        return False
    # What nobody asked for, such as a receipt, may follow from another call.
    if not any(_mentions(_user_words(each), verbs, kinds) for each in turns):
        return True
    if claim.by_speaker:
        return False
    return any(is_new for is_new, _ in written) or _may_be_a_state(analysis, claim, verbs, kinds)


def _may_be_a_state(analysis: Analysis, claim: SuccessClaim, verbs: set[str], kinds: frozenset[str]) -> bool:
    """Say whether a claim like "it has been cancelled" may tell of a record that the agent looked up or was given."""
    invocation = analysis.invocation
    if any(turn.lacks(Need.TOOL_RESULTS) or turn.lacks(Need.CONTEXT) for turn in invocation.turns):
        return True
    if search(success_claims.ASKS_FOR_STATE.pattern, invocation.user_text or ""):
        return True
    given = {word for each in all_turns(analysis) for word in _text_given(each).split()}
    if "successfully" not in claim.words:
        given.update(words(invocation.instructions or ""))
    return _mentions(filter(is_past, given), verbs, kinds - action_verbs.VAGUE_KINDS)


def _mentions(said: Iterable[str], verbs: set[str], kinds: frozenset[str]) -> bool:
    return any(word in verbs or not kinds.isdisjoint(kinds_of(word)) for word in map(stem, set(said)))


def _description(analysis: Analysis, call: ToolCall) -> str | None:
    tools = analysis.invocation.tools_of(call.agent) or ()
    return next((tool.description for tool in tools if tool.name == call.name), None)


@once
def _user_words(analysis: TurnAnalysis) -> frozenset[str]:
    return frozenset(words(analysis.turn.user_text or ""))


@once
def _text_given(analysis: TurnAnalysis) -> str:
    """Return the words of what the user, the context and the tools said."""
    turn = analysis.turn
    return " ".join(words(flatten([turn.user_text, turn.context, [call.result for call in turn.tool_calls]])))
