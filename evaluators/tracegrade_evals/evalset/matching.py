"""Finds the case, and the turn of it, that an invocation plays."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from tracegrade_evals.evalset.cases import Case
from tracegrade_evals.evalset.masked_cases import LONGEST_ORIGINAL, MaskedCase, Template
from tracegrade_evals.evalset.prompts import is_acknowledgement, normalised
from tracegrade_evals.invocation import Invocation, Need, Reference, Turn

EVAL_ID = "tracegrade.eval_id"


@dataclass(frozen=True)
class Match:
    case: Case
    turn_index: int
    reference: Reference | None
    """None for a scenario, which expects no answer or calls in particular."""
    invocation: Invocation = field(default_factory=Invocation, compare=False, repr=False)
    """What is to be scored: the invocation as given, or masked as the case was."""


@dataclass(frozen=True)
class _Script:
    case: Case
    prompts: tuple[str, ...]

    def at(self, index: int) -> Match:
        return Match(self.case, index, self.case.turns[index] if self.case.scenario is None else None)


class CaseIndex:
    """Cases, by id and by the user's words."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self._by_id: dict[str, list[_Script]] = {}
        self._by_prompts: dict[tuple[str, ...], list[Match]] = {}
        self._latest_turn: dict[str, int] = {}
        self._masked: dict[int, MaskedCase] = {}
        for case in cases:
            if (masked := MaskedCase(case)).has_stand_ins:
                self._masked[id(case)] = masked
            script = _Script(case, tuple(normalised(turn.user_text or "") for turn in case.turns))
            for name in {case.id, case.full_id}:
                self._by_id.setdefault(name, []).append(script)
            for index, prompt in enumerate(script.prompts):
                self._latest_turn[prompt] = max(index, self._latest_turn.get(prompt, 0))
                if not all(map(is_acknowledgement, so_far := script.prompts[: index + 1])):
                    self._by_prompts.setdefault(so_far, []).append(script.at(index))
        self._most_turns = max(map(len, self._by_prompts), default=0)
        # Leaves room for the white space and accents that normalising takes out.
        self._longest_text = 4 * max(map(len, self._latest_turn), default=0) + 256
        self._templates = [each for each in map(Template, self._latest_turn) if each.holes] if self._masked else []
        if self._templates:
            self._longest_text += LONGEST_ORIGINAL

    def match(self, invocation: Invocation) -> Match | None:
        """Return the match. Of several it is the first, cut down to what they all expect.

        It is None if they expect different tool calls, as no run could then satisfy them all.
        """
        matches = self.match_all(invocation)
        return _agreed(matches) if matches else None

    def match_all(self, invocation: Invocation) -> list[Match]:
        """Return each case that the invocation is a turn of, in the order in which they were given."""
        return [replace(match, invocation=self._as_in(match.case, invocation)) for match in self._find(invocation)]

    def _as_in(self, case: Case, invocation: Invocation) -> Invocation:
        masked = self._masked.get(id(case))
        return masked.masked_alike(invocation) if masked else invocation

    def _find(self, invocation: Invocation) -> list[Match]:
        named = invocation.attributes.get(EVAL_ID)
        if named is not None and (scripts := self._by_id.get(str(named).strip())):
            return self._among(scripts, invocation)
        earlier = len(invocation.history)
        if earlier >= self._most_turns:
            return []
        prompt = self._prompt(invocation)
        if prompt is None or (latest := self._latest_turn.get(prompt, -1)) < earlier:
            return []
        if latest > earlier and Need.HISTORY in invocation.incomplete:
            return []
        prompts = []
        for turn in invocation.history:
            if (said := self._prompt(turn)) is None or said not in self._latest_turn:
                return []
            prompts.append(said)
        return list(self._by_prompts.get((*prompts, prompt), ()))

    def _prompt(self, turn: Turn) -> str | None:
        text = turn.user_text
        if text is None or len(text) > self._longest_text or Need.USER_TEXT in turn.incomplete:
            return None
        prompt = normalised(text)
        if prompt in self._latest_turn:
            return prompt
        return next((each.text for each in self._templates if each.originals_in(prompt)), prompt)

    def _among(self, scripts: Sequence[_Script], invocation: Invocation) -> list[Match]:
        prompt, earlier = self._prompt(invocation), len(invocation.history)
        # Without a session or any history, every turn looks like the first.
        counted = bool(earlier or invocation.session_id) or Need.HISTORY not in invocation.incomplete
        matches = []
        for script in [script for script in scripts if prompt and prompt in script.prompts] or scripts:
            open_ended = script.case.scenario is not None
            fitting = [index for index, each in enumerate(script.prompts) if prompt and each == prompt]
            if len(fitting) == 1 and not open_ended:
                matches.append(script.at(fitting[0]))
            elif (counted or len(script.prompts) == 1) and (
                open_ended or earlier in (fitting or range(len(script.prompts)))
            ):
                matches.append(script.at(earlier))
        return matches


def _agreed(matches: Sequence[Match]) -> Match | None:
    matches = [match for match in matches if match.reference] or matches[:1]
    first, references = matches[0], [match.reference for match in matches if match.reference]
    if len(references) < 2:
        return first
    reference, *others = references
    if any(_calls(other) != _calls(reference) for other in others):
        return None
    if any(other.final_response != reference.final_response for other in others):
        reference = replace(reference, final_response=None)
    rubrics = tuple(rubric for rubric in reference.rubrics if all(rubric in other.rubrics for other in others))
    own, *theirs = ([replace(c, turn="all") for c in match.case.checks_for(match.turn_index)] for match in matches)
    shared = [check for check in own if all(check in each for each in theirs)]
    case = first.case
    if shared != own:
        case = replace(case, checks=tuple(check for check in case.checks if replace(check, turn="all") in shared))
    return replace(first, case=case, reference=replace(reference, rubrics=rubrics))


def _calls(reference: Reference) -> list[tuple[str, object]]:
    return [(call.name, call.args or {}) for call in reference.tool_calls]
