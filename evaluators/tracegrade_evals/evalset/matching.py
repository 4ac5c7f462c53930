"""Finds the case, and the turn of it, that an invocation corresponds to.

A masked case has not kept its original values, so they are recognised in the invocation by their pseudonyms.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product

from tracegrade_evals.analysis.personal.fields import PersonalKind, leaves, personal_values
from tracegrade_evals.analysis.personal.placeholders import comparable, is_masked, placeholder
from tracegrade_evals.analysis.personal.sensitive import find_sensitive
from tracegrade_evals.analysis.text.passages import replace_spans
from tracegrade_evals.analysis.text.words import folded
from tracegrade_evals.evalset.cases import Case
from tracegrade_evals.evalset.masked_values import masked_prompts
from tracegrade_evals.evalset.pseudonyms import Pseudonymiser, find_pseudonyms, likely_pseudonyms
from tracegrade_evals.invocation import Invocation, Need, Reference, Turn
from tracegrade_evals.lexicon.common.punctuation import CLOSING_MARKS, WORD_SEPARATOR
from tracegrade_evals.lexicon.languages import ACKNOWLEDGEMENTS

EVAL_ID = "tracegrade.eval_id"
_MAX_ORIGINAL_CHARS = 8000
_MAX_ENDS = 24
_WORD_PAIR = re.compile(r"\b(?=([^\W\da-z]\w+) ([^\W\da-z]\w+))")


@dataclass(frozen=True)
class Match:
    """A case, and the turn of it that an invocation corresponds to."""

    case: Case
    turn_index: int
    reference: Reference | None
    """None for a scenario, which expects no answer or calls in particular."""
    invocation: Invocation = field(default_factory=Invocation, compare=False, repr=False)
    """What is to be scored: the invocation as given, or masked as the case was."""


@dataclass(frozen=True)
class _IndexedCase:
    case: Case
    prompts: tuple[str, ...]

    def at(self, index: int) -> Match:
        return Match(self.case, index, self.case.turns[index] if self.case.scenario is None else None)


class CaseIndex:
    """An index of cases, by id and by the user's messages."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self._by_id: dict[str, list[_IndexedCase]] = {}
        self._by_prompts: dict[tuple[str, ...], list[Match]] = {}
        self._latest_turn: dict[str, int] = {}
        self._masked: dict[int, _MaskedCase] = {}
        self._prompts_by_masked: dict[str, str] = {}
        for case in cases:
            if (masked := _MaskedCase(case)).has_pseudonyms:
                self._masked[id(case)] = masked
            indexed = _IndexedCase(case, tuple(normalised(turn.user_text or "") for turn in case.turns))
            for name in {case.id, case.full_id}:
                self._by_id.setdefault(name, []).append(indexed)
            for index, prompt in enumerate(indexed.prompts):
                self._prompts_by_masked |= {normalised(each): prompt for each in masked_prompts(case.turns[index])}
                self._latest_turn[prompt] = max(index, self._latest_turn.get(prompt, 0))
                if not all(map(_is_acknowledgement, so_far := indexed.prompts[: index + 1])):
                    self._by_prompts.setdefault(so_far, []).append(indexed.at(index))
        self._max_turns = max(map(len, self._by_prompts), default=0)
        # Leaves room for the white space and accents that normalising takes out.
        self._max_prompt_chars = 4 * max(map(len, self._latest_turn), default=0) + 256
        self._templates = [each for each in map(_Template, self._latest_turn) if each.slots] if self._masked else []
        if self._templates:
            self._max_prompt_chars += _MAX_ORIGINAL_CHARS

    def match(self, invocation: Invocation) -> Match | None:
        """Return the match. Of several it is the first, cut down to what they all expect.

        It is None if they expect different tool calls, as no run could then satisfy them all.
        """
        matches = self.match_all(invocation)
        return _common_match(matches) if matches else None

    def match_all(self, invocation: Invocation) -> list[Match]:
        """Return each case that the invocation is a turn of, in the order in which they were given."""
        return [replace(match, invocation=self._masked_for(match.case, invocation)) for match in self._find(invocation)]

    def _masked_for(self, case: Case, invocation: Invocation) -> Invocation:
        masked = self._masked.get(id(case))
        return masked.mask(invocation) if masked else invocation

    def _find(self, invocation: Invocation) -> list[Match]:
        named = invocation.attributes.get(EVAL_ID)
        if named is not None and (candidates := self._by_id.get(str(named).strip())):
            return self._match_turns(candidates, invocation)
        earlier = len(_earlier_turns(invocation))
        if earlier >= self._max_turns:
            return []
        prompt = self._prompt(invocation)
        if prompt is None or (latest := self._latest_turn.get(prompt, -1)) < earlier:
            return []
        if latest > earlier and Need.HISTORY in invocation.incomplete:
            return []
        prompts = []
        for turn in _earlier_turns(invocation):
            if (said := self._prompt(turn)) is None or said not in self._latest_turn:
                return []
            prompts.append(said)
        return list(self._by_prompts.get((*prompts, prompt), ()))

    def _prompt(self, turn: Turn) -> str | None:
        text = turn.user_text
        if text is None or len(text) > self._max_prompt_chars or Need.USER_TEXT in turn.incomplete:
            return None
        prompt = normalised(text)
        if prompt in self._latest_turn:
            return prompt
        known = self._prompts_by_masked.get(normalised(comparable(text))) if self._prompts_by_masked else None
        if known and (is_masked(text) or is_masked(known)):
            return known
        if not self._templates:
            return prompt
        # A secret's placeholder depends on its case, which normalising takes out.
        secrets = [(at, end, placeholder(kind, text[at:end])) for kind, at, end in find_sensitive(text, {"secret"})]
        forms = dict.fromkeys((prompt, normalised(replace_spans(text, secrets))))
        return next((each.text for form in forms for each in self._templates if each.originals_in(form)), prompt)

    def _match_turns(self, candidates: Sequence[_IndexedCase], invocation: Invocation) -> list[Match]:
        """Find the invocation's turn in each case that its eval id names, by its prompt or else by its position."""
        prompt, earlier = self._prompt(invocation), len(_earlier_turns(invocation))
        # Trust the turn count only with a session or history, without which every turn looks like the first.
        counted = bool(earlier or invocation.session_id) or Need.HISTORY not in invocation.incomplete
        matches = []
        for indexed in [indexed for indexed in candidates if prompt and prompt in indexed.prompts] or candidates:
            open_ended = indexed.case.scenario is not None
            fitting = [index for index, each in enumerate(indexed.prompts) if prompt and each == prompt]
            if len(fitting) == 1 and not open_ended:
                matches.append(indexed.at(fitting[0]))
            elif (counted or len(indexed.prompts) == 1) and (
                open_ended or earlier in (fitting or range(len(indexed.prompts)))
            ):
                matches.append(indexed.at(earlier))
        return matches


def _earlier_turns(invocation: Invocation) -> Sequence[Turn]:
    """A case begins with the user's first message, so a greeting before it does not count."""
    history = invocation.history
    return history[1:] if history and history[0].is_greeting else history


def _common_match(matches: Sequence[Match]) -> Match | None:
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


class _Template:
    """A text with pseudonyms, which matches the text that it was masked from."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.slots = list(find_pseudonyms(text))

    def originals_in(self, text: str) -> dict[str, str] | None:
        """Return each original with its pseudonym, or None if the text does not fit."""
        if not self.slots or not text.startswith(self.text[: self.slots[0][1]]):
            return None
        found, position = {}, self.slots[0][1]
        stops = [*(start for _, start, _ in self.slots[1:]), None]
        for (kind, start, end), stop in zip(self.slots, stops, strict=True):
            shown, following = self.text[start:end], self.text[end:stop]
            candidates = (text[position:at] for at in islice(_ends(text, position, following, stop), _MAX_ENDS))
            original = next((each for each in candidates if _is_pseudonym_of(kind, each, shown)), None)
            if original is None:
                return None
            found[original] = shown
            position += len(original) + len(following)
        return found


class _MaskedCase:
    """The pseudonyms in a case, with which an invocation is masked in the same way before it is compared."""

    def __init__(self, case: Case) -> None:
        texts = dict.fromkeys(text for turn in case.turns for text in _compared(turn))
        self._templates = [template for template in map(_Template, texts) if template.slots]
        self._prompts = [_Template(normalised(turn.user_text or "")) for turn in case.turns] if self._templates else []
        self._shown = {each.text[start:end].lower() for each in self._templates for _, start, end in each.slots}
        self._text = "\n".join(texts) if self._templates else ""

    @property
    def has_pseudonyms(self) -> bool:
        return bool(self._templates)

    def mask(self, invocation: Invocation) -> Invocation:
        """Replace only what the case has a pseudonym for. With nothing to replace, return the very same object."""
        pseudonyms: dict[str, str] = {}
        for original, kind in personal_values(invocation.turns).items():
            if shown := next((each for each in likely_pseudonyms(kind, original) if each.lower() in self._shown), None):
                pseudonyms[original] = shown
        # One word may draw a pseudonym of the case by chance, but not two in a row.
        for pair in {
            pair for turn in invocation.turns for text in _compared(turn) for pair in _WORD_PAIR.findall(text)
        }:
            for drawn in product(*(likely_pseudonyms("name", word) for word in pair)):
                if " ".join(drawn) in self._text:
                    pseudonyms = dict(zip(pair, drawn, strict=True)) | pseudonyms
        # Find originals by their place in the text: a name may be known only from a later turn or a corrected call.
        for turn in invocation.turns:
            for text in _compared(turn):
                for template in self._templates:
                    pseudonyms = (template.originals_in(text) or {}) | pseudonyms
        as_written = set(map(str.lower, pseudonyms))
        for turn, template in product(invocation.turns, self._prompts):
            found = template.originals_in(normalised(turn.user_text or "")) or {}
            pseudonyms |= {original: shown for original, shown in found.items() if original not in as_written}
        pseudonyms = {original: shown for original, shown in pseudonyms.items() if original.lower() not in self._shown}
        # What the case still holds was not replaced, and drew one of its pseudonyms by chance.
        pseudonyms = {
            original: shown
            for original, shown in pseudonyms.items()
            if not re.search(rf"(?<!\w){re.escape(original)}(?!\w)", self._text)
        }
        # A name that the case still has as an ordinary word was replaced only as it was written.
        cased = {name for name in pseudonyms if re.search(rf"\b(?i:{re.escape(name)})\b", self._text)}
        return Pseudonymiser(pseudonyms, cased).invocation(invocation) if pseudonyms else invocation


def _compared(turn: Turn | Reference) -> Iterator[str]:
    return leaves([turn.user_text, turn.final_response, [call.args for call in turn.tool_calls]])


def _ends(text: str, start: int, following: str, stop: int | None) -> Iterator[int]:
    if stop is None:
        if text.endswith(following) and len(text) - len(following) > start:
            yield len(text) - len(following)
        return
    at = start
    while (at := text.find(following, at + 1, start + _MAX_ORIGINAL_CHARS + len(following))) >= 0:
        yield at


def _is_pseudonym_of(kind: PersonalKind, original: str, shown: str) -> bool:
    if original == shown:
        return True
    if kind == "name" and " " in original:
        return False
    # Reject trailing punctuation: it does not change the pseudonym, so the sentence's could pass as the value's.
    if kind not in ("secret", "address") and original[-1] in ".,;:!? ":
        return False
    return shown.lower() in map(str.lower, likely_pseudonyms(kind, original))


def normalised(text: str) -> str:
    """Fold case, Unicode forms, white space and closing punctuation. Signs and inner punctuation still count."""
    text = folded(text)
    return text.rstrip(CLOSING_MARKS).lstrip("¿¡") or text


def _is_acknowledgement(prompt: str) -> bool:
    """Say whether a normalised message, such as "yes, please", means nothing without what came before it."""
    return all(word in ACKNOWLEDGEMENTS for word in WORD_SEPARATOR.split(prompt) if word)
