"""Keeps each fault of a failure that has several, so that muting one kind cannot hide another."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from tracegrade_evals.result import Result, Score

_MAX_FAULTS = 50


class Fault(NamedTuple):
    """One thing that an evaluator found wrong, with the positions of the calls that it points to."""

    code: str | None
    reason: str
    calls: tuple[int, ...]


def with_faults(whole: Score, singles: Iterable[Score]) -> Score:
    """List the faults in `details.faults`, if they differ. `singles` has the score that each would get alone."""
    found = [fault_of(each) for each in islice(singles, _MAX_FAULTS + 1)]
    if len(found) > _MAX_FAULTS:
        found[-1] = Fault(None, "further faults are not listed", ())
    distinct = {(each.code, each.reason): each for each in found}.values()
    if len(distinct) < 2:
        return whole
    listed = [{"code": code, "reason": reason, "calls": list(calls)} for code, reason, calls in distinct]
    details = {**(whole.details or {}), "faults": listed}
    return Score(whole.value, whole.reason, code=whole.code, evidence=whole.evidence, details=details)


def fault_of(verdict: Score | Result) -> Fault:
    """Take a verdict as one fault."""
    calls = [each.index for each in verdict.evidence if each.index is not None and each.where.startswith("tool_")]
    return Fault(verdict.code, verdict.reason or "", tuple(calls))


def faults_of(result: Result) -> list[Fault]:
    """Return the listed faults, or else the result as one. A custom evaluator's details may hold anything."""
    listed = (result.details or {}).get("faults")
    faults = []
    for each in listed if isinstance(listed, list) else ():
        match each:
            case {"code": str() | None as code, "reason": str(reason), "calls": [*calls]}:
                faults.append(Fault(code, reason, tuple(calls)))
    return faults or [fault_of(result)]
