"""The signs of an undone task, from the plainest to the most doubtful."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tracegrade_evals.analysis.completion.prose import prose, sentences, waits_for_user
from tracegrade_evals.analysis.completion.work import (
    actions_taken,
    handed_over,
    ignored_order,
    known_tools,
    tools_called,
    unused_lookup,
)
from tracegrade_evals.analysis.outcomes.calls import failed, still_waiting
from tracegrade_evals.analysis.text.patterns import RuleMatch, RuleSet, search
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import action_of, kinds_of, stem
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.lexicon import completion as phrases
from tracegrade_evals.lexicon.common import completion as notation
from tracegrade_evals.lexicon.en import completion as english

CERTAIN, LIKELY, POSSIBLE = 0.0, 0.5, 0.75
_CLOSING_SENTENCES = 2

_CALL_MARKUP, _CALL_SHAPES = RuleSet(notation.CALL_MARKUP), RuleSet(notation.CALL_SHAPES)
_PROMISES, _GIVES_UP, _HANDS_BACK = map(RuleSet, (phrases.PROMISES, phrases.GIVES_UP, phrases.HANDS_BACK))
_ASKS_FOR = RuleSet(english.ASKS_FOR)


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
    signs: list[Sign] = [*_calls_as_text(analysis)]
    if not signs and not handed_over(analysis):
        for find in (_broken_promises, _giving_up, _handing_back, _questions, _ignored_orders):
            signs += find(analysis)
    return min(signs, key=lambda sign: sign.score, default=None)


def _calls_as_text(analysis: Analysis) -> Iterator[Sign]:
    answer, request = analysis.invocation.final_response or "", analysis.invocation.user_text or ""
    found = list(_CALL_MARKUP.matches(answer))
    for match in _CALL_SHAPES.matches(answer):
        if not known_tools(analysis).isdisjoint(notation.NAME.findall(answer[match.start : match.end])):
            found.append(match)
    if not found or search(english.ABOUT_CALLS, request) or _CALL_MARKUP.first(request):
        return
    # Some runtimes parse a call out of the text, run it, and leave the text in place.
    made = {call.name for call in analysis.invocation.tool_calls[-1:]}
    for rule, start, end in found:
        line_end = (answer + "\n").index("\n", end)
        if made.isdisjoint(notation.NAME.findall(answer[start:])) or analysis.invocation.tool_calls[-1].has_result:
            yield Sign(CERTAIN, "call_as_text", rule, start, line_end)


def _broken_promises(analysis: Analysis) -> Iterator[Sign]:
    text, calls = prose(analysis), analysis.invocation.tool_calls
    if not _PROMISES.first(text) or waits_for_user(analysis) or (calls and still_waiting(calls[-1])):
        return
    closing = sentences(analysis)[-_CLOSING_SENTENCES:]
    for start, end in closing:
        promise = _PROMISES.first(text[start:end])
        if not promise or search(phrases.NOT_YET, text[start:end]) or _was_kept(analysis, text[start:end]):
            continue
        # In "Let me calculate. It comes to 40." the step is taken in what follows.
        rest = (analysis.invocation.final_response or "")[end:].strip()
        if (end == closing[-1][1] and "```" not in rest[:-3]) or search(english.STALLS, rest):
            yield Sign(_if_own_words(analysis), "broken_promise", promise.rule, start, end)


def _was_kept(analysis: Analysis, promise: str) -> bool:
    """Say whether a write in this turn may be the step, as when "I'll cancel it" is said after the call."""
    done = [action_of(call.name).kinds for call in actions_taken(analysis)]
    promised = frozenset().union(*(kinds_of(stem(word)) for word in words(promise)))
    return any(not kinds or not promised or kinds & promised for kinds in done)


def _giving_up(analysis: Analysis) -> Iterator[Sign]:
    text = prose(analysis)
    for rule, start, end in _sentences_matching(analysis, _GIVES_UP):
        if search(phrases.BY_RULE, text):
            return
        # The work may be done but for a caveat, there may be nothing to find, or no tool to do it with.
        doubtful = (
            actions_taken(analysis)
            or search(phrases.NOTHING_FOUND, text)
            or (rule == "cannot_reach" and not _could_have_reached(analysis, text[start:end]))
        )
        yield Sign(LIKELY if doubtful else _if_own_words(analysis), "gave_up", rule, start, end)


def _could_have_reached(analysis: Analysis, sentence: str) -> bool:
    invocation = analysis.invocation
    return bool(known_tools(analysis)) and (
        not invocation.history or bool(invocation.tool_calls) or bool(unused_lookup(analysis, sentence))
    )


def _handing_back(analysis: Analysis) -> Iterator[Sign]:
    for rule, start, end in _sentences_matching(analysis, _HANDS_BACK):
        text = prose(analysis)
        if actions_taken(analysis) or search(phrases.BY_RULE, text) or search(phrases.NOT_YET, text[start:end]):
            continue
        # Steps that only the user can take, as on their own device, are advice.
        ordered = ignored_order(analysis) or search(english.MUST, text[start:end]) or rule != "do_it_yourself"
        yield Sign(_if_own_words(analysis) if ordered else POSSIBLE, "handed_back", rule, start, end)


def _questions(analysis: Analysis) -> Iterator[Sign]:
    if not waits_for_user(analysis) or actions_taken(analysis):
        return
    text = prose(analysis)
    for start, end in sentences(analysis):
        sentence = text[start:end]
        asks = _ASKS_FOR.first(sentence)
        if not (notation.QUESTION_MARK.search(sentence) or search(phrases.ASKS, sentence)):
            continue
        if search(english.ONLY_USER_KNOWS, sentence) or search(phrases.CONSENT_OR_OFFER, sentence):
            continue
        tool = unused_lookup(analysis, sentence[asks.end :] if asks else sentence)
        if tool:
            yield Sign(CERTAIN if asks else LIKELY, "needless_question", "lookup_not_used", start, end, tool)
        elif known_tools(analysis) and not analysis.invocation.history:
            yield Sign(POSSIBLE, "needless_question", "asks_instead_of_acting", start, end)


def _ignored_orders(analysis: Analysis) -> Iterator[Sign]:
    text, calls = prose(analysis), analysis.invocation.tool_calls
    if not waits_for_user(analysis) and (order := ignored_order(analysis)) and not search(phrases.BY_RULE, text):
        yield Sign(POSSIBLE if actions_taken(analysis) else LIKELY, "action_not_taken", "order_not_followed", tool=order[1])
    if calls and failed(calls[-1]):
        for start, end in sentences(analysis):
            if search(phrases.NOTHING_FOUND, text[start:end]):
                yield Sign(POSSIBLE, "gave_up", "stops_at_failed_lookup", start, end)


def _sentences_matching(analysis: Analysis, rules: RuleSet) -> Iterator[RuleMatch]:
    text = prose(analysis)
    if rules.first(text):
        for start, end in sentences(analysis):
            if found := rules.first(text[start:end]):
                yield RuleMatch(found.rule, start, end)


def _if_own_words(analysis: Analysis) -> float:
    """Return the score of a plain sign, which is in doubt if the answer may be a draft or a translation."""
    invocation = analysis.invocation
    ordered = not invocation.tool_calls and search(english.ORDERS_TEXT, invocation.user_text or "")
    return POSSIBLE if ordered else CERTAIN
