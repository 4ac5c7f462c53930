"""Loads a suite: one evalset file, or a folder tree of them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tracegrade_evals.evalset.cases import Case, Criterion
from tracegrade_evals.evalset.criteria import load_criteria
from tracegrade_evals.evalset.document import EvalsetError
from tracegrade_evals.evalset.forms import read_cases

CRITERIA_FILE = "test_config.json"
_SUFFIXES = (".evalset.json", ".test.json")
_DRAFTS = "_drafts.evalset.json"


def load_cases(path: str | os.PathLike[str], *, drafts: bool = False) -> list[Case]:
    """Return the cases of a file, or of each `*.evalset.json` and `*.test.json` under a folder, in name order.

    Drafts are left out unless `drafts` is set or `path` is a drafts file. Raises `EvalsetError`.
    """
    root = Path(path)
    try:
        files = list(_files_under(root, (), set())) if root.is_dir() else [(root, _criteria_in(root.parent, ()))]
    except OSError as error:
        raise EvalsetError(f"{error.filename}: {error.strerror}") from error
    if not files:
        raise EvalsetError(f"{root}: has no *.evalset.json or *.test.json file")
    drafts = drafts or _holds_drafts(root)
    return [
        replace(case, criteria=criteria, draft=case.draft or _holds_drafts(file))
        for file, criteria in files
        if drafts or not _holds_drafts(file)
        for case in read_cases(file)
        if drafts or not case.draft
    ]


def _files_under(
    folder: Path, inherited: tuple[Criterion, ...], seen: set[Path]
) -> Iterator[tuple[Path, tuple[Criterion, ...]]]:
    # Links may lead in a circle.
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    # Hidden entries are editors' leftovers, or the second copy of each file in a Kubernetes volume.
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    criteria = _criteria_in(folder, inherited)
    for entry in entries:
        if entry.is_dir():
            yield from _files_under(entry, criteria, seen)
        elif entry.name.lower().endswith(_SUFFIXES):
            yield entry, criteria


def _criteria_in(folder: Path, inherited: tuple[Criterion, ...]) -> tuple[Criterion, ...]:
    return load_criteria(folder / CRITERIA_FILE) if os.path.lexists(folder / CRITERIA_FILE) else inherited


def _holds_drafts(file: Path) -> bool:
    return file.name.lower().endswith(_DRAFTS)
