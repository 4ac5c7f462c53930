"""Finds the identifiers in a call's arguments, and whether the agent was given each or may generate it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from tracegrade_evals.analysis.abridged import Digest, Kind, digest_of, is_unsearchable
from tracegrade_evals.analysis.evidence import evidence_text, was_sent_files
from tracegrade_evals.analysis.lazy import lazy
from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.personal.supplied import user_gave_unlabelled
from tracegrade_evals.analysis.text.flatten import as_text, flatten
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.names import name_words
from tracegrade_evals.analysis.turn import Analysis, TurnAnalysis, earlier_turns, once
from tracegrade_evals.invocation import Need, ToolDefinition
from tracegrade_evals.lexicon.common import tool_syntax
from tracegrade_evals.lexicon.en import argument_names, tool_names
from tracegrade_evals.text_cache import text_cache

_LOWER_CASE = bytes(range(256)).lower()
_PUNCTUATION = bytes(code for code in range(128) if not chr(code).isalnum())
_MAX_OCCURRENCES = 100
_NUMERAL, _MIN_TELLING_DIGITS = re.compile(r"[0-9]+(?:\.[0-9]+)?"), 4
_NEEDS_BEFORE_CALLS = (Need.HISTORY, Need.INSTRUCTIONS, Need.TOOL_DEFINITIONS, Need.CONTEXT)
_NEEDS_OF_EARLIER_TURNS = (Need.USER_TEXT, Need.CONTEXT, Need.TOOL_RESULTS)


def identifiers(args: Any) -> Iterator[tuple[str, str]]:
    """Yield the name and the value of each argument, at any depth, that is named and shaped like an identifier."""
    pending = [("", args)]
    for name, value in pending:
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += [(name, item) for item in value]
        elif isinstance(name, str) and _names_a_record(name) and not isinstance(value, bool):
            text = as_text(int(value) if isinstance(value, float) and value.is_integer() else value)
            if tool_syntax.IDENTIFIER.fullmatch(text) and not tool_syntax.ISO_DATE.fullmatch(text):
                yield name, text


def may_be_generated(name: str, tool: str, definition: ToolDefinition | None) -> bool:
    """Say whether the agent is entitled to invent this argument, as for a record that the call creates."""
    if _is_generated_by_name(name, tool):
        return True
    properties = definition.parameters.get("properties") if definition and definition.parameters else None
    declared = properties.get(name) if isinstance(properties, dict) else None
    return (
        isinstance(declared, dict) and argument_names.FREE_CHOICE.search(str(declared.get("description"))) is not None
    )


@text_cache(1024)
def _names_a_record(name: str) -> bool:
    words = _singular_words(name)
    if not words or not argument_names.COMMON_KNOWLEDGE.isdisjoint(words):
        return False
    if len(words) == 1:
        return words[0] in argument_names.ID_WORDS or words[0] in argument_names.RECORDS
    return words[-1] in argument_names.ID_WORDS or (
        words[-1] in argument_names.NUMBER_WORDS and words[-2] in argument_names.RECORDS
    )


@text_cache(1024)
def _is_generated_by_name(name: str, tool: str) -> bool:
    subject = set(_singular_words(name)) - argument_names.ID_WORDS - argument_names.NUMBER_WORDS
    action = _singular_words(tool)
    if not argument_names.SINGLE_USE.isdisjoint(subject):
        return True
    if subject - {"client"} in argument_names.CALL_LABELS:
        # These label the call itself, unless the tool is about them, as `get_request` is.
        return subject.isdisjoint(action) or not tool_names.CREATES.isdisjoint(action)
    if not tool_names.RENAMES.isdisjoint(action):
        return not subject.isdisjoint(argument_names.DESTINATIONS)
    if not tool_names.CREATES.isdisjoint(action):
        # `create_order_note` may make up a note's id, but not the order's.
        return not subject or "new" in subject or action[-1] in subject
    return not subject and not tool_names.ADDS_ITEM.isdisjoint(action) and "to" not in action


def _singular_words(name: str) -> list[str]:
    return [word.removesuffix("s") for word in name_words(name.replace("IDs", "Ids"))]


class _SearchableText:
    """Text in which an identifier is found whatever its case, spacing and punctuation."""

    def __init__(self, text: str, digest: Digest | None = None) -> None:
        self.text, self._digest = text, digest
        self.normalised = _normalised(text)

    def holds(self, value: str, normalised: bytes) -> bool:
        if self._digest and _is_in_digest(normalised.decode(), self._digest):
            return True
        if self.normalised.find(normalised) < 0:  # With bytes, `in` is several times slower.
            return False
        # Reject a value that occurs exactly, but only inside longer numbers: those are other identifiers.
        start = self.text.find(value)
        if start < 0:
            return True
        for _ in range(_MAX_OCCURRENCES):
            end = start + len(value)
            runs_on = self.text[end - 1 : end + 1].isdecimal() and end < len(self.text)
            if not runs_on and not (start and self.text[start - 1 : start + 1].isdecimal()):
                return True
            if (start := self.text.find(value, end)) < 0:
                return False
        return True


def _is_in_digest(letters: str, digest: Digest) -> bool:
    """Find an identifier whole, as the digits of a longer one, or as a shortened hash."""
    return (
        digest.spells(letters)
        or digest.has(Kind.EMBEDDED_NUMBER, letters.lstrip("0"))
        or digest.has_short_hash(letters)
    )


class Provenance:
    """Searches all that the agent was given for an identifier, reading only as far as it must."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._invocation = analysis, analysis.invocation
        self._results: dict[int, _SearchableText] = {}

    def knows(self, value: str, index: int) -> bool:
        """Say whether the value was given before the call at that position."""
        if (
            self._holds(value, index)
            or self._user_gave_its_number(value)
            or user_gave_unlabelled(self._analysis, value)
        ):
            return True
        if not tool_syntax.IDENTIFIER_SEPARATOR.search(value):
            return False
        parts = [part for part in tool_syntax.IDENTIFIER_SEPARATOR.split(value) if tool_syntax.DIGITS.search(part)]
        return bool(parts) and all(self._holds(part, index) for part in parts)

    def may_be_abridged(self, value: str) -> bool:
        """Say whether an abridged turn may have had it within a longer word, as `2507.14293` is in `2507.14293v1`."""
        digests = list(filter(None, map(digest_of, self._invocation.history)))
        numeral = max(_NUMERAL.findall(value), key=len, default="") if digests else ""
        return len(numeral) >= _MIN_TELLING_DIGITS and any(each.has_numeral(numeral) for each in digests)

    def gap(self, index: int) -> Need | None:
        """Return the missing evidence from which the call at that position may have taken a value."""
        invocation = self._invocation
        for need in _NEEDS_BEFORE_CALLS if invocation.incomplete else ():
            if need in invocation.incomplete:
                return need
        if invocation.lacks(Need.TOOL_CALLS):
            return Need.TOOL_CALLS
        if invocation.lacks(Need.USER_TEXT) or was_sent_files(invocation):
            return Need.USER_TEXT
        if index and Need.TOOL_RESULTS in invocation.incomplete:
            return Need.TOOL_RESULTS
        for call in islice(invocation.tool_calls, index):
            if not (call.has_result or call.delegation or call.held):
                return Need.TOOL_RESULTS
        return Need.HISTORY if any(map(_has_gaps, earlier_turns(self._analysis))) else None

    def _holds(self, value: str, index: int) -> bool:
        normalised = _normalised(value)
        for text in self._texts(index):  # noqa: SIM110 (`any` costs as much as the searches)
            if text.holds(value, normalised):
                return True
        return False

    def _texts(self, index: int) -> Iterator[_SearchableText]:
        yield self._request_text
        calls = self._invocation.tool_calls
        parent = calls[index].parent_call_id
        for earlier in range(index - 1, -1, -1):
            # Skip the delegations that contain the call. They are listed before it, but return after it.
            if parent is not None and calls[earlier].id == parent:
                parent = calls[earlier].parent_call_id
                continue
            if earlier not in self._results:
                self._results[earlier] = _SearchableText(flatten(calls[earlier].result))
            yield self._results[earlier]
        if self._invocation.history:
            yield from map(_earlier_turn_text, reversed(earlier_turns(self._analysis)))
        yield self._agent_setup

    def _user_gave_its_number(self, value: str) -> bool:
        """Say whether the user gave the number alone, as "order 4411" for `ORD-004411`."""
        numbers = tool_syntax.DIGITS.findall(value)
        number = numbers[0].lstrip("0") if len(numbers) == 1 else ""
        return len(number) >= 3 and number in self._user_text and number in self._user_words

    @lazy
    def _request_text(self) -> _SearchableText:
        return _SearchableText("\n".join((self._invocation.user_text or "", *self._invocation.context)))

    @lazy
    def _user_text(self) -> str:
        return "\n".join([turn.user_text or "" for turn in self._invocation.turns])

    @lazy
    def _user_words(self) -> set[str]:
        return {word.lstrip("0") for word in words(self._user_text)}

    @lazy
    def _agent_setup(self) -> _SearchableText:
        agents = self._invocation.agents
        tools = [flatten((tool.description, tool.parameters)) for agent in agents for tool in agent.tools or ()]
        return _SearchableText("\n".join([*(agent.instructions or "" for agent in agents), *tools]))


@once
def _has_gaps(analysis: TurnAnalysis) -> bool:
    turn = analysis.turn
    return was_sent_files(turn) or any(is_unsearchable(turn, need) for need in _NEEDS_OF_EARLIER_TURNS)


@once
def _earlier_turn_text(analysis: TurnAnalysis) -> _SearchableText:
    turn = analysis.turn
    # Include the agent's own text, because many applications resend only the answers and not the results.
    accepted = [call.args for call in turn.tool_calls if not failed(analysis, call)]
    reports = [call.result for call in turn.tool_calls if call.delegation]
    own = flatten([turn.final_response, turn.interim_responses, accepted, reports])
    return _SearchableText(f"{evidence_text(analysis)}\n{own}", digest_of(turn))


def _normalised(text: str) -> bytes:
    return text.encode().translate(_LOWER_CASE, _PUNCTUATION) if text.isascii() else "".join(words(text)).encode()
