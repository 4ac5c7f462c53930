"""Replaces personal data and secrets with pseudonyms, consistently throughout a conversation.

A pseudonym is drawn from a digest of the original, so the same original always gets the same one. There are only some
thousands of each kind: enough to tell two values apart, and too few to work back to one. Each kind has a form by which
it can be recognised, so an evalset needs no key of its own to say that it is masked.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus

from tracegrade_evals.analysis.personal.fields import PersonalKind, identity, leaves, personal_values
from tracegrade_evals.analysis.personal.placeholders import is_masked, placeholder, without_keys
from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS
from tracegrade_evals.analysis.text.passages import replace_spans
from tracegrade_evals.invocation import Invocation, Turn
from tracegrade_evals.lexicon.common.pseudonyms import AMERICAN_PHONE, AREA_CODES, NAME_SYLLABLES, PSEUDONYM
from tracegrade_evals.lexicon.en.personal import NAMES_THAT_ARE_WORDS

_T = TypeVar("_T", bound=Turn)
_LETTER = "0-9A-Za-zÀ-ɏͰ-ӿ"
_MAX_CHOICES = 8
# A second choice is used when two values of one conversation draw the same pseudonym.
_CHOICES_CHECKED = 2


class Pseudonymiser:
    """A mapping from personal values to pseudonyms, which it applies in any case to text, JSON and turns.

    The originals in `cased` are also ordinary words, and are replaced only as they are written.
    """

    def __init__(self, pseudonyms: Mapping[str, str], cased: Collection[str] = ()) -> None:
        pseudonyms = {
            encode(original): encode(shown)
            for original, shown in pseudonyms.items()
            if " " in original and shown.lower().endswith(" street")
            for encode in (partial(quote, errors="replace"), partial(quote_plus, errors="replace"))
        } | dict(pseudonyms)
        self._exact = pseudonyms
        self._any_case = {original.lower(): each for original, each in pseudonyms.items()}
        forms = [_pattern(original, original in cased) for original in sorted(pseudonyms, key=len, reverse=True)]
        self._originals = re.compile("|".join(forms), re.IGNORECASE) if forms else None

    @classmethod
    def of(cls, turns: Sequence[Turn], keep: Collection[str] = ()) -> Pseudonymiser:
        """Return a pseudonymiser for all that is personal in these turns. Two values do not share a pseudonym.

        The values in `keep` stay as they are, in any case and layout. They may hold wildcards, as in `*@acme.com`.
        """
        # Imported here, so that only an export compiles its patterns.
        from tracegrade_evals.analysis.personal.free_text import free_text_values

        known = personal_values(turns)
        in_free_text, cased = free_text_values(turns, known)
        keep = [value for each in keep if (value := each.strip())]
        # What is kept stands for itself, so that no shorter value is replaced inside it.
        pseudonyms = {each: each for each in keep}
        owners: dict[str, str] = {}
        for original, kind in (known | in_free_text).items():
            own = identity(kind, original)
            if any(_is_kept(kind, original, each) for each in keep):
                pseudonyms[original] = original
                continue
            for choice in range(_MAX_CHOICES):
                pseudonyms[original] = pseudonym(kind, original, choice)
                drawn = identity(kind, pseudonyms[original])
                if drawn != own and owners.setdefault(drawn, own) == own:
                    break
        return cls(pseudonyms, cased)

    def text(self, text: str) -> str:
        matches = self._originals.finditer(text) if self._originals else ()
        return replace_spans(text, [(*match.span(), self._replacement(match[0])) for match in matches])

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

    def replacements(self, value: object) -> dict[str, str]:
        """Return what masking replaces in any JSON, as it is written there, with its pseudonym."""
        if self._originals is None or self.value(value) == value:
            return {}
        found = (match[0] for text in leaves(value) for match in self._originals.finditer(text))
        return {original: shown for original in found if (shown := self._replacement(original)) != original}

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
        """Mask a key unless it looks like a field's name, which may happen to equal a name or password."""
        return key if not isinstance(key, str) or (key.isidentifier() and key.islower()) else self.text(key)

    def _replacement(self, found: str) -> str:
        if found in self._exact:
            return self._exact[found]
        masked = self._any_case.get(found.lower()) or next(
            each for original, each in self._exact.items() if re.fullmatch(re.escape(original), found, re.IGNORECASE)
        )
        if masked.lower() == found.lower():
            return found
        if not masked.isalpha():
            return masked
        return masked.lower() if found.islower() else masked.upper() if found.isupper() else masked.title()


def _is_kept(kind: PersonalKind, original: str, kept: str) -> bool:
    if "*" in kept:
        return fnmatchcase(original.lower(), kept.lower())
    return original.lower() == kept.lower() or (
        kind in ("phone", "iban") and identity(kind, original) == identity(kind, kept)
    )


def _pattern(original: str, cased: bool) -> str:
    form = re.escape(original)
    if cased or original.lower() in NAMES_THAT_ARE_WORDS:
        form = f"(?-i:{form})"
    if len(original) >= 12 and not original.isalpha():
        return form
    before = rf"(?:(?<![{_LETTER}])|(?<=\\[nrt])|(?<=%[23][0-9A-F]))" if re.match(f"[{_LETTER}]", original) else ""
    after = "(?![0-9])" if original[-1].isdecimal() else f"(?![{_LETTER}])"
    return before + form + (after if re.match(f"[{_LETTER}]", original[-1]) else "")


def pseudonym(kind: PersonalKind, original: str, choice: int = 0) -> str:
    """Return the original's pseudonym. Another `choice` gives another, for when two values collide."""
    original = without_keys(original)
    seed = f"{kind}:{choice}:{identity(kind, original)}".encode(errors="replace")
    number = int.from_bytes(hashlib.blake2b(seed, digest_size=8).digest())
    match kind:
        case "name":
            return _name(number, original)
        case "phone":
            return _phone(number, original)
        case "card":
            return _card(number, original)
        case "iban":
            return _iban(number, original)
    return {
        "secret": f"example-secret-{number % 65536:04x}",
        "email": f"user-{number % 65536:04x}{'%40' if '%40' in original else '@'}example.com",
        "username": f"example_user_{number % 65536:04x}",
        "national_id": f"000-{10 + number % 7}-{number % 9973:04}",
        "address": f"{1000 + number % 9000} Example Street",
        "unit": f"Apt Z{number % 1000:03}",
        "postcode": f"ZZ{number % 100:02} {number // 100 % 10}ZZ",
        "birth_date": f"190{number % 10}-{1 + number // 10 % 12:02}-{1 + number // 120 % 28:02}",
    }[kind]


def likely_pseudonyms(kind: PersonalKind, original: str) -> list[str]:
    """Return the pseudonyms that an original is likely to have been given, in clear or as a placeholder."""
    forms = [original]
    if kind in ALL_KINDS and not is_masked(original):
        forms.append(placeholder(kind, original))
    return [pseudonym(kind, form, choice) for form in forms for choice in range(_CHOICES_CHECKED)]


def find_pseudonyms(text: str) -> Iterator[tuple[PersonalKind, int, int]]:
    for match in re.finditer(PSEUDONYM, text, re.IGNORECASE):
        yield cast("PersonalKind", match.lastgroup), *match.span()


def pseudonym_kinds(value: object) -> Counter[PersonalKind]:
    """Count the pseudonyms in any JSON, by kind."""
    return Counter(kind for text in leaves(value) for kind, _, _ in find_pseudonyms(text))


def _name(number: int, original: str) -> str:
    name = ""
    for part in NAME_SYLLABLES:
        number, at = divmod(number, len(part))
        name += part[at]
    return name.lower() if original.islower() else name.upper() if original.isupper() else name


def _phone(number: int, original: str) -> str:
    """Return a number from 555-0100 to 555-0199, which are reserved for fiction, in the original's layout."""
    digits = f"{AREA_CODES[number // 100 % len(AREA_CODES)]}55501{number % 100:02}"
    if not re.fullmatch(AMERICAN_PHONE % (r"\d{3}", r"\d{4}"), original):
        return f"+1{digits}"
    remaining = iter(f"1{digits}"[-sum(map(str.isdecimal, original)) :])
    return re.sub(r"\d", lambda _: next(remaining), original)


def _card(number: int, original: str) -> str:
    # A placeholder's last four digits stay, as answers name the card by them.
    ending = re.search(r"_([0-9]{4})\]$", original)
    layout = f"400000000{number % 100:02}%d{ending[1]}" if ending else f"400000000{number % 10**6:06}%d"
    digits = next(filter(_passes_luhn, (layout % digit for digit in range(10))))
    return _in_fours(digits, next((mark for mark in " -" if mark in original), ""))


def _passes_luhn(digits: str) -> bool:
    return sum(sum(divmod(int(digit) * (2 - at % 2), 10)) for at, digit in enumerate(digits)) % 10 == 0


def _iban(number: int, original: str) -> str:
    account = f"TEST00000000{number % 10**4:04}00"
    check = 98 - int("".join(str(int(char, 36)) for char in f"{account}GB00")) % 97
    return _in_fours(f"GB{check:02}{account}", " " if " " in original else "")


def _in_fours(text: str, separator: str) -> str:
    return separator.join(text[at : at + 4] for at in range(0, len(text), 4))
