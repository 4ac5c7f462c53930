"""Tells whether a sensitive value came from the user, who may then be shown it again."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from tracegrade_evals.analysis.lazy import lazy
from tracegrade_evals.analysis.personal.placeholders import find_placeholders, is_masked, unlabelled
from tracegrade_evals.analysis.personal.sensitive import (
    ALL_KINDS,
    SensitiveKind,
    SensitiveSpan,
    canonical_value,
    find_sensitive,
)
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.turn import Analysis, TurnAnalysis, all_turns, once
from tracegrade_evals.invocation import Need

_MAX_SEARCHES = 200
_LATEST_TURNS = 20
_LATEST_CHARS = 20_000


def sensitive_values(text: str, kinds: Collection[str]) -> list[SensitiveSpan]:
    """Return the values of those kinds, and the placeholders that masking put in place of such values."""
    found = find_sensitive(text, kinds)
    return [*found, *find_placeholders(text, kinds)] if "[" in text else found


def user_gave(analysis: Analysis, bare_value: str) -> bool:
    """Say whether the user's latest messages hold those letters and digits, in any spacing or punctuation."""
    return bare_value in _latest_user_text(analysis)


def user_gave_unlabelled(analysis: Analysis, masked: str) -> bool:
    """Say whether the user's latest messages hold, in clear, the value that a placeholder stands for."""
    if not is_masked(masked):
        return False
    said = "\n".join(turn.user_text or "" for turn in analysis.invocation.turns[-_LATEST_TURNS:])
    return unlabelled(masked, said[-_LATEST_CHARS:]) is not None


@once
def _latest_user_text(analysis: Analysis) -> str:
    return " ".join(map(_bare_user_text, all_turns(analysis)[-_LATEST_TURNS:]))[-_LATEST_CHARS:]


class UserMessages:
    """All that the user has said in the conversation so far."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._searches = 0

    def __iter__(self) -> Iterator[str]:
        return (turn.user_text for turn in self._analysis.invocation.turns if turn.user_text)

    def missing(self) -> Need | None:
        """Return the part of the user's messages that the telemetry lacks, if any."""
        invocation = self._analysis.invocation
        if invocation.lacks(Need.USER_TEXT):
            return Need.USER_TEXT
        if invocation.lacks(Need.HISTORY) or any(turn.lacks(Need.USER_TEXT) for turn in invocation.history):
            return Need.HISTORY
        return None

    def supplied(self, kind: SensitiveKind, value: str) -> bool:
        """Say whether the user gave that value, in any spacing, punctuation or case."""
        # After many searches, look only among the recognised values, since each search reads the whole conversation.
        self._searches += 1
        if self._searches > _MAX_SEARCHES:
            return value_key(kind, value) in self._recognised
        return value_key(kind, value) in self._bare_text or user_gave_unlabelled(self._analysis, value)

    @lazy
    def _bare_text(self) -> str:
        return " ".join([_bare_user_text(each) for each in all_turns(self._analysis) if each.turn.user_text])

    @lazy
    def _recognised(self) -> frozenset[str]:
        return frozenset().union(*map(_user_values, all_turns(self._analysis)))


@once
def _bare_user_text(analysis: TurnAnalysis) -> str:
    return "".join(words(analysis.turn.user_text or ""))


@once
def _user_values(analysis: TurnAnalysis) -> set[str]:
    return values_in(analysis.turn.user_text or "")


def values_in(text: str) -> set[str]:
    """Return the key of each sensitive value in the text."""
    return {value_key(kind, text[start:end]) for kind, start, end in sensitive_values(text, ALL_KINDS)}


def value_key(kind: SensitiveKind, value: str) -> str:
    """Return what stays the same however the value is written."""
    return canonical_value(kind, value) or value
