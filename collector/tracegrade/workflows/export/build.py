"""Builds the files of an export."""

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
from tracegrade.workflows.export.cases import ExportedCase, exported_case
from tracegrade.workflows.export.conversations import KnownTurn, conversations
from tracegrade.workflows.export.evalset_file import EvalsetFile
from tracegrade.workflows.export.expectations import Expectation, behaviour, expectations, obstacle, went_wrong
from tracegrade.workflows.export.merging import merge
from tracegrade.workflows.export.summary import summary
from tracegrade.workflows.export.variety import spread_sample, without_near_duplicates
from tracegrade_evals.evalset import CRITERIA_FILE, DEFAULT_THRESHOLDS


@dataclass(frozen=True)
class Export:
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
    """The files that `folder` already has are read and added to. Nothing is written."""
    check_set_id(eval_set_id)
    ready, drafts = EvalsetFile(eval_set_id, folder), EvalsetFile(f"{eval_set_id}_drafts", folder)
    left_out: Counter[str] = Counter()
    gathered = conversations(database, records)
    wrong = {behaviour(known.turn) for turns in gathered for known in turns if went_wrong(known)}
    known = [
        exported_case(turns, mask=mask)
        for conversation in gathered
        for turns in _parts(expectations(_usable(conversation, left_out), wrong), reviewed_only, left_out)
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
    """A conversation cannot be replayed beyond a turn that is missing from it."""
    for at, known in enumerate(turns):
        if reason := obstacle(known):
            left_out[reason] += known.chosen
            left_out[f"in an earlier turn, {reason}"] += sum(later.chosen for later in turns[at + 1 :])
            return turns[:at]
    return turns


def _parts(turns: list[Expectation], reviewed_only: bool, left_out: Counter[str]) -> Iterator[list[Expectation]]:
    """Yield the turns before the first doubt, and then the whole as a draft if there is a doubt."""
    sound = _to_last_chosen(takewhile(lambda turn: not turn.doubt and (turn.reviewed or not reviewed_only), turns))
    whole = _to_last_chosen(turns)
    if sound:
        yield sound
    rest = [turn for turn in whole[len(sound) :] if turn.known.chosen]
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
