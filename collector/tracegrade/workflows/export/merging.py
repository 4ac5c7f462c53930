"""Adds cases to an evalset and its drafts. A case that somebody edited is never changed or removed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from tracegrade.workflows.export.cases import ExportedCase
from tracegrade.workflows.export.evalset_file import EvalsetFile


@dataclass
class Merge:
    added: list[ExportedCase] = field(default_factory=list)
    present: int = 0
    outdated: int = 0
    """Untouched cases and drafts that were taken out."""
    to_check: list[str] = field(default_factory=list)
    """Edited ones that would have been."""


def merge(
    cases: Sequence[ExportedCase], known: Sequence[ExportedCase], ready: EvalsetFile, drafts: EvalsetFile
) -> Merge:
    """`known` also has the cases that were not picked, since their verdicts hold all the same."""
    outcome = Merge()
    for file in (ready, drafts):
        for case_id in _outdated(file, cases, known, holds_drafts=file is drafts):
            if file.is_edited(case_id):
                outcome.to_check.append(f"{case_id} in {file.name}")
            else:
                file.remove(case_id)
                outcome.outdated += 1
    prompts = {file: file.prompts for file in (ready, drafts)}
    holders = {file: _holders(file) for file in (ready, drafts)}
    for case in cases:
        file = drafts if case.doubt else ready
        # A draft may have been finished by hand, and moved.
        held = any(holders[each].get(case.turns[-1].known.id) or case.id in each.turn_ids for each in {file, ready})
        if held or file.was_deleted(case.id) or case.prompts in prompts[file]:
            outcome.present += 1
        else:
            file.add(case.entry)
            outcome.added.append(case)
    return outcome


def _holders(file: EvalsetFile) -> dict[str, list[str]]:
    holders = defaultdict(list)
    for case_id, turn_ids in file.turn_ids.items():
        for turn_id in turn_ids:
            holders[turn_id].append(case_id)
    return holders


def _outdated(
    file: EvalsetFile, cases: Sequence[ExportedCase], known: Sequence[ExportedCase], *, holds_drafts: bool
) -> list[str]:
    holders = _holders(file)
    outdated: set[str] = set()
    for case in () if holds_drafts else known:
        for turn in case.turns:
            if turn.rubrics:  # It went wrong, and has not been put right.
                outdated.update(holders.get(turn.known.id, ()))
    for case in cases:
        if case.doubt and not holds_drafts:
            continue
        corrected = any(turn.corrected for turn in case.turns)
        for case_id in {each for turn_id in case.invocation_ids for each in holders.get(turn_id, ())}:
            held = file.turn_ids[case_id]
            finished = holds_drafts and not case.doubt
            revised = held == case.invocation_ids and (finished or (corrected and not file.was_written_as(case.entry)))
            continued = held < case.invocation_ids and case.id not in file.turn_ids and not file.was_deleted(case.id)
            if revised or (continued and (finished or corrected or not file.is_edited(case_id))):
                outdated.add(case_id)
    return sorted(outdated)
