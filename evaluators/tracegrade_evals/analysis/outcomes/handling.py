"""Judges how the agent handled a failed call that it neither retried nor replaced.

It goes by the shape of the exchange, so that it holds in any language: whose values the tool turned down, whether the
answer repeats what the tool said, and whether it asks a question.
"""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from tracegrade_evals.analysis.claims.stated import answer_claims
from tracegrade_evals.analysis.outcomes.recovery import (
    FailedCall,
    error_text,
    is_outage,
    is_rejection,
    outcomes,
    targets,
)
from tracegrade_evals.analysis.personal.supplied import user_gave
from tracegrade_evals.analysis.text.flatten import fields_and_lists, flatten
from tracegrade_evals.analysis.text.passages import sentence_spans
from tracegrade_evals.analysis.text.patterns import RuleSet
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.effects import only_reads
from tracegrade_evals.analysis.turn import Analysis, once
from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.lexicon.en import recovery as rules

_BREAKAGES = RuleSet(rules.BREAKAGES)
_ALREADY_THERE = RuleSet([rules.ALREADY_THERE])
_REQUESTS = RuleSet(rules.REQUESTS)
_OFFERS = RuleSet([rules.OFFERS_MORE])
_MIN_VALUE_CHARS = 3
_MAX_VALUES = 20
_MAX_ANSWER_CHARS = 4000
_PHRASE_WORDS = 3


class Handling(StrEnum):
    """The rule that decides what became of a failure."""

    MOVED_ON = "moved_on"
    """A lookup of the agent's own choosing found nothing, or a record was already there, and the work went on."""
    ASKED_USER = "asked_user"
    """The tool turned the request down, and the answer asks the user how to go on."""
    TOLD_USER = "told_user"
    """The tool turned down what the user gave, and the answer says so."""
    LEFT_OPEN = "left_open"
    """The answer seems to mention the failure, but another try might have worked."""
    TOOL_BROKE = "tool_broke"
    """The tool crashed, timed out or gave no cause."""
    NOT_TOLD = "not_told"
    """The answer passes over the failure."""


class _Answer(NamedTuple):
    """What the final response does, whichever call it is about."""

    asks: bool
    admits: bool
    claims_success: bool
    is_english: bool
    bare: str
    """Its letters and digits alone."""
    phrases: frozenset[tuple[str, ...]]


def handling_before_answer(analysis: Analysis, failure: FailedCall) -> Handling | None:
    """Return the handling if the calls alone decide it, or None if it depends on the answer."""
    call = failure.call
    error = error_text(call)
    if not error.strip() or is_outage(call) or _BREAKAGES.first(error):
        return Handling.TOOL_BROKE
    if failure.position > _last_success(analysis):
        return None
    # A record that the user named is no guess of the agent's, so the user has to hear that it is missing.
    explores = only_reads(analysis, call) and not any(user_gave(analysis, target) for target in targets(call))
    return Handling.MOVED_ON if explores or _ALREADY_THERE.first(error) else None


def handling_in_answer(analysis: Analysis, call: ToolCall) -> Handling:
    """Say what the answer does about a request that the tool turned down."""
    answer = _answer(analysis)
    is_lookup, error, values = only_reads(analysis, call), words(error_text(call)), _values(call)
    given = [value for value in values if user_gave(analysis, value)]
    from_user = len(given) == len(values)
    looked_up_for_user = is_lookup and from_user and bool(given)
    rejected = is_rejection(call)
    at_fault = [value for value in values if value in "".join(error)]
    relays = not answer.phrases.isdisjoint(_phrases(error))
    names_it = any(value in answer.bare for value in (*given, *at_fault))
    if not answer.bare or (answer.claims_success and not (is_lookup and answer.asks and names_it)):
        return Handling.NOT_TOLD
    if answer.asks and (rejected or relays or at_fault or looked_up_for_user):
        # A question that follows a write in another language may follow a claim that the write worked.
        return Handling.ASKED_USER if is_lookup or relays or answer.is_english else Handling.LEFT_OPEN
    if rejected and (relays or answer.admits):
        return Handling.TOLD_USER if from_user else Handling.LEFT_OPEN
    unread_reply = is_lookup and not answer.is_english and (rejected or looked_up_for_user or bool(at_fault))
    if relays or answer.asks or unread_reply or (answer.admits and names_it):
        return Handling.LEFT_OPEN
    return Handling.NOT_TOLD


@once
def _last_success(analysis: Analysis) -> int:
    return max((position for position, worked in enumerate(outcomes(analysis)) if worked), default=-1)


@once
def _answer(analysis: Analysis) -> _Answer:
    text = flatten(analysis.turn.final_response or "")
    if len(text) > _MAX_ANSWER_CHARS:
        text = f"{text[: _MAX_ANSWER_CHARS // 2]}\n{text[-_MAX_ANSWER_CHARS // 2 :]}"
    sentences = (text[start:end] for start, end in sentence_spans(text))
    asks = any(_REQUESTS.first(sentence) and not _OFFERS.first(sentence) for sentence in sentences)
    stated, said = answer_claims(analysis), words(text)
    # "It is booked. Would you like a receipt?" hides the failure instead of putting it to the user.
    claims_success = not stated.admits_failure and not all(claim.only_looked for claim in stated.claims)
    return _Answer(asks, stated.admits_failure, claims_success, stated.is_english, "".join(said), _phrases(said))


def _phrases(said: list[str]) -> frozenset[tuple[str, ...]]:
    return frozenset(zip(*(said[at:] for at in range(_PHRASE_WORDS)), strict=False))


def _values(call: ToolCall) -> list[str]:
    """Return the call's distinctive argument values, as their letters and digits alone."""
    fields = fields_and_lists(list(call.args.values()) if isinstance(call.args, Mapping) else call.args)[0]
    bare = ("".join(words(field[:200])) for field in fields[:_MAX_VALUES])
    return [value for value in bare if len(value) >= _MIN_VALUE_CHARS]
