"""Gathers the cases of a suite, each under a name of its own."""

from __future__ import annotations

import dataclasses
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tracegrade.errors import InputError
from tracegrade_evals import Case, EvalsetError, load_cases
from tracegrade_evals.evalset import read_checks

Suite = str | os.PathLike[str] | Case | Iterable[Case]


def cases_of(suite: Suite, criteria: Mapping[str, Any] | None, drafts: bool) -> dict[str, Case]:
    root = Path(suite) if isinstance(suite, str | os.PathLike) else None
    try:
        given = read_checks(criteria or {}, "criteria")
        if isinstance(suite, str | os.PathLike):
            cases = load_cases(suite, drafts=drafts)
        else:
            cases = [case for case in ([suite] if isinstance(suite, Case) else suite) if drafts or not case.draft]
    except EvalsetError as error:
        raise InputError(str(error)) from error
    if not cases:
        raise InputError(f"{root or 'the suite'}: has no cases" + ", unless you ask for drafts" * (not drafts))
    if for_one_turn := [criterion.origin for criterion in given if criterion.turn]:
        raise InputError(f"{for_one_turn[0]}: criteria are for every turn, and take no `turn`")
    uses = Counter(case.full_id for case in cases)
    named: dict[str, Case] = {}
    for case in cases:
        name = case.full_id
        if uses[name] > 1 and case.path:
            name = f"{(case.path.relative_to(root) if root else case.path).as_posix()}:{case.id}"
        if name in named:
            raise InputError(f"two cases have the id {name!r}")
        named[name] = dataclasses.replace(case, criteria=given) if given else case
    return named
