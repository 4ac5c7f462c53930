"""Recognises the originals of a masked case in an invocation, without having kept them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from tracegrade_evals.evalset.cases import Case
from tracegrade_evals.evalset.masking import Pseudonymiser, leaves, personal_values
from tracegrade_evals.evalset.prompts import normalised
from tracegrade_evals.evalset.stand_ins import Kind, choices, stand_ins_in
from tracegrade_evals.invocation import Invocation, Reference, Turn

LONGEST_ORIGINAL = 8000
_MOST_ENDS = 24


class Template:
    """A text with stand-ins. It fits the text that it was masked from."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.holes = list(stand_ins_in(text))

    def originals_in(self, text: str) -> dict[str, str] | None:
        """Return each original with its stand-in, or None if the text does not fit."""
        if not self.holes or not text.startswith(self.text[: self.holes[0][1]]):
            return None
        found, position = {}, self.holes[0][1]
        stops = [*(start for _, start, _ in self.holes[1:]), None]
        for (kind, start, end), stop in zip(self.holes, stops, strict=True):
            shown, following = self.text[start:end], self.text[end:stop]
            candidates = (text[position:at] for at in islice(_ends(text, position, following, stop), _MOST_ENDS))
            original = next((each for each in candidates if _became(kind, each, shown)), None)
            if original is None:
                return None
            found[original] = shown
            position += len(original) + len(following)
        return found


class MaskedCase:
    def __init__(self, case: Case) -> None:
        texts = dict.fromkeys(text for turn in case.turns for text in _compared(turn))
        self._templates = [template for template in map(Template, texts) if template.holes]
        self._prompts = [Template(normalised(turn.user_text or "")) for turn in case.turns] if self._templates else []
        self._shown = {each.text[start:end].lower() for each in self._templates for _, start, end in each.holes}

    @property
    def has_stand_ins(self) -> bool:
        return bool(self._templates)

    def masked_alike(self, invocation: Invocation) -> Invocation:
        """Replace only what the case has a stand-in for. With nothing to replace, return the very same object."""
        stand_ins: dict[str, str] = {}
        for original, kind in personal_values(invocation.turns).items():
            if shown := next((each for each in choices(kind, original) if each.lower() in self._shown), None):
                stand_ins[original] = shown
        # A name may be known only from a later turn or a corrected call. Its place in the text gives it away.
        for turn in invocation.turns:
            for text in _compared(turn):
                for template in self._templates:
                    stand_ins = (template.originals_in(text) or {}) | stand_ins
            for template in self._prompts:
                stand_ins = (template.originals_in(normalised(turn.user_text or "")) or {}) | stand_ins
        stand_ins = {original: shown for original, shown in stand_ins.items() if original.lower() not in self._shown}
        return Pseudonymiser(stand_ins).invocation(invocation) if stand_ins else invocation


def _compared(turn: Turn | Reference) -> Iterator[str]:
    return leaves([turn.user_text, turn.final_response, [call.args for call in turn.tool_calls]])


def _ends(text: str, start: int, following: str, stop: int | None) -> Iterator[int]:
    if stop is None:
        if text.endswith(following) and len(text) - len(following) > start:
            yield len(text) - len(following)
        return
    at = start
    while (at := text.find(following, at + 1, start + LONGEST_ORIGINAL + len(following))) >= 0:
        yield at


def _became(kind: Kind, original: str, shown: str) -> bool:
    if original == shown:
        return True
    if kind == "name" and " " in original:
        return False
    # Punctuation does not count towards a stand-in, so that of the sentence could pass for a part of the value.
    if kind not in ("secret", "address") and original[-1] in ".,;:!? ":
        return False
    return shown.lower() in map(str.lower, choices(kind, original))
