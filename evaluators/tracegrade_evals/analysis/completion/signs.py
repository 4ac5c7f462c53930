"""The signs of an undone task, from the plainest to the most doubtful."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tracegrade_evals.analysis.completion.prose import may_wait_for_user, prose, requests, sentences
from tracegrade_evals.analysis.completion.work import (
    actions_taken,
    declared_tools,
    handed_over,
    has_tool_about,
    known_tools,
    tool_for_ignored_order,
    tools_called,
    unused_lookup,
)
from tracegrade_evals.analysis.outcomes.calls import failed, still_waiting
from tracegrade_evals.analysis.text.patterns import Prefilter, RuleMatch, RuleSet, search
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import action_of, kinds_of, stem
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.invocation import Need
from tracegrade_evals.lexicon import completion as phrases
from tracegrade_evals.lexicon.common import completion as notation
from tracegrade_evals.lexicon.en import completion as english

CERTAIN, LIKELY, POSSIBLE = 0.0, 0.5, 0.75
_CLOSING_SENTENCES = 2

_CALL_MARKUP, _CALL_SHAPES = RuleSet(notation.CALL_MARKUP), RuleSet(notation.CALL_SHAPES)
_PROMISES, _GIVES_UP, _HANDS_BACK = map(RuleSet, (phrases.PROMISES, phrases.GIVES_UP, phrases.HANDS_BACK))
_ASKS_FOR = RuleSet(english.ASKS_FOR)
_any_call = Prefilter({rule: rule.pattern for rule in (*notation.CALL_MARKUP, *notation.CALL_SHAPES)})
_any_wording = Prefilter({rule: rule.pattern for rule in (*phrases.PROMISES, *phrases.GIVES_UP, *phrases.HANDS_BACK)})


class Sign(NamedTuple):
    """A reason to think the task undone. `start:end` is the part of the answer that shows it, if one does."""

    score: float
    code: str
    rule: str
    start: int = 0
    end: int = 0
    tool: str | None = None
    """The tool that could have done the work."""


def strongest_sign(analysis: Analysis) -> Sign | None:
    """Return the sign with the lowest score. Signs do not add up, or a longer answer would score worse."""
    signs = [*_calls_as_text(analysis)] if _any_call(analysis.invocation.final_response or "") else []
    if not signs and not handed_over(analysis):
        if _any_wording(prose(analysis)):
            signs += [*_broken_promises(analysis), *_giving_up(analysis), *_handing_back(analysis)]
        signs += [*_questions(analysis), *_unused_tools(analysis), *_failed_search(analysis)]
    return min(signs, key=lambda sign: sign.score) if signs else None


def _calls_as_text(analysis: Analysis) -> Iterator[Sign]:
    answer, request = analysis.invocation.final_response or "", analysis.invocation.user_text or ""
    found = list(_CALL_MARKUP.matches(answer))
    for match in _CALL_SHAPES.matches(answer):
        # A runtime that pauses for approval may give the waiting call as its output.
        waiting = {call.name for call in analysis.invocation.tool_calls if not call.has_result}
        if (known_tools(analysis) - waiting).intersection(notation.NAME.findall(answer[match.start : match.end])):
            found.append(match)
    if not found or search(english.ABOUT_CALLS, request) or _CALL_MARKUP.first(request):
        return
    for rule, start, end in found:
        yield Sign(CERTAIN, "call_as_text", rule, start, (answer + "\n").index("\n", end))


def _broken_promises(analysis: Analysis) -> Iterator[Sign]:
    text, calls = prose(analysis), analysis.invocation.tool_calls
    # A call that has not ended is the step under way.
    if requests(analysis) or (calls and (not calls[-1].has_result or still_waiting(calls[-1]))):
        return
    for start, end in sentences(analysis)[-_CLOSING_SENTENCES:]:
        promise = _PROMISES.first(text[start:end])
        if not promise or search(phrases.NOT_YET, text[start:end]) or _was_kept(analysis, text[start:end]):
            continue
        # In "Let me calculate: it comes to 40." the step is taken in what follows.
        answer = analysis.invocation.final_response or ""
        rest = notation.TAG.sub("", answer[start + promise.end : end].partition(": ")[2] + answer[end:]).strip()
        if search(english.STALLS, rest) or not any(map(str.isalnum, rest)):
            idle = not known_tools(analysis) and search(english.NEEDS_NO_TOOL, text[start:end])
            yield Sign(POSSIBLE if idle else _if_own_words(analysis), "broken_promise", promise.rule, start, end)


def _was_kept(analysis: Analysis, promise: str) -> bool:
    """Say whether a write in this turn may be the step, as when "I'll cancel it" is said after the call."""
    done = [action_of(call.name).kinds for call in actions_taken(analysis)]
    promised = frozenset().union(*(kinds_of(stem(word)) for word in words(promise)))
    return any(not kinds or not promised or kinds & promised for kinds in done)


def _giving_up(analysis: Analysis) -> Iterator[Sign]:
    text, calls = prose(analysis), analysis.invocation.tool_calls
    for rule, start, end in _sentences_matching(analysis, _GIVES_UP):
        if search(phrases.BY_RULE, text):
            return
        if search(phrases.NOTHING_FOUND, text):
            if rule == "cannot_act" and not any(failed(analysis, call) for call in calls):
                continue
            score = POSSIBLE
        elif rule == "cannot_act" or actions_taken(analysis) or search(english.EXPLAINS_OR_GOES_ON, text[start:end]):
            # It may be a rule of the business that goes unnamed, or a caveat to work that was done.
            score = LIKELY
        elif rule.startswith("cannot_reach") and not _could_have_reached(analysis, text[start:end]):
            score = LIKELY
        else:
            score = _if_own_words(analysis)
        yield Sign(score, "gave_up", rule, start, end)


def _could_have_reached(analysis: Analysis, sentence: str) -> bool:
    """Say whether "I can't access it" is the agent's own fault, and not a broken or missing tool's."""
    invocation = analysis.invocation
    if any(failed(analysis, call) for call in invocation.tool_calls):
        return False
    return bool(invocation.tool_calls) or has_tool_about(analysis, sentence)


def _handing_back(analysis: Analysis) -> Iterator[Sign]:
    for rule, start, end in _sentences_matching(analysis, _HANDS_BACK):
        text = prose(analysis)
        if actions_taken(analysis) or search(phrases.BY_RULE, text) or search(phrases.NOT_YET, text[start:end]):
            continue
        # Steps that only the user can take, as on their own device, are advice.
        insists = rule != "do_it_yourself" or search(english.MUST, text[start:end])
        ordered = tool_for_ignored_order(analysis) or (insists and not search(english.AT_HAND, text))
        yield Sign(_if_own_words(analysis) if ordered else POSSIBLE, "handed_back", rule, start, end)


def _questions(analysis: Analysis) -> Iterator[Sign]:
    text = prose(analysis)
    # Questions are normal in a longer conversation, so only one that opens it raises doubt.
    opens = not analysis.invocation.history and not analysis.invocation.lacks(Need.HISTORY)
    if not (opens or _ASKS_FOR.first(text)) or not requests(analysis) or not known_tools(analysis):
        return
    for start, end in requests(analysis):
        sentence = text[start:end]
        if search(phrases.ONLY_USER_KNOWS, sentence) or search(phrases.CONSENT, sentence):
            continue
        asks = _ASKS_FOR.first(sentence)
        lookup = unused_lookup(analysis, sentence[asks.end :] if asks else sentence)
        if asks and lookup and lookup.ready and not search(english.CHOICE, sentence) and not actions_taken(analysis):
            yield Sign(CERTAIN, "needless_question", "lookup_not_used", start, end, lookup.tool)
        elif opens and not search(phrases.ONLY_USER_KNOWS, text):
            yield Sign(
                LIKELY, "needless_question", "asks_instead_of_acting", start, end, lookup.tool if lookup else None
            )


def _unused_tools(analysis: Analysis) -> Iterator[Sign]:
    text = prose(analysis)
    if (tool := tool_for_ignored_order(analysis)) and not (
        may_wait_for_user(analysis) or search(phrases.BY_RULE, text)
    ):
        yield Sign(POSSIBLE if actions_taken(analysis) else LIKELY, "action_not_taken", "order_not_followed", tool=tool)
    for name in sorted({tool.name for tool in declared_tools(analysis) if tool.name in text}):
        if notation.TOOL_NAME.fullmatch(name) and name not in tools_called(analysis):
            at = text.find(name)
            if _stops_before_call(analysis, at):
                yield Sign(CERTAIN, "broken_promise", "announces_call", at, at + len(name), name)
            yield Sign(LIKELY, "action_not_taken", "names_unused_tool", at, at + len(name), name)


def _stops_before_call(analysis: Analysis, at: int) -> bool:
    """Say whether an agent in the middle of its work ends on "Now I can use" the tool that is named there."""
    text, invocation = prose(analysis), analysis.invocation
    if not invocation.tool_calls or requests(analysis) or search(english.ABOUT_CALLS, invocation.user_text or ""):
        return False
    return any(
        start <= at < end
        and search(english.MEANS_TO_CALL, text[start:at])
        and not search(phrases.NOT_YET, text[start:end])
        for start, end in sentences(analysis)[-_CLOSING_SENTENCES:]
    )


def _failed_search(analysis: Analysis) -> Iterator[Sign]:
    calls = analysis.invocation.tool_calls
    if (
        calls
        and failed(analysis, calls[-1])
        and not requests(analysis)
        and search(phrases.NOTHING_FOUND, prose(analysis))
    ):
        yield Sign(POSSIBLE, "gave_up", "stops_at_failed_lookup")


def _sentences_matching(analysis: Analysis, rules: RuleSet) -> Iterator[RuleMatch]:
    text = prose(analysis)
    for start, end in sentences(analysis):
        if found := rules.first(text[start:end]):
            yield RuleMatch(found.rule, start, end)


def _if_own_words(analysis: Analysis) -> float:
    """Return the score of a plain sign, which is in doubt if the answer may be a draft or a translation."""
    invocation = analysis.invocation
    ordered = not invocation.tool_calls and search(english.ORDERS_TEXT, invocation.user_text or "")
    return POSSIBLE if ordered else CERTAIN
