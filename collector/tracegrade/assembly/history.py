"""Joins the earlier turns that were resent to the model with those that the store holds."""

from __future__ import annotations

import dataclasses
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from tracegrade_evals import Invocation, Need, Turn

_OF_A_TURN = {Need.USER_TEXT, Need.RESPONSE, Need.TOOL_CALLS, Need.TOOL_ARGS, Need.TOOL_RESULTS, Need.CONTEXT}
_TURN_FIELDS = [field.name for field in dataclasses.fields(Turn) if field.name != "incomplete"]


def as_turn(invocation: Invocation) -> Turn:
    """Return the invocation as a later one sees it."""
    incomplete = invocation.incomplete & _OF_A_TURN | ({Need.TOOL_CALLS} if invocation.partial else set())
    return Turn(**{name: getattr(invocation, name) for name in _TURN_FIELDS}, incomplete=incomplete)


def unstored_turns(resent: Sequence[Turn], stored: Sequence[Turn]) -> dict[int, Turn]:
    """Return the resent turns that add to the stored ones, by their position in the whole history.

    A resent turn that is a fuller copy of a stored one takes that turn's id and its place.
    """
    if not (stored and resent):
        return dict(enumerate(resent))
    places = defaultdict(list)
    for index, turn in enumerate(stored):
        places[_wording(turn)].append(index)
    backwards: list[Turn | None] = []  # None stands for a stored turn.
    end = len(stored)
    for turn in reversed(resent):
        match = _latest_match(turn, stored, places.get(_wording(turn), []), end)
        if match is None:
            backwards.append(turn)
            continue
        backwards += [None] * (end - 1 - match)
        fuller = stored[match].incomplete > turn.incomplete
        backwards.append(dataclasses.replace(turn, id=stored[match].id) if fuller else None)
        end = match
    backwards += [None] * end
    return {position: turn for position, turn in enumerate(reversed(backwards)) if turn is not None}


def whole_history(unstored: dict[int, Turn], stored: Sequence[Turn]) -> tuple[Turn, ...]:
    """Undo `unstored_turns`."""
    replaced = {turn.id for turn in unstored.values()}
    turns = [turn for turn in stored if turn.id not in replaced]
    for position, turn in unstored.items():
        turns.insert(position, turn)
    return tuple(turns)


def _latest_match(turn: Turn, stored: Sequence[Turn], same_wording: list[int], end: int) -> int | None:
    if before := bisect_left(same_wording, end):
        return same_wording[before - 1]
    # Frameworks may reword an answer when they resend it, so the next turn in line need only share the question.
    return end - 1 if end and turn.user_text and _wording(stored[end - 1])[0] == _wording(turn)[0] else None


def _wording(turn: Turn) -> tuple[str, str]:
    return (turn.user_text or "").strip(), (turn.final_response or "").strip()
