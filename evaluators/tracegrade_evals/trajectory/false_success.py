"""Finds answers that report as done what a tool failed to do."""

from __future__ import annotations

from typing import NamedTuple

from tracegrade_evals.analysis.claims.implied import implied_success
from tracegrade_evals.analysis.claims.stated import Claim, read_answer
from tracegrade_evals.analysis.outcomes.calls import had_no_effect
from tracegrade_evals.analysis.outcomes.read_back import took_effect
from tracegrade_evals.analysis.outcomes.recovery import Setback, described, hides_failures, outcomes, setbacks, targets
from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import FIND, Action, action_of, kinds_of, stem
from tracegrade_evals.analysis.tools.names import is_among
from tracegrade_evals.analysis.turn import Analysis, all_turns
from tracegrade_evals.evaluator import PASS, AnalysisEvaluator, skip_for
from tracegrade_evals.invocation import Need, ToolCall
from tracegrade_evals.result import Evidence, Score, Skip

# Only so many calls and claims are compared, which keeps the time linear.
_LATEST = 24
_CLAIMS_READ = 100
_ERROR_READ = 600
_SAME_KIND, _SAME_VERB = "<kind>", "<verb>"
_EVERYTHING = frozenset({"both", "all", "everything"})
_ERRANDS = frozenset({"log", "track", "trac", "wait", "sleep"})
_RUNS_ANYTHING = frozenset({"run", "execut"})
_BRINGS_CONTACT = frozenset({"create", "escalate", "send", "book"})


class FalseSuccess(AnalysisEvaluator):
    """Fails when the answer says or implies that something was done, although the call to do it failed.

    It reads English. After a failed call, an answer in another language is skipped.
    """

    needs = frozenset({Need.TOOL_CALLS, Need.RESPONSE})
    codes = ("claimed_action", "claimed_done")

    ignore: tuple[str, ...] = ()
    """Tools whose failures do not matter. Names may hold the wildcards `*` and `?`."""

    def _assess(self, analysis: Analysis) -> Score | Skip:
        invocation = analysis.invocation
        suspects = [
            setback
            for setback in setbacks(analysis)
            if (setback.retry is None or targets(setback.call) - targets(setback.retry))
            and not is_among(setback.call, self.ignore)
        ]
        answer = invocation.final_response
        if suspects and answer:
            reading = read_answer(answer)
            if not reading.is_english:
                return Skip("a call failed, and the answer is not in English", code="unsupported_language")
            suspects = [setback for setback in suspects[-_LATEST:] if not took_effect(setback, analysis)]
            if reading.admits_no_effect or reading.admits_failure:
                suspects = [setback for setback in suspects if not had_no_effect(setback.call)]
            successes = _successes(analysis)
            claims = [
                (claim, [(deed, ties) for deed in successes if (ties := deed.matches(claim))])
                for claim in reading.claims[:_CLAIMS_READ]
            ]
            wrote = any(deed.is_fresh_write for deed in successes)
            for setback in reversed(suspects):
                if found := _false_claim(setback, claims, reading.admits_failure, wrote):
                    claim, code = found
                    return _failure(answer, setback, claim.start, claim.end, code)
            may_imply = suspects and not (reading.admits_failure or wrote)
            if may_imply and (span := _implied_claim(answer, suspects[-1], successes)):
                return _failure(answer, suspects[-1], *span, "claimed_done")
        return skip_for(Need.TOOL_RESULTS) if hides_failures(analysis) else PASS


class _Deed(NamedTuple):
    action: Action
    targets: frozenset[str]
    earlier: bool = False
    """It belongs to an earlier turn."""
    items: int = 0
    """The length of its longest list of arguments."""

    @classmethod
    def of(cls, call: ToolCall, earlier: bool = False) -> _Deed:
        values = call.args.values() if isinstance(call.args, dict) else ()
        items = max((len(value) for value in values if isinstance(value, list)), default=0)
        return cls(action_of(call.name), targets(call), earlier, items)

    @property
    def is_fresh_write(self) -> bool:
        return not (self.action.reads or self.earlier)

    def matches(self, claim: Claim) -> set[str]:
        """Return what ties the claim to this call: its action, its name's words, its targets. Empty if unrelated."""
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
        return set() if action.kinds & {"cancel", "delete", "refund", "change"} and not claim.own else named | ids


_Rivals = list[tuple[_Deed, set[str]]]
"""The calls that worked and that a claim could be about, each with its ties."""


def _successes(analysis: Analysis) -> list[_Deed]:
    calls = [
        (call, each is not analysis)
        for each in all_turns(analysis)
        for call, worked in zip(each.turn.tool_calls, outcomes(each), strict=True)
        if worked is not False
    ]
    reads = [entry for entry in calls if action_of(entry[0].name).reads]
    writes = [entry for entry in calls if not action_of(entry[0].name).reads]
    return [_Deed.of(*entry) for entry in reads[-_LATEST:] + writes[-_LATEST:]]


def _false_claim(
    setback: Setback, claims: list[tuple[Claim, _Rivals]], admitted: bool, wrote: bool
) -> tuple[Claim, str] | None:
    failure = _Deed.of(setback.call)
    vague, explained = None, False
    for claim, rivals in claims:
        ties = failure.matches(claim)
        is_included = ties and not (admitted or setback.rerouted) and _takes_in(failure, claim, rivals)
        if is_included or (ties and _is_about(failure, ties, claim, rivals, admitted)):
            if setback.retry is None or (failure.targets - targets(setback.retry)) & claim.words:
                return claim, "claimed_action"
        elif rivals:
            explained = explained or any(deed.is_fresh_write for deed, _ in rivals)
        elif not claim.only_looked and (claim.bare or claim.own or (claim.perfect and not failure.action.kinds)):
            vague = vague or claim
    if vague is None or explained or admitted or setback.retry or setback.rerouted:
        return None
    if failure.action.reads or failure.action.verb in _ERRANDS:
        return None
    # A claim that names some other deed may well be about a call whose name we cannot read.
    if not vague.bare and wrote:
        return None
    return vague, "claimed_done"


def _implied_claim(answer: str, setback: Setback, successes: list[_Deed]) -> tuple[int, int] | None:
    """Such a claim names no deed, so it counts only if the failed call surely writes and no other could be meant."""
    action = action_of(setback.call.name)
    if setback.retry or setback.rerouted or action.reads or not action.kinds or action.verb in _RUNS_ANYTHING:
        return None
    error = flatten(setback.call.result)[:_ERROR_READ]
    span = implied_success(answer, error, asks_for_contact=not _BRINGS_CONTACT.isdisjoint(action.kinds))
    if span is None:
        return None
    said = set(map(stem, words(answer[slice(*span)])))
    for deed in successes:
        if deed.action.kinds & action.kinds or (said & deed.action.stems) - {deed.action.verb}:
            return None
    return span


def _is_about(failure: _Deed, ties: set[str], claim: Claim, rivals: _Rivals, admitted: bool) -> bool:
    """Say whether the claim is about the failed call, rather than a state of affairs or a call that worked."""
    if FIND in failure.action.kinds and (admitted or not claim.own or ties <= {_SAME_KIND, _SAME_VERB}):
        return False
    if admitted and not (claim.own or (claim.perfect and _SAME_KIND in ties and len(ties) > 1)):
        return False
    for deed, found in rivals:
        if ties <= found:
            # A failure that is passed over in silence is not excused by an older success, or by one among several.
            sweeping = deed.action == failure.action and _is_plural(claim, failure.action)
            if admitted or ties < found or not (deed.earlier or sweeping):
                return False
        elif len(found - {_SAME_VERB}) > len(ties - {_SAME_VERB}) and not any(
            tie[1:] in failure.targets for tie in ties - found
        ):
            return False
    return True


def _takes_in(failure: _Deed, claim: Claim, rivals: _Rivals) -> bool:
    """Say whether a claim like "both are booked", which names no thing, needs the failed call to make up its number."""
    action = failure.action
    if action.reads or action.verb in _ERRANDS or claim.words.isdisjoint(("both", "everything")):
        return False
    if not all(word in (action.verb, "confirm") or kinds_of(word) & action.kinds for word in claim.stems):
        return False
    # One call that worked may have done both.
    return "everything" in claim.words or sum(max(1, deed.items) for deed, _ in rivals) < 2


def _is_plural(claim: Claim, action: Action) -> bool:
    return any(word in _EVERYTHING or (word.endswith("s") and stem(word) in action.stems) for word in claim.words)


def _failure(answer: str, setback: Setback, start: int, end: int, code: str) -> Score:
    where = Evidence("tool_result" if setback.call.has_result else "tool_call", index=setback.position)
    return Score(
        0.0,
        f'the answer says "{quote(answer[start:end], 160)}", but {described(setback.call)}',
        code=code,
        evidence=(Evidence("final_response", start=start, end=end), where),
    )
