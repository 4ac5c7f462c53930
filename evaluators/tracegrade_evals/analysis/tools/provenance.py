"""Finds out whether an agent had been given an identifier by the time it made a call."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from tracegrade_evals.analysis.evidence import evidence_text, was_sent_files
from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.turn import Analysis, TurnAnalysis, earlier_turns, once
from tracegrade_evals.invocation import Need

_LOWER_CASE = bytes(range(256)).lower()
_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())
_NUMBER = re.compile(r"[0-9]+")
_JOINT = re.compile(r"[:/|,]")
_OCCURRENCES_TRIED = 100
_BEFORE_THE_CALLS = (Need.HISTORY, Need.INSTRUCTIONS, Need.TOOL_DEFINITIONS, Need.CONTEXT)
_GIVEN = (Need.USER_TEXT, Need.CONTEXT, Need.TOOL_RESULTS)


class _Text:
    """Text in which an identifier is found whatever its case, spacing and punctuation."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.bare = _bare(text)

    def holds(self, value: str, bare: bytes) -> bool:
        if bare not in self.bare:
            return False
        # Written just so, but only ever inside a longer number, it is another identifier.
        start = self.text.find(value)
        if start < 0:
            return True
        for _ in range(_OCCURRENCES_TRIED):
            end = start + len(value)
            runs_on = self.text[end - 1 : end + 1].isdecimal() and end < len(self.text)
            if not runs_on and not (start and self.text[start - 1 : start + 1].isdecimal()):
                return True
            if (start := self.text.find(value, end)) < 0:
                return False
        return True


class Provenance:
    """All that the agent was given, read only as far as a search needs."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._invocation = analysis, analysis.invocation
        self._results: dict[int, _Text] = {}

    def knows(self, value: str, index: int) -> bool:
        """Say whether the value was given before the call at that position."""
        if self._holds(value, index) or self._user_gave_its_number(value):
            return True
        parts = [part for part in _JOINT.split(value) if _NUMBER.search(part)]
        return parts not in ([], [value]) and all(self._holds(part, index) for part in parts)

    def gap(self, index: int) -> Need | None:
        """Return the missing evidence from which the call at that position may have taken a value."""
        invocation = self._invocation
        for need in _BEFORE_THE_CALLS if invocation.incomplete else ():
            if need in invocation.incomplete:
                return need
        if invocation.lacks(Need.TOOL_CALLS):
            return Need.TOOL_CALLS
        if invocation.lacks(Need.USER_TEXT) or was_sent_files(invocation):
            return Need.USER_TEXT
        earlier = islice(invocation.tool_calls, index)
        if index and Need.TOOL_RESULTS in invocation.incomplete:
            return Need.TOOL_RESULTS
        if any(not (call.has_result or call.delegation) for call in earlier):
            return Need.TOOL_RESULTS
        return Need.HISTORY if any(map(_has_gaps, earlier_turns(self._analysis))) else None

    def _holds(self, value: str, index: int) -> bool:
        bare = _bare(value)
        return self._opening.holds(value, bare) or any(text.holds(value, bare) for text in self._texts(index))

    def _texts(self, index: int) -> Iterator[_Text]:
        calls = self._invocation.tool_calls
        parent = calls[index].parent_call_id
        for earlier in range(index - 1, -1, -1):
            # The delegation that a call is part of is listed before it, and returns after it.
            if parent is not None and calls[earlier].id == parent:
                parent = calls[earlier].parent_call_id
                continue
            if earlier not in self._results:
                self._results[earlier] = _Text(flatten(calls[earlier].result))
            yield self._results[earlier]
        yield from map(_remembered, reversed(earlier_turns(self._analysis)))
        yield self._set_up

    def _user_gave_its_number(self, value: str) -> bool:
        """An agent may write the user's "order 4411" in the tool's format, as `ORD-004411`."""
        number = max(_NUMBER.findall(value), key=len, default="").lstrip("0")
        if len(number) < 3 or number not in self._user_text:
            return False
        return number in self._user_words and _NUMBER.sub("", value, count=1) == _NUMBER.sub("", value)

    @cached_property
    def _opening(self) -> _Text:
        return _Text("\n".join((self._invocation.user_text or "", *self._invocation.context)))

    @cached_property
    def _user_text(self) -> str:
        return "\n".join([turn.user_text or "" for turn in self._invocation.turns])

    @cached_property
    def _user_words(self) -> set[str]:
        return {word.lstrip("0") for word in words(self._user_text)}

    @cached_property
    def _set_up(self) -> _Text:
        agents = self._invocation.agents
        tools = [flatten((tool.description, tool.parameters)) for agent in agents for tool in agent.tools or ()]
        return _Text("\n".join([*(agent.instructions or "" for agent in agents), *tools]))


@once
def _has_gaps(analysis: TurnAnalysis) -> bool:
    turn = analysis.turn
    return was_sent_files(turn) or any(map(turn.lacks, _GIVEN))


@once
def _remembered(analysis: TurnAnalysis) -> _Text:
    turn = analysis.turn
    # Many applications resend only the answers, which are then the sole trace of a result.
    accepted = [call.args for call in turn.tool_calls if not failed(call)]
    reports = [call.result for call in turn.tool_calls if call.delegation]
    own = flatten([turn.final_response, turn.interim_responses, accepted, reports])
    return _Text(f"{evidence_text(analysis)}\n{own}")


def _bare(text: str) -> bytes:
    return text.encode().translate(_LOWER_CASE, _MARKS) if text.isascii() else "".join(words(text)).encode()
