"""Builds the files of an export, and the summary of what it did and what its cases do not prove."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from tracegrade.errors import InputError
from tracegrade.store.database import Database
from tracegrade.store.record import Record
from tracegrade.text import counted
from tracegrade.workflows.export.cases import ExportedCase, exported_case, spread_sample, without_near_duplicates
from tracegrade.workflows.export.conversations import KnownTurn, conversations
from tracegrade.workflows.export.evalset_file import EvalsetFile, Merge, merge
from tracegrade.workflows.export.expectations import Expectation, behaviour, expectations, reason_to_omit, went_wrong
from tracegrade_evals import Need
from tracegrade_evals.evalset import CRITERIA_FILE, DEFAULT_THRESHOLDS

_PLACES = ("prompt", "argument", "result", "answer", "rubric")
_KIND_NAMES = {"address": "street address", "unit": "flat or suite", "email": "e-mail address", "iban": "IBAN"}


def summary(merge: Merge, left_out: Counter[str], ready_name: str, drafts_name: str, *, mask: bool) -> Iterator[str]:
    ready = [case for case in merge.added if not case.doubt]
    doubts = Counter(case.doubt for case in merge.added if case.doubt)
    yield f"{counted(len(ready), 'case')} added to {ready_name}."
    if doubts:
        yield f"{counted(doubts.total(), 'draft')} added to {drafts_name}, without the answers and calls in doubt:"
        yield from (f"  {count}: {doubt}" for doubt, count in doubts.most_common())
    if merge.present:
        yield f"{counted(merge.present, 'case')} already there, or deleted by hand."
    if merge.outdated:
        yield f"{counted(merge.outdated, 'unedited case')} taken out, as a review, result or later turn has come since."
    for place in merge.to_check:
        yield f"Check {place}: it was edited by hand and is kept, but its invocation failed or has a newer review."
    for reason, count in (+left_out).most_common():
        yield f"{counted(count, 'invocation')} left out: {reason}."
    if unreviewed := sum(not case.reviewed for case in ready):
        yield (
            f"Nobody reviewed {counted(unreviewed, 'case')}, or not every turn. Passing the checks does not prove an "
            "answer right; --reviewed-only leaves these out."
        )
    firsts = [record.invocation for case in ready if (record := case.turns[0].known.record)]
    if truncated := sum(Need.HISTORY in invocation.incomplete for invocation in firsts):
        yield f"{counted(truncated, 'case')} may lack earlier turns, which the telemetry did not show."
    if merge.added and not mask:
        yield "Nothing was masked: the files may hold personal data and secrets."
    elif merge.added:
        yield from _replacements(merge.added)
        arguments = sorted({argument for case in merge.added for argument in case.masked_arguments})
        yield f"Masked arguments: {', '.join(arguments) or 'none'}. Masking can miss things, so read before you share."
    if merge.added:
        yield "A replay really runs the tools, with any pseudonyms as arguments. Point the agent at test systems."


def _replacements(cases: Iterable[ExportedCase]) -> Iterator[str]:
    """Say which kinds of value were replaced and where, without quoting any."""
    counts = sum((case.replaced for case in cases), Counter[tuple[str, str]]())
    yield "Replaced by pseudonyms:" if counts else "Nothing personal was found to replace."
    for kind in sorted({kind for kind, _ in counts}):
        places = [counted(counts[kind, place], place) for place in _PLACES if counts[kind, place]]
        yield f"  {_KIND_NAMES.get(kind, kind.replace('_', ' '))}: in {', '.join(places)}"


@dataclass(frozen=True)
class Export:
    """The files to write, and the summary to print."""

    files: dict[str, bytes]
    """Those that are new or changed. An evalset with no cases is not among them, as nothing could run it."""
    summary: list[str]
    emptied: tuple[str, ...] = ()
    """Files of the folder that have nothing left in them."""


def check_set_id(eval_set_id: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}", eval_set_id):
        raise InputError("an eval set id is up to 100 letters, digits, '_', '-' and '.', such as refund_bugs")
    if eval_set_id.lower().endswith("_drafts"):
        raise InputError("an eval set id cannot end in _drafts, as such files are passed over")


def build_export(
    database: Database,
    records: Iterable[Record],
    eval_set_id: str,
    *,
    mask: bool = True,
    reviewed_only: bool = False,
    sample: int | None = None,
    seed: int = 0,
    folder: Path | None = None,
) -> Export:
    """Build an export, adding to the files that `folder` already has. Nothing is written."""
    check_set_id(eval_set_id)
    ready, drafts = EvalsetFile(eval_set_id, folder), EvalsetFile(f"{eval_set_id}_drafts", folder)
    left_out: Counter[str] = Counter()
    gathered = conversations(database, records)
    wrong = {behaviour(known.turn) for turns in gathered for known in turns if went_wrong(known)}
    known = [
        exported_case(turns, mask=mask)
        for conversation in gathered
        for turns in _case_and_draft(expectations(_usable(conversation, left_out), wrong), reviewed_only, left_out)
    ]
    cases = without_near_duplicates(known)
    left_out["near-duplicate"] = _chosen(known) - _chosen(cases)
    if sample is not None:
        sampled = spread_sample(cases, sample, seed)
        left_out["not in the sample"] = _chosen(cases) - _chosen(sampled)
        cases = sampled
    merged = merge(sorted(cases, key=_start), known, ready, drafts)
    contents = {file.name: file.content() for file in (ready, drafts) if file.changed}
    files = {name: content for name, content in contents.items() if content}
    if (files or ready.turn_ids) and not (folder and os.path.lexists(folder / CRITERIA_FILE)):
        files[CRITERIA_FILE] = json.dumps({"criteria": DEFAULT_THRESHOLDS}, indent=2).encode() + b"\n"
    lines = list(summary(merged, left_out, ready.name, drafts.name, mask=mask))
    return Export(files, lines, tuple(name for name in contents if name not in files))


def _usable(turns: list[KnownTurn], left_out: Counter[str]) -> list[KnownTurn]:
    """Return the turns before the first that cannot be exported, since a replay cannot skip one."""
    for at, known in enumerate(turns):
        if reason := reason_to_omit(known):
            left_out[reason] += known.chosen
            left_out[f"in an earlier turn, {reason}"] += sum(later.chosen for later in turns[at + 1 :])
            return turns[:at]
    return turns


def _case_and_draft(
    turns: list[Expectation], reviewed_only: bool, left_out: Counter[str]
) -> Iterator[list[Expectation]]:
    """Yield the turns before the first doubt, and then the whole as a draft if there is a doubt."""
    certain = _to_last_chosen(takewhile(lambda turn: not turn.doubt and (turn.reviewed or not reviewed_only), turns))
    whole = _to_last_chosen(turns)
    if certain:
        yield certain
    rest = [turn for turn in whole[len(certain) :] if turn.known.chosen]
    if any(turn.doubt for turn in whole) and any(turn.reviewed or not reviewed_only for turn in rest):
        yield whole
    else:
        left_out["it, or an earlier turn, was not reviewed"] += len(rest)


def _to_last_chosen(turns: Iterable[Expectation]) -> list[Expectation]:
    kept = list(turns)
    while kept and not kept[-1].known.chosen:
        kept.pop()
    return kept


def _chosen(cases: Iterable[ExportedCase]) -> int:
    return len({turn.known.id for case in cases for turn in case.turns if turn.known.chosen})


def _start(case: ExportedCase) -> tuple[float, str]:
    return case.entry["conversation"][-1].get("creation_timestamp", 0.0), case.id
