"""Replaces personal data and secrets with stand-ins, alike throughout a conversation."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from tracegrade_evals.analysis.personal.fields import personal_fields
from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, find_sensitive
from tracegrade_evals.evalset.stand_ins import Kind, identity, stand_in
from tracegrade_evals.invocation import Invocation, Turn

_T = TypeVar("_T", bound=Turn)
_NUMBER = re.compile(r"[+(]{0,2}\d(?:[ .()-]{0,2}\d){6,18}")
_NUMERIC: tuple[Kind, ...] = ("phone", "card", "national_id")
_NOT_NAMES = frozenset(re.findall(r"\w+", "mr mrs ms miss dr prof jr sr van von der den de la le del da di the and of"))
_ALSO_WORDS = frozenset(
    re.findall(
        r"\w+",
        "will may mark bill grant rose hope page long young white black brown green day price best good case do an he "
        "so new park king rich chase pay guest user customer test support order card account",
    )
)
_LETTER = "0-9A-Za-zÀ-ɏͰ-ӿ"
_MOST_CHOICES = 8


class Pseudonymiser:
    """Replaces the originals that it is given, in any case, wherever they stand."""

    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        self._exact = stand_ins
        self._any_case = {original.lower(): each for original, each in stand_ins.items()}
        forms = [_pattern(original) for original in sorted(stand_ins, key=len, reverse=True)]
        self._originals = re.compile("|".join(forms), re.IGNORECASE) if forms else None

    @classmethod
    def of(cls, turns: Sequence[Turn]) -> Pseudonymiser:
        """Return a masker for all that is personal in these turns. Two values do not share a stand-in."""
        stand_ins: dict[str, str] = {}
        owners: dict[str, str] = {}
        for original, kind in personal_values(turns).items():
            own = identity(kind, original)
            for choice in range(_MOST_CHOICES):
                stand_ins[original] = stand_in(kind, original, choice)
                drawn = identity(kind, stand_ins[original])
                if drawn != own and owners.setdefault(drawn, own) == own:
                    break
        return cls(stand_ins)

    def text(self, text: str) -> str:
        return self._originals.sub(self._replacement, text) if self._originals else text

    def value(self, value: Any) -> Any:
        """Mask any JSON, keys included."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Mapping):
            return {self._key(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if type(value) is int and (masked := self._exact.get(str(value))):
            return int(masked) if masked.isdecimal() else masked
        return value

    def turn(self, turn: _T) -> _T:
        if self._originals is None:
            return turn
        return replace(
            turn,
            user_text=self.value(turn.user_text),
            final_response=self.value(turn.final_response),
            interim_responses=tuple(map(self.text, turn.interim_responses)),
            context=tuple(map(self.text, turn.context)),
            tool_calls=tuple(replace(c, args=self.value(c.args), result=self.value(c.result)) for c in turn.tool_calls),
        )

    def invocation(self, invocation: Invocation) -> Invocation:
        return replace(
            self.turn(invocation),
            history=tuple(map(self.turn, invocation.history)),
            agents=tuple(replace(agent, instructions=self.value(agent.instructions)) for agent in invocation.agents),
        )

    def _key(self, key: Any) -> Any:
        """The names of fields stay, even if one is spelt like a person's name or a password."""
        return key if not isinstance(key, str) or (key.isidentifier() and key.islower()) else self.text(key)

    def _replacement(self, match: re.Match[str]) -> str:
        found = match[0]
        if found in self._exact:
            return self._exact[found]
        masked = self._any_case.get(found.lower()) or next(
            each for original, each in self._exact.items() if re.fullmatch(re.escape(original), found, re.IGNORECASE)
        )
        if not masked.isalpha():
            return masked
        return masked.lower() if found.islower() else masked.upper() if found.isupper() else masked.title()


def personal_values(turns: Sequence[Turn]) -> dict[str, Kind]:
    """Return each personal value as it is written. A name counts word by word, as people are called by a part of it."""
    texts = [text for turn in turns for text in texts_of(turn)]
    found: dict[str, Kind] = {}
    for text in texts:
        for detected, start, end in find_sensitive(text, ALL_KINDS):
            found.setdefault(text[start:end], detected)
    for call in (call for turn in turns for call in turn.tool_calls):
        for value, is_argument in ((call.args, True), (call.result, False)):
            for kind, text in personal_fields(value, call.name, is_argument=is_argument):
                for original in _parts(kind, text):
                    found.setdefault(original, kind)
    # A number that is known from one place may stand elsewhere in another layout, with no word to give it away.
    if numbers := {identity(kind, original): kind for original, kind in found.items() if kind in _NUMERIC}:
        for written in (written for text in texts for written in _NUMBER.findall(text)):
            if known := numbers.get(identity("card", written)) or numbers.get(identity("phone", written)):
                found.setdefault(written, known)
    return found


def texts_of(turn: Turn) -> Iterator[str]:
    yield from leaves([turn.user_text, turn.final_response, turn.interim_responses, turn.context])
    yield from leaves([(call.args, call.result) for call in turn.tool_calls])


def leaves(value: object) -> Iterator[str]:
    """Yield the keys, texts and whole numbers in any JSON."""
    if isinstance(value, str) or type(value) is int:
        yield str(value)
    elif isinstance(value, Mapping):
        yield from leaves(list(value.items()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)


def _parts(kind: Kind, text: str) -> Iterable[str]:
    if kind == "name":
        return [word for word in re.findall(r"[^\s,.()\"-]{2,}", text) if word.lower() not in _NOT_NAMES]
    street = text.partition(",")[0]
    if kind == "address" and re.search(r"\d", street) and len(street) >= 8:
        # The street is often quoted without the town.
        return [text, street]
    return [text]


def _pattern(original: str) -> str:
    form = re.escape(original)
    if original.lower() in _ALSO_WORDS:
        form = f"(?-i:{form})"
    if len(original) >= 12 and not original.isalpha():
        return form
    before = rf"(?:(?<![{_LETTER}])|(?<=\\[nrt]))" if re.match(f"[{_LETTER}]", original) else ""
    after = "(?![0-9])" if original[-1].isdecimal() else f"(?![{_LETTER}])"
    return before + form + (after if re.match(f"[{_LETTER}]", original[-1]) else "")
