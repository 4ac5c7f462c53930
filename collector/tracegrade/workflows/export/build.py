"""Builds the files of an export, and the summary of what it did and what its cases do not prove."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tracegrade.errors import InputError
from tracegrade.store.database import Database
from tracegrade.store.record import Record
from tracegrade.text import counted
from tracegrade.workflows.export.cases import ExportedCase, exported_case, near_duplicates, spread_sample
from tracegrade.workflows.export.evalset_file import EvalsetFile, Merge, merge
from tracegrade.workflows.export.plan import LeftOut, plan
from tracegrade_evals import Need
from tracegrade_evals.evalset import CRITERIA_FILE, DEFAULT_THRESHOLDS, criteria_file_in

_PLACES = ("prompt", "argument", "result", "answer", "rubric")
_KIND_NAMES = {"address": "street address", "unit": "flat or suite", "email": "e-mail address", "iban": "IBAN"}


def summary(
    merge: Merge, left_out: Sequence[LeftOut], ready_name: str, drafts_name: str, *, mask: bool, ticked: bool
) -> Iterator[str]:
    ready = [case for case in merge.added if not case.doubt]
    doubts = Counter(case.doubt for case in merge.added if case.doubt)
    yield f"{counted(len(ready), 'case')} added to {ready_name}."
    if doubts:
        yield f"{counted(doubts.total(), 'draft')} added to {drafts_name}, without the answers and calls in doubt:"
        yield from (f"  {count}: {doubt}" for doubt, count in doubts.most_common())
    for turn in (turn for case in merge.added for turn in case.turns if turn.conflicts_with):
        yield f"Conflict: {turn.known.id} and {turn.conflicts_with[0]} correct the same prompt differently."
    if merge.present:
        yield f"{counted(merge.present, 'case')} already there, or deleted by hand."
    if merge.outdated:
        yield f"{counted(merge.outdated, 'unedited case')} taken out, as a review, result or later turn has come since."
    for place in merge.to_check:
        yield f"Check {place}: it was edited by hand and is kept, but its invocation failed or has a newer review."
    yield from _left_out(left_out, ticked=ticked)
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
        for turn_id in sorted({each.turn_id for case in merge.added for each in case.replacements if each.typed}):
            yield f"Masking changed what a reviewer typed for {turn_id}. Use `keep` for values of your own."
        arguments = sorted({argument for case in merge.added for argument in case.masked_arguments})
        yield f"Masked arguments: {', '.join(arguments) or 'none'}. Masking can miss things, so read before you share."
    if merge.added:
        yield "A replay really runs the tools, with any pseudonyms as arguments. Point the agent at test systems."


def _left_out(left_out: Sequence[LeftOut], *, ticked: bool) -> Iterator[str]:
    for reason, count in Counter(each.reason for each in left_out).most_common():
        yield f"{counted(count, 'invocation')} left out: {reason}."
        for each in left_out:
            if each.reason == reason and (ticked or each.known.reviewed):
                yield f"  {each.known.id}" + (f" (see {each.see})" if each.see else "")


def _replacements(cases: Iterable[ExportedCase]) -> Iterator[str]:
    """Say which kinds of value were replaced and where, without quoting any."""
    counts = sum((case.replaced for case in cases), Counter[tuple[str, str]]())
    yield "Replaced by pseudonyms:" if counts else "Nothing was replaced."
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
    added: Sequence[ExportedCase] = ()
    left_out: Sequence[LeftOut] = ()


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
    keep: Collection[str] = (),
    reviewed_only: bool = False,
    ticked: bool = False,
    sample: int | None = None,
    seed: int = 0,
    folder: Path | None = None,
) -> Export:
    """Build an export, adding to the files that `folder` already has. Nothing is written.

    The summary names each reviewed invocation that is left out, and all of them if `records` were `ticked` one by one.
    """
    check_set_id(eval_set_id)
    ready, drafts = EvalsetFile(eval_set_id, folder), EvalsetFile(f"{eval_set_id}_drafts", folder)
    planned, left_out = plan(database, records, reviewed_only=reviewed_only)
    # Conversations that branch have their first turns in common.
    by_last_turn = {turns[-1].known.id: turns for turns in planned}
    known = [exported_case(turns, mask=mask, keep=keep) for turns in by_last_turn.values()]
    twins = near_duplicates(known)
    distinct = [case for case in known if case.id not in twins]
    cases = distinct if sample is None else spread_sample(distinct, sample, seed)
    merged = merge(sorted(cases, key=_start), known, ready, drafts)
    dropped = dict.fromkeys({case.id for case in distinct} - {case.id for case in cases}, ("not in the sample", ""))
    for case in merged.same_prompts:
        dropped[case.id] = "the file has another case with the same prompts", ""
    for case in known:
        if twin := twins.get(case.id):
            differs = case.turns[-1].reviewed and case.content != twin.content
            reason = "near-duplicate of a case that expects something else" if differs else "near-duplicate"
            dropped[case.id] = reason, twin.turns[-1].known.id
    left_out = _in_no_case(known, dropped, left_out)
    contents = {file.name: file.content() for file in (ready, drafts) if file.changed}
    files = {name: content for name, content in contents.items() if content}
    if (files or ready.turn_ids) and not (folder and criteria_file_in(folder)):
        files[CRITERIA_FILE] = json.dumps({"criteria": DEFAULT_THRESHOLDS}, indent=2).encode() + b"\n"
    lines = list(summary(merged, left_out, ready.name, drafts.name, mask=mask, ticked=ticked))
    return Export(files, lines, tuple(name for name in contents if name not in files), merged.added, left_out)


def _in_no_case(
    cases: Sequence[ExportedCase], dropped: dict[str, tuple[str, str]], left_out: list[LeftOut]
) -> list[LeftOut]:
    """Add the chosen turns of dropped cases to `left_out`, and take from it those that another case holds."""
    found = {each.known.id: each for each in left_out}
    for case in cases:
        if case.id in dropped:
            found |= {turn.known.id: LeftOut(turn.known, *dropped[case.id]) for turn in case.turns if turn.known.chosen}
    held = {turn_id for case in cases if case.id not in dropped for turn_id in case.invocation_ids}
    return [each for turn_id, each in found.items() if turn_id not in held]


def _start(case: ExportedCase) -> tuple[float, str]:
    return case.entry["conversation"][-1].get("creation_timestamp", 0.0), case.id
