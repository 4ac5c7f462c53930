"""An evalset file that people edit, and that exports add to."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tracegrade.errors import InputError
from tracegrade_evals import EvalsetError
from tracegrade_evals.evalset import normalised, read_cases, read_json, snake_case

# A digest of each case as it was written, which tells an edited or deleted case from an untouched one.
# It stands at the top level, the only place where every release of ADK allows a key of ours.
_WRITTEN = "tracegrade_exported"


class EvalsetFile:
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
    """In any spelling that the reader of evalsets accepts."""
    return next((value for key, value in entry.items() if value is not None and snake_case(key) == name), None)


def _id_of(entry: Mapping[str, Any]) -> str:
    return str(_field(entry, "eval_id"))


def _turn_ids(entry: Mapping[str, Any]) -> frozenset[str]:
    ids = (_field(turn, "invocation_id") for turn in _field(entry, "conversation") or ())
    return frozenset(str(each) for each in ids if each)


def _digest(entry: Mapping[str, Any]) -> str:
    return hashlib.blake2b(json.dumps(entry, sort_keys=True).encode(), digest_size=8).hexdigest()
