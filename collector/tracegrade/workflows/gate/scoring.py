"""Scores the runs of one case."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from tracegrade.grading.checks import Check
from tracegrade.grading.runner import Runner
from tracegrade.workflows.gate.caller import Caller
from tracegrade.workflows.gate.plan import CasePlan, Role, reference_of
from tracegrade.workflows.gate.report import CaseReport, Metric, MetricOutcome, Status
from tracegrade.workflows.gate.runs import Run, turns_of
from tracegrade_evals import Invocation, Outcome, Result

# These skips say that there was nothing to check. Any other says that something could not be.
_NOTHING_TO_CHECK = frozenset({"not_applicable", "no_rubrics", "no_sources"})


class _Mark(NamedTuple):
    result: Result
    role: Role
    threshold: float
    turn: int | None
    """None for an ADK custom metric, which scores the whole run."""

    @property
    def is_gap(self) -> bool:
        if self.result.outcome is Outcome.SKIPPED:
            return self.role is Role.CRITERION and self.result.code not in _NOTHING_TO_CHECK
        return self.result.outcome is Outcome.ERROR


def mean(scores: Sequence[float]) -> float:
    # Rounded, so that scores that all equal the threshold do not fall under it by a floating-point error.
    return round(fmean(scores), 12) if scores else 0.0


@dataclass(frozen=True)
class Scorer:
    runner: Runner
    caller: Caller
    least_runs: int
    case_threshold: float
    called_directly: bool

    def score(self, name: str, plan: CasePlan, runs: Sequence[Run]) -> CaseReport:
        case = plan.case
        marked = [(run, list(self._marks(plan, run))) for run in runs]
        metrics = _metrics([mark for _, marks in marked for mark in marks], len(case.turns) > 1)
        failed = sum(run.failure is not None for run in runs)
        whole = sum(run.failure is not None or run.covers(len(case.turns)) for run in runs)
        score = mean([metric.score for metric in metrics if metric.gating and metric.score is not None])
        score = round(score * (whole - failed) / whole, 12) if whole else 0.0
        faults = list(self._faults(plan, runs, whole, metrics, score))
        worst = min(marked, key=lambda pair: _standing(*pair), default=(Run(), []))[0]
        return CaseReport(
            id=name,
            file=case.path.as_posix() if case.path else None,
            status=faults[0][0] if faults else "passed",
            score=score,
            runs=whole,
            problems=[problem for _, problem in faults],
            metrics=metrics,
            turns=turns_of(case, worst),
        )

    def _marks(self, plan: CasePlan, run: Run) -> Iterator[_Mark]:
        last = max(len(plan.case.turns) - 1, *run.turns, 0)
        for turn, invocation in run.turns.items():
            due = [
                (check, role)
                for check, role in plan.checks(turn)
                if (turn == last or check.evaluator.scope == "invocation")
                and (role is Role.CRITERION or self._is_for(check, invocation))
            ]
            results = self.runner.run([check for check, _ in due], invocation, reference_of(plan.case, turn))
            for (check, role), result in zip(due, results, strict=True):
                yield _Mark(result, role, check.evaluator.threshold, turn)
        if run.covers(len(plan.case.turns)):
            for metric in plan.adk_metrics:
                result = metric.score([run.turns[turn] for turn in sorted(run.turns)], self.caller)
                yield _Mark(result, Role.CRITERION, metric.threshold, None)

    def _is_for(self, check: Check, invocation: Invocation) -> bool:
        where = check.entry.where
        if where and self.called_directly:
            # A function has no environment or version, and a policy must not lapse for want of them.
            return not (where.service and invocation.service) or invocation.service in where.service
        return check.applies_to(invocation)

    def _faults(
        self, plan: CasePlan, runs: Sequence[Run], whole: int, metrics: Sequence[Metric], score: float
    ) -> Iterator[tuple[Status, str]]:
        failures = [run.failure for run in runs if run.failure]
        if failures:
            yield "failed", f"{len(failures)} of {whole} runs failed; " * (whole > 1) + failures[0]
        if whole < self.least_runs:
            yield "not_run", self._why_not_run(plan, runs, whole)
        gating = [metric for metric in metrics if metric.gating]
        for metric in gating:
            if metric.outcome == "fail":
                under = f", under {metric.threshold:g}" * ((metric.score or 0) < metric.threshold)
                yield "failed", f"{metric.name} fails with {metric.score:.4g}{under}"
        for metric in gating:
            if metric.outcome == "error":
                yield "not_scored", f"{metric.name} could not be scored: {metric.reason}"
        if whole and not failures:
            if all(metric.outcome == "skipped" for metric in gating):
                yield "not_scored", "none of its criteria applies to it, so nothing was checked"
            elif rubrics := ", ".join(dict.fromkeys(plan.unchecked_rubrics())):
                yield "not_scored", f"nothing checks the rubric {rubrics}; give a config with that check or a judge"
            elif score < self.case_threshold:
                yield "failed", f"its score is {score:.4g}, under {self.case_threshold:g}"

    def _why_not_run(self, plan: CasePlan, runs: Sequence[Run], whole: int) -> str:
        if whole:
            return f"it has {whole} of the {self.least_runs} runs asked for"
        if self.called_directly:
            return "a scenario needs a simulated user; run it with `adk eval` and gate its traces"
        if not runs:
            return "no invocation matches it, by the user's words or by tracegrade.eval_id"
        furthest = max(runs, key=lambda run: len(run.turns))
        return f"no invocation matches its turn {min(set(range(len(plan.case.turns))) - set(furthest.turns)) + 1}"


def _standing(run: Run, marks: Sequence[_Mark]) -> tuple[bool, int, float]:
    gating = [mark for mark in marks if mark.role is not Role.ADVICE]
    faults = sum(mark.result.failed or mark.is_gap for mark in gating)
    return run.failure is None, -faults, mean([mark.result.score for mark in gating if mark.result.score is not None])


def _metrics(marks: Sequence[_Mark], several_turns: bool) -> list[Metric]:
    # A case may give one turn a threshold of its own, and that turn must then meet it alone.
    groups: dict[tuple[str, float, bool], list[_Mark]] = {}
    for mark in sorted(marks, key=lambda mark: mark.role.value):
        groups.setdefault((mark.result.evaluator, mark.threshold, mark.role is not Role.ADVICE), []).append(mark)
    return [_metric(*key, group, several_turns) for key, group in groups.items()]


def _metric(name: str, threshold: float, gating: bool, marks: Sequence[_Mark], several_turns: bool) -> Metric:
    scored = [mark for mark in marks if mark.result.score is not None]
    score = mean([mark.result.score or 0.0 for mark in scored]) if scored else None
    outcome: MetricOutcome = "pass"
    failed = [mark for mark in scored if mark.result.failed]
    telling = min(failed, key=lambda mark: mark.result.score or 0.0, default=None)
    # An ADK custom metric may fail a run that reaches the threshold, and no mean can overrule that.
    vetoed = any((mark.result.score or 0) >= threshold for mark in failed)
    if vetoed or (failed and (score or 0) < round(threshold, 12)):
        outcome = "fail"
    elif gaps := [mark for mark in marks if mark.is_gap]:
        outcome, telling = "error", gaps[0]
    elif not scored:
        outcome, telling = "skipped", marks[0]
    reason = None
    if telling:
        where = f"turn {telling.turn + 1}: " if several_turns and telling.turn is not None else ""
        reason = f"{where}{telling.result.reason}"
    return Metric(name=name, score=score, threshold=threshold, outcome=outcome, gating=gating, reason=reason)
