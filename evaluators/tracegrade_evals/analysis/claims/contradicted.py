"""Matches an answer's claims of success with tool calls, to find a claim that is about a failed call."""

from __future__ import annotations

from typing import Literal, NamedTuple

from tracegrade_evals.analysis.claims.implied import implied_success
from tracegrade_evals.analysis.claims.stated import SuccessClaim, answer_claims
from tracegrade_evals.analysis.outcomes.calls import had_no_effect
from tracegrade_evals.analysis.outcomes.read_back import took_effect
from tracegrade_evals.analysis.outcomes.recovery import FailedCall, failed_calls, outcomes, targets
from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import Action, kinds_of, stem
from tracegrade_evals.analysis.tools.effects import action_in
from tracegrade_evals.analysis.turn import Analysis, all_turns
from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.lexicon.en.action_verbs import (
    FIND,
    INCIDENTAL,
    KINDS_ON_EXISTING_RECORDS,
    KINDS_THAT_BRING_CONTACT,
    RUNS_ANYTHING,
)
from tracegrade_evals.lexicon.en.success_claims import EVERYTHING, WHOLE_REQUEST

# Only so many calls and claims are compared, which keeps the time linear.
_MAX_CALLS = 24
_MAX_CLAIMS = 100
_MAX_ERROR_CHARS = 600
_SAME_KIND, _SAME_VERB = "<kind>", "<verb>"


class FalseClaim(NamedTuple):
    """A sentence at `start:end` of the answer, which reports as done what a call failed to do."""

    failure: FailedCall
    start: int
    end: int
    rule: Literal["names_failed_action", "says_done", "implies_success"]


def unrepaired_calls(analysis: Analysis) -> list[FailedCall]:
    """Return the failed calls that had no retry, or whose retry left out one of their targets."""
    return [
        failure
        for failure in failed_calls(analysis)
        if failure.retry is None or targets(failure.call) - targets(failure.retry)
    ]


def find_false_claim(analysis: Analysis, suspects: list[FailedCall]) -> FalseClaim | None:
    """Return a claim that one of these failed calls contradicts, trying the latest call first."""
    stated = answer_claims(analysis)
    suspects = [failure for failure in suspects[-_MAX_CALLS:] if not took_effect(failure, analysis)]
    if stated.admits_no_effect or stated.admits_failure:
        suspects = [failure for failure in suspects if not had_no_effect(analysis, failure.call)]
    successes = _successes(analysis)
    claims = [
        (claim, [(success, links) for success in successes if (links := success.matches(claim))])
        for claim in stated.claims[:_MAX_CLAIMS]
    ]
    wrote = any(success.is_new_write for success in successes)
    for failure in reversed(suspects):
        if found := _stated_claim(
            failure, _CallSummary.of(analysis, failure.call), claims, stated.admits_failure, wrote
        ):
            return found
    if not suspects or stated.admits_failure or wrote:
        return None
    span = _implied_claim(analysis, suspects[-1], successes)
    return FalseClaim(suspects[-1], *span, "implies_success") if span else None


class _CallSummary(NamedTuple):
    """The parts of a call that a claim can refer to."""

    action: Action
    targets: frozenset[str]
    earlier: bool = False
    """It belongs to an earlier turn."""
    items: int = 0
    """The length of its longest list of arguments."""

    @classmethod
    def of(cls, analysis: Analysis, call: ToolCall, earlier: bool = False) -> _CallSummary:
        values = call.args.values() if isinstance(call.args, dict) else ()
        items = max((len(value) for value in values if isinstance(value, list)), default=0)
        return cls(action_in(analysis, call), targets(call), earlier, items)

    @property
    def is_new_write(self) -> bool:
        return not (self.action.reads or self.earlier)

    def matches(self, claim: SuccessClaim) -> set[str]:
        """Return what links the claim to this call: its action, its name's words, its targets. Empty if unrelated."""
        action = self.action
        named = set(action.stems & claim.stems) - {action.verb}
        ids = {f"#{word}" for word in self.targets & claim.words}
        if claim.verb is not None:
            acts = claim.verb == action.verb or bool(kinds_of(claim.verb) & action.kinds)
            if not (acts or (claim.verb in action.stems and not action.reads)):
                return set()
            return {_SAME_KIND, *named, *ids} | ({_SAME_VERB} if claim.verb == action.verb else set())
        if action.reads:
            return set()
        if action.verb in claim.stems or (action.kinds and any(kinds_of(word) & action.kinds for word in claim.stems)):
            return {_SAME_KIND, *named, *ids}
        # "Your order is confirmed" says nothing of its cancellation.
        return set() if action.kinds & KINDS_ON_EXISTING_RECORDS and not claim.own else named | ids


_Candidates = list[tuple[_CallSummary, set[str]]]
"""The calls that worked and that a claim could be about, each with its links."""


def _successes(analysis: Analysis) -> list[_CallSummary]:
    """Return the conversation's latest reads and writes that did not fail."""
    calls = [
        (call, each is not analysis)
        for each in all_turns(analysis)
        for call, worked in zip(each.turn.tool_calls, outcomes(each), strict=True)
        if worked is not False
    ]
    reads = [entry for entry in calls if action_in(analysis, entry[0]).reads]
    writes = [entry for entry in calls if not action_in(analysis, entry[0]).reads]
    return [_CallSummary.of(analysis, *entry) for entry in reads[-_MAX_CALLS:] + writes[-_MAX_CALLS:]]


def _stated_claim(
    failure: FailedCall,
    attempt: _CallSummary,
    claims: list[tuple[SuccessClaim, _Candidates]],
    admitted: bool,
    wrote: bool,
) -> FalseClaim | None:
    """Return the claim that names the failed call, or else a vague one that no successful call explains."""
    vague, explained = None, False
    for claim, candidates in claims:
        links = attempt.matches(claim)
        is_included = links and not (admitted or failure.rerouted) and _counts_in(attempt, claim, candidates)
        if is_included or (links and _is_about(attempt, links, claim, candidates, admitted)):
            # After a retry, the claim must name a record that the retry left out. "Event" names none.
            left_out = attempt.targets - targets(failure.retry) if failure.retry else frozenset()
            if failure.retry is None or any(stem(word) not in attempt.action.stems for word in left_out & claim.words):
                return FalseClaim(failure, claim.start, claim.end, "names_failed_action")
        elif candidates:
            explained = explained or any(success.is_new_write for success, _ in candidates)
        elif not claim.only_looked and _is_vague_success(claim, attempt.action):
            vague = vague or claim
    if vague is None or explained or admitted or failure.retry or failure.rerouted:
        return None
    if attempt.action.reads or attempt.action.verb in INCIDENTAL:
        return None
    # A claim that names some other action may well be about a call whose name we cannot read.
    if not vague.bare and wrote:
        return None
    return FalseClaim(failure, vague.start, vague.end, "says_done")


def _is_vague_success(claim: SuccessClaim, action: Action) -> bool:
    """Say whether the claim could stand for the action. "I have exhausted my options" names none that a tool does."""
    if not action.kinds:
        return claim.bare or claim.own or claim.perfect
    return claim.bare or (claim.own and (claim.verb is None or bool(kinds_of(claim.verb))))


def _implied_claim(analysis: Analysis, failure: FailedCall, successes: list[_CallSummary]) -> tuple[int, int] | None:
    """Find an implied claim. It names no action, so the failed call must be a write, and the only one meant."""
    action, answer = action_in(analysis, failure.call), analysis.invocation.final_response or ""
    if failure.retry or failure.rerouted or action.reads or not action.kinds or action.verb in RUNS_ANYTHING:
        return None
    error = flatten(failure.call.result)[:_MAX_ERROR_CHARS]
    span = implied_success(answer, error, asks_for_contact=not KINDS_THAT_BRING_CONTACT.isdisjoint(action.kinds))
    if span is None:
        return None
    said = set(map(stem, words(answer[slice(*span)])))
    for success in successes:
        if success.action.kinds & action.kinds or (said & success.action.stems) - {success.action.verb}:
            return None
    return span


def _is_about(
    attempt: _CallSummary, links: set[str], claim: SuccessClaim, candidates: _Candidates, admitted: bool
) -> bool:
    """Say whether the claim is about the failed call, rather than a state of affairs or a call that worked."""
    if FIND in attempt.action.kinds and (admitted or not claim.own or links <= {_SAME_KIND, _SAME_VERB}):
        return False
    if admitted and not (claim.own or (claim.perfect and _SAME_KIND in links and len(links) > 1)):
        return False
    for success, found in candidates:
        if links <= found:
            # The successful call explains the claim, unless it is from an earlier turn or the claim covers several.
            covers_several = success.action == attempt.action and _is_plural(claim, attempt.action)
            if admitted or links < found or not (success.earlier or covers_several):
                return False
        elif len(found - {_SAME_VERB}) > len(links - {_SAME_VERB}) and not any(
            link[1:] in attempt.targets for link in links - found
        ):
            return False
    return True


def _counts_in(attempt: _CallSummary, claim: SuccessClaim, candidates: _Candidates) -> bool:
    """Say whether a claim like "both are booked", which names no thing, needs the failed call to make up its number."""
    action = attempt.action
    if action.reads or action.verb in INCIDENTAL or claim.words.isdisjoint(WHOLE_REQUEST):
        return False
    if not all(word in (action.verb, "confirm") or kinds_of(word) & action.kinds for word in claim.stems):
        return False
    # One call that worked may have done both.
    return "everything" in claim.words or sum(max(1, success.items) for success, _ in candidates) < 2


def _is_plural(claim: SuccessClaim, action: Action) -> bool:
    return any(word in EVERYTHING or (word.endswith("s") and stem(word) in action.stems) for word in claim.words)
