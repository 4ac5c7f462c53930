"""Compares a report with an earlier one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from tracegrade.errors import InputError
from tracegrade.workflows.gate.report import CaseReport, Change, Comparison, Report
from tracegrade.workflows.gate.scoring import mean
from tracegrade_evals import EvalsetError
from tracegrade_evals.evalset import read_json


def read_baseline(path: Path) -> Report:
    try:
        report = msgspec.convert(read_json(path), Report, strict=False)
    except EvalsetError as error:
        raise InputError(f"the baseline {error}") from error
    except msgspec.ValidationError as error:
        raise InputError(f"the baseline {path} is not a JSON report of the gate: {error}") from error
    if report.format != 1:
        raise InputError(f"the baseline {path} has format {report.format}; upgrade tracegrade to read it")
    # No score is ever lower than NaN, so it would hide every drop.
    metrics = [metric for case in report.cases for metric in case.metrics]
    scores = [report.score, *(case.score for case in report.cases), *(metric.score for metric in metrics)]
    if not all(score is None or math.isfinite(score) for score in scores):
        raise InputError(f"the baseline {path} has a score that is NaN or infinite; write it again with --json")
    return report


def compare(baseline: Report, cases: Sequence[CaseReport]) -> Comparison:
    earlier, now = ({case.id: case for case in each} for each in (baseline.cases, cases))
    return Comparison(
        score=baseline.score,
        worse=[change for case in cases if case.id in earlier for change in _worse(earlier[case.id], case)],
        added=[name for name in now if name not in earlier],
        removed=[name for name in earlier if name not in now],
    )


def _worse(before: CaseReport, after: CaseReport) -> Iterator[Change]:
    if before.status == "passed" and after.status != "passed":
        yield Change(case=after.id, metric=None, before=before.score, after=after.score)
    scores = _scores(after)
    for name, old in _scores(before).items():
        new = scores.get(name)
        if after.runs and (new is None or new < old):
            yield Change(case=after.id, metric=name, before=old, after=new)


def _scores(case: CaseReport) -> dict[str, float]:
    scores: dict[str, list[float]] = {}
    for metric in case.metrics:
        if metric.gating and metric.score is not None:
            scores.setdefault(metric.name, []).append(metric.score)
    return {name: mean(each) for name, each in scores.items()}
