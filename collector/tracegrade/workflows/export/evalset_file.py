"""Adds cases to an evalset file and its drafts. A case that somebody edited is never changed or removed."""

from __future__ import annotations

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tracegrade.errors import InputError
from tracegrade.workflows.export.cases import ExportedCase
from tracegrade_evals import EvalsetError
from tracegrade_evals.evalset import normalised, read_cases, read_json, snake_case

# A digest of each case as it was written, which tells an edited or deleted case from an untouched one.
# It stands at the top level, the only place where every release of ADK allows a key of ours.
_WRITTEN = "tracegrade_exported"


class EvalsetFile:
    """An evalset file that people edit and that exports add to."""

    def __init__(self, set_id: str, folder: Path | None) -> None:
        self.name = f"{set_id}.evalset.json"
        self.changed = False
        self._blank: dict[str, Any] = {"eval_set_id": set_id, "name": set_id, "eval_cases": []}
        self._document = {**self._blank, "eval_cases": []}
        self._indent: str | int = 2
        self._newline = "\n"
        self._prompts: dict[str, tuple[str, ...]] = {}
        if folder and (path := folder / self.name).exists():
            try:
                self._read(path)
            except EvalsetError as error:
                raise InputError(f"{error}. Nothing was written") from error
        self._entries: list[dict[str, Any]] = _field(self._document, "eval_cases")
        self._written: dict[str, str] = self._document.get(_WRITTEN) or {}
        self.turn_ids = {_id_of(entry): _turn_ids(entry) for entry in self._entries}
        """The invocations of each case that the file held, and still holds."""

    @property
    def prompts(self) -> set[tuple[str, ...]]:
        return {self._prompts[case_id] for case_id in self.turn_ids}

    def was_deleted(self, case_id: str) -> bool:
        return case_id in self._written and case_id not in self.turn_ids

    def is_edited(self, case_id: str) -> bool:
        return self._written.get(case_id) != _digest(self._entry(case_id))

    def was_written_as(self, entry: Mapping[str, Any]) -> bool:
        return self._written.get(entry["eval_id"]) == _digest(entry)

    def add(self, entry: dict[str, Any]) -> None:
        self._entries.append(entry)
        self._written[entry["eval_id"]] = _digest(entry)
        self.changed = True

    def remove(self, case_id: str) -> None:
        self._entries.remove(self._entry(case_id))
        del self._written[case_id], self.turn_ids[case_id]
        self.changed = True

    def content(self) -> bytes | None:
        """Return None if nothing is left that anybody wrote."""
        document = {**self._document, _WRITTEN: self._written}
        if document == {**self._blank, _WRITTEN: {}}:
            return None
        text = json.dumps(document, indent=self._indent, ensure_ascii=False) + "\n"
        return text.replace("\n", self._newline).encode(errors="replace")

    def _entry(self, case_id: str) -> dict[str, Any]:
        return next(entry for entry in self._entries if _id_of(entry) == case_id)

    def _read(self, path: Path) -> None:
        document = read_json(path)
        if not isinstance(document, dict):
            raise EvalsetError(f"{path}: cases can be added only to an object with eval_set_id and eval_cases")
        if not isinstance(document.get(_WRITTEN, {}), dict):
            raise EvalsetError(f"{path}: {_WRITTEN}: should be an object")
        if _field(document, "eval_cases") != []:
            for case in read_cases(path):
                self._prompts[case.id] = tuple(normalised(turn.user_text or "") for turn in case.turns)
        self._document = document
        data = path.read_bytes()
        if indent := re.search(rb'\n([ \t]+)"', data):
            self._indent = indent[1].decode()
        self._newline = "\r\n" if b"\r\n" in data else "\n"


def _field(entry: Mapping[str, Any], name: str) -> Any:
    """Return a field, in any spelling that the reader of evalsets accepts."""
    return next((value for key, value in entry.items() if value is not None and snake_case(key) == name), None)


def _id_of(entry: Mapping[str, Any]) -> str:
    return str(_field(entry, "eval_id"))


def _turn_ids(entry: Mapping[str, Any]) -> frozenset[str]:
    ids = (_field(turn, "invocation_id") for turn in _field(entry, "conversation") or ())
    return frozenset(str(each) for each in ids if each)


def _digest(entry: Mapping[str, Any]) -> str:
    return hashlib.blake2b(json.dumps(entry, sort_keys=True).encode(), digest_size=8).hexdigest()


@dataclass
class Merge:
    """What adding cases to the files did."""

    added: list[ExportedCase] = field(default_factory=list)
    present: int = 0
    same_prompts: list[ExportedCase] = field(default_factory=list)
    """Not added, as the file has another conversation's case with their prompts."""
    outdated: int = 0
    """Untouched cases and drafts that were taken out."""
    to_check: list[str] = field(default_factory=list)
    """Edited ones that would have been."""


def merge(
    cases: Sequence[ExportedCase], known: Sequence[ExportedCase], ready: EvalsetFile, drafts: EvalsetFile
) -> Merge:
    """Add `cases` and remove outdated ones. `known` also has those not picked, whose verdicts still hold."""
    outcome = Merge()
    for file in (ready, drafts):
        for case_id in _outdated(file, cases, known, holds_drafts=file is drafts):
            if file.is_edited(case_id):
                outcome.to_check.append(f"{case_id} in {file.name}")
            else:
                file.remove(case_id)
                outcome.outdated += 1
    prompts = {file: file.prompts for file in (ready, drafts)}
    cases_by_turn = {file: _cases_by_turn(file) for file in (ready, drafts)}
    for case in cases:
        file = drafts if case.doubt else ready
        # A draft may have been finished by hand, and moved.
        held = any(
            cases_by_turn[each].get(case.turns[-1].known.id) or case.id in each.turn_ids for each in {file, ready}
        )
        if held or file.was_deleted(case.id):
            outcome.present += 1
        elif case.prompts in prompts[file] and not (case.doubt and case.corrected):
            outcome.same_prompts.append(case)
        else:
            file.add(case.entry)
            outcome.added.append(case)
    return outcome


def _cases_by_turn(file: EvalsetFile) -> dict[str, list[str]]:
    cases_by_turn = defaultdict(list)
    for case_id, turn_ids in file.turn_ids.items():
        for turn_id in turn_ids:
            cases_by_turn[turn_id].append(case_id)
    return cases_by_turn


def _outdated(
    file: EvalsetFile, cases: Sequence[ExportedCase], known: Sequence[ExportedCase], *, holds_drafts: bool
) -> list[str]:
    cases_by_turn = _cases_by_turn(file)
    outdated: set[str] = set()
    for case in () if holds_drafts else known:
        for turn in case.turns:
            if turn.rubrics or turn.conflicts_with:  # It went wrong, and has not been put right.
                outdated.update(cases_by_turn.get(turn.known.id, ()))
    # A draft is finished even if its case was dropped as a duplicate.
    for case in [*cases, *(each for each in known if holds_drafts and not each.doubt)]:
        if case.doubt and not holds_drafts:
            continue
        corrected = case.corrected
        for case_id in {each for turn_id in case.invocation_ids for each in cases_by_turn.get(turn_id, ())}:
            held = file.turn_ids[case_id]
            finished = holds_drafts and not case.doubt
            revised = held == case.invocation_ids and (finished or (corrected and not file.was_written_as(case.entry)))
            continued = held < case.invocation_ids and case.id not in file.turn_ids and not file.was_deleted(case.id)
            if revised or (continued and (finished or corrected or not file.is_edited(case_id))):
                outdated.add(case_id)
    return sorted(outdated)
