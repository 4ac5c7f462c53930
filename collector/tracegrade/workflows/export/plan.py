"""Decides what each chosen invocation becomes: part of a case, part of a draft, or left out for a reason."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from tracegrade.store.database import Database
from tracegrade.store.record import Record
from tracegrade.workflows.export.cases import Replacement, exported_case
from tracegrade.workflows.export.conversations import KnownTurn, conversations
from tracegrade.workflows.export.expectations import Expectation, behaviour, expectations, reason_to_omit, went_wrong
from tracegrade_evals.evalset import normalised

_CONFLICT = "the same prompt was corrected differently in another invocation; make them agree, or export only one"


@dataclass(frozen=True)
class LeftOut:
    """A chosen invocation that is in no case or draft."""

    known: KnownTurn
    reason: str
    see: str = ""
    """The other invocation that the reason speaks of."""


def plan(
    database: Database, records: Iterable[Record], *, reviewed_only: bool = False
) -> tuple[list[list[Expectation]], list[LeftOut]]:
    """Return the turns of each case and draft, and what is left out."""
    gathered = conversations(database, records)
    wrong = {behaviour(known.turn) for turns in gathered for known in turns if went_wrong(known)}
    left_out: list[LeftOut] = []
    expected = [expectations(_usable(turns, left_out), wrong) for turns in gathered]
    if reviewed_only:
        expected = [_reviewed_part(turns, left_out) for turns in expected]
    planned = [each for turns in _with_conflicts([*map(_to_last_chosen, expected)]) for each in _case_and_draft(turns)]
    return planned, left_out


def _usable(turns: list[KnownTurn], left_out: list[LeftOut]) -> list[KnownTurn]:
    """Return the turns before the first that cannot be exported, since a replay cannot skip one."""
    for at, known in enumerate(turns):
        if reason := reason_to_omit(known):
            later = [LeftOut(each, f"in an earlier turn, {reason}", known.id) for each in turns[at + 1 :]]
            left_out += [each for each in (LeftOut(known, reason), *later) if each.known.chosen]
            return turns[:at]
    return turns


def _reviewed_part(turns: list[Expectation], left_out: list[LeftOut]) -> list[Expectation]:
    """Return the turns up to the last that was chosen and reviewed. An unreviewed one among them is in doubt."""
    end = max((at for at, turn in enumerate(turns, 1) if turn.known.chosen and turn.reviewed), default=0)
    left_out += [LeftOut(turn.known, "it was not reviewed") for turn in turns[end:] if turn.known.chosen]
    doubt = "an earlier turn was not reviewed"
    return [turn if turn.reviewed or turn.doubt else replace(turn, doubt=doubt) for turn in turns[:end]]


def _with_conflicts(expected: list[list[Expectation]]) -> list[list[Expectation]]:
    """Put in doubt the corrections of one prompt that disagree, as no agent could meet both."""
    places: dict[tuple[str, ...], list[tuple[list[Expectation], int]]] = defaultdict(list)
    for turns in expected:
        prompts = [normalised(turn.known.turn.user_text or "") for turn in turns]
        for at, turn in enumerate(turns):
            if turn.corrected and not turn.doubt:
                places[tuple(prompts[: at + 1])].append((turns, at))
    for alike in places.values():
        contents = {turns[at].known.id: turns[at].content for turns, at in alike}
        for turns, at in alike:
            own = contents[turns[at].known.id]
            if others := tuple(each for each, content in contents.items() if content != own):
                turns[at] = replace(turns[at], doubt=_CONFLICT, conflicts_with=others)
    return expected


def _case_and_draft(turns: list[Expectation]) -> Iterator[list[Expectation]]:
    """Yield the turns before the first doubt, and then the whole as a draft if there is a doubt."""
    certain = _to_last_chosen(takewhile(lambda turn: not turn.doubt, turns))
    if certain:
        yield certain
    if len(certain) < len(turns):
        yield turns


def _to_last_chosen(turns: Iterable[Expectation]) -> list[Expectation]:
    kept = list(turns)
    while kept and not kept[-1].known.chosen:
        kept.pop()
    return kept


@dataclass(frozen=True)
class Outlook:
    """What one invocation would become if it were exported now, on its own."""

    turns: Sequence[Expectation] = ()
    left_out: LeftOut | None = None
    typed: Sequence[Replacement] = ()
    """What masking would change in the reviewers' own words."""


def outlook(database: Database, record: Record, keep: Collection[str] = ()) -> Outlook:
    planned, left_out = plan(database, [record])
    if not planned:
        return Outlook(left_out=left_out[0])
    turns = planned[-1]
    if not any(turn.corrected or turn.known.note for turn in turns):
        return Outlook(turns)
    return Outlook(
        turns, typed=[each for each in exported_case(turns, mask=True, keep=keep).replacements if each.typed]
    )
