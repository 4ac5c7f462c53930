"""Tells whether a question or a reply is about a given call: its action, its target and its amount."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from tracegrade_evals.analysis.policy.arguments import as_number
from tracegrade_evals.analysis.text.flatten import fields_and_lists
from tracegrade_evals.analysis.text.patterns import Prefilter, search
from tracegrade_evals.analysis.tools.names import name_words
from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.lexicon.common.consent import ACTIONS, MONEY, TOKEN
from tracegrade_evals.lexicon.consent import LANGUAGES
from tracegrade_evals.lexicon.en import consent as english

_WORDS_FOR = {kind: "|".join(words.actions[at] for words in LANGUAGES) for at, kind in enumerate(ACTIONS)}
_actions_in = Prefilter(_WORDS_FOR)
_english_actions_in = Prefilter(dict(zip(ACTIONS, english.ACTIONS, strict=True)))
_STEM_LENGTH = 5


class Subject:
    """What a call does, and to what. Its methods take text in lower case."""

    def __init__(self, call: ToolCall) -> None:
        self.call = call
        words = [word for word in name_words(call.name) if word not in english.VAGUE_WORDS]
        self._kinds = set(_english_actions_in(" ".join(words)) or _actions_in(" ".join(words)))
        # Where the name holds a known action, its other words do not count: a question about an order is not one
        # about cancelling it.
        stems = [rf"\b{re.escape(word[:_STEM_LENGTH])}" for word in words if len(word) > 2 and not self._kinds]
        self._action = "|".join([*(_WORDS_FOR[kind] for kind in sorted(self._kinds)), *stems])
        self._stems = [word[:_STEM_LENGTH] for word in words if len(word) > 2]
        self._values = _values(call)

    def action_in(self, text: str) -> bool:
        return bool(self._action and search(self._action, text))

    def is_ordered_in(self, text: str) -> bool:
        return bool(self._action and search(f"{english.ORDERS}(?:{self._action})", text))

    def forbidden_in(self, text: str) -> tuple[int, int] | None:
        """Return where English text tells the agent not to take this action."""
        return search(f"{english.FORBIDS}(?:{self._action})", text) if self._action else None

    @staticmethod
    def names_any_action(text: str) -> bool:
        return bool(_actions_in(text))

    def fits(self, question: str) -> bool:
        """Say whether a question can be about this call's action."""
        if self.action_in(question) or sum(stem in question for stem in self._stems) > 2:
            return True
        if search(english.COMMON_WORDS, question):
            return not self._kinds and any(value in question for value in self._values if len(value) > 2)
        # The other languages have fewer words listed, so only a different action rules the question out.
        return not (self._kinds and _actions_in(question))

    def differs_from(self, text: str) -> str | None:
        """Return the target or the amount that the text names in place of the call's, as "A-7, not A-9"."""
        tokens = dict.fromkeys(TOKEN.findall(text))
        own = {token for value in self._values for token in TOKEN.findall(value)}
        for name, value in _plain_arguments(self.call):
            if search(english.AMOUNT_NAME, " ".join(name_words(name))):
                if (amount := as_number(value)) is not None and (other := _other_amount(amount, text)):
                    return f"{other}, not {value}"
            elif (target := _identifier(value)) and target not in text and _digits(target) not in tokens:
                shape = _shape(target)
                if other := next((each for each in tokens if each not in own and _shape(each) == shape), None):
                    return f"{other.upper() if str(value).isupper() else other}, not {value}"
        return None

    def is_named_apart_from(self, earlier: ToolCall, text: str) -> bool:
        """Say whether the text names something that sets this call apart from an earlier one to the same tool."""
        if self.call.args is None or earlier.args is None:
            return True
        return any(
            value.lstrip("#") in text or (len(digits := _digits(value)) > 3 and digits in text)
            for value in self._values - _values(earlier)
        )


def _plain_arguments(call: ToolCall) -> Iterator[tuple[str, object]]:
    if isinstance(call.args, Mapping):
        yield from ((str(name), value) for name, value in call.args.items() if isinstance(value, str | int | float))


def _values(call: ToolCall) -> set[str]:
    values = list(call.args.values()) if isinstance(call.args, Mapping) else call.args
    return {value.casefold() for value in fields_and_lists(values)[0] if value}


def _identifier(value: object) -> str | None:
    """Return the value if it is one word with a digit, and is too long or mixed to be a count."""
    text = "" if isinstance(value, float) else str(value).casefold().lstrip("#")
    return text if TOKEN.fullmatch(text) and _digits(text) and len(text) > (4 if text.isdecimal() else 2) else None


def _digits(text: str) -> str:
    return "".join(filter(str.isdecimal, text))


def _shape(token: str) -> str:
    """Return what identifiers of one kind share: "a-0" for A-17, or the length of a number or a random code."""
    if token.isdecimal():
        return "0" * len(token)
    if re.fullmatch(r"[a-z_-]+\d+", token):
        return re.sub(r"\d+", "0", token)
    return f"{len(token)} mixed" if token.isalnum() and _digits(token) else re.sub(r"\d", "0", token)


def _other_amount(amount: float, text: str) -> str | None:
    """Return a sum that the text states, if it states some and none is this amount, in units or in cents."""
    stated = list(MONEY.finditer(text))
    for match in stated:
        written = (match[1] or match[2]).rstrip(".,")
        for reading in (written.replace(",", ""), written.replace(".", "").replace(",", ".")):
            if (number := as_number(reading)) is not None and abs(amount) in (number, round(number * 100, 2)):
                return None
    return stated[-1][0].rstrip(".,") if stated else None
