"""Scores the runs of one case."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from tracegrade.grading.checks import Check
from tracegrade.grading.runner import Runner
from tracegrade.workflows.gate.caller import Caller
from tracegrade.workflows.gate.plan import CasePlan, Role, reference_of
from tracegrade.workflows.gate.report import CaseReport, Metric, MetricOutcome, Status
from tracegrade.workflows.gate.runs import Run, turns_of
from tracegrade_evals import Invocation, Outcome, Result


class _TurnResult(NamedTuple):
    """A result on one turn, with what it means for the case."""

    result: Result
    role: Role
    threshold: float
    turn: int | None
    """None for an ADK custom metric, which scores the whole run."""
    nothing_to_fault: bool = False
    """The agent answered, and did nothing that the check is about, as when a policy on refunds sees no refund."""

    @property
    def is_inconclusive(self) -> bool:
        if self.result.outcome is Outcome.SKIPPED:
            return self.role is Role.CRITERION and not self.result.not_applicable
        return self.result.outcome is Outcome.ERROR


def mean(scores: Sequence[float]) -> float:
    # Rounded, so that scores that all equal the threshold do not fall under it by a floating-point error.
    return round(fmean(scores), 12) if scores else 0.0


@dataclass(frozen=True)
class Scorer:
    """Grades the runs of a case, and sums them up in the case's report."""

    runner: Runner
    caller: Caller
    min_runs: int
    case_threshold: float
    called_directly: bool

    def score(self, name: str, plan: CasePlan, runs: Sequence[Run]) -> CaseReport:
        case = plan.case
        graded = [(run, list(self._grade(plan, run))) for run in runs]
        items = [item for _, results in graded for item in results]
        metrics = _metrics(items, len(case.turns) > 1)
        failed = sum(run.failure is not None for run in runs)
        complete = sum(run.failure is not None or run.covers(len(case.turns)) for run in runs)
        scores = [metric.score for metric in metrics if metric.gating and metric.score is not None]
        nothing_to_fault = any(item.nothing_to_fault and item.role is not Role.ADVICE for item in items)
        score = mean(scores) if scores else float(nothing_to_fault)
        score = round(score * (complete - failed) / complete, 12) if complete else 0.0
        problems = list(self._problems(plan, runs, complete, metrics, score, nothing_to_fault))
        worst = min(graded, key=lambda pair: _rank(*pair), default=(Run(), []))[0]
        return CaseReport(
            id=name,
            file=case.path.as_posix() if case.path else None,
            status=problems[0][0] if problems else "passed",
            score=score,
            runs=complete,
            problems=[problem for _, problem in problems],
            metrics=metrics,
            turns=turns_of(case, worst),
        )

    def _grade(self, plan: CasePlan, run: Run) -> Iterator[_TurnResult]:
        last = max(len(plan.case.turns) - 1, *run.turns, 0)
        for turn, invocation in run.turns.items():
            due = [
                (check, role)
                for check, role in plan.checks(turn)
                if (turn == last or check.evaluator.scope == "invocation")
                and (role is Role.CRITERION or self._is_for(check, invocation))
            ]
            reference = reference_of(plan.case, turn)
            results = self.runner.run([check for check, _ in due], invocation, reference)
            for (check, role), result in zip(due, results, strict=True):
                if reference is None and check.evaluator.needs_reference and result.not_applicable:
                    # Live traffic may match no case, but a suite that asks for this check must give it one.
                    result = replace(result, code="missing_reference")
                answered = bool((invocation.final_response or "").strip())
                nothing_to_fault = result.not_applicable and answered and not check.evaluator.needs_reference
                yield _TurnResult(result, role, check.evaluator.threshold, turn, nothing_to_fault)
        if run.covers(len(plan.case.turns)):
            for metric in plan.adk_metrics:
                result = metric.score([run.turns[turn] for turn in sorted(run.turns)], self.caller)
                yield _TurnResult(result, Role.CRITERION, metric.threshold, None)

    def _is_for(self, check: Check, invocation: Invocation) -> bool:
        where = check.entry.where
        if where and self.called_directly:
            # Match on the service alone. A function has no environment or version, and policies must still apply.
            return not (where.service and invocation.service) or invocation.service in where.service
        return check.applies_to(invocation)

    def _problems(
        self,
        plan: CasePlan,
        runs: Sequence[Run],
        complete: int,
        metrics: Sequence[Metric],
        score: float,
        nothing_to_fault: bool,
    ) -> Iterator[tuple[Status, str]]:
        failures = [run.failure for run in runs if run.failure]
        if failures:
            yield "failed", f"{len(failures)} of {complete} runs failed; " * (complete > 1) + failures[0]
        if complete < self.min_runs:
            yield "not_run", self._why_not_run(plan, runs, complete)
        gating = [metric for metric in metrics if metric.gating]
        for metric in gating:
            if metric.outcome == "fail":
                under = f", under {metric.threshold:g}" * ((metric.score or 0) < metric.threshold)
                yield "failed", f"{metric.name} fails with {metric.score:.4g}{under}"
        for metric in gating:
            if metric.outcome == "error":
                yield "not_scored", f"{metric.name} could not be scored: {metric.reason}"
        if complete and not failures:
            if not nothing_to_fault and all(metric.outcome == "skipped" for metric in gating):
                yield "not_scored", "none of its criteria applies to it, so nothing was checked"
            elif rubrics := ", ".join(dict.fromkeys(plan.unchecked_rubrics())):
                yield "not_scored", f"nothing checks the rubric {rubrics}; give a config with that check or a judge"
            elif score < self.case_threshold:
                yield "failed", f"its score is {score:.4g}, under {self.case_threshold:g}"

    def _why_not_run(self, plan: CasePlan, runs: Sequence[Run], complete: int) -> str:
        if complete:
            return f"it has {complete} of the {self.min_runs} runs asked for"
        if self.called_directly:
            return "a scenario needs a simulated user; run it with `adk eval` and gate its traces"
        if not runs:
            return "no invocation matches it, by the user's words or by tracegrade.eval_id"
        furthest = max(runs, key=lambda run: len(run.turns))
        return f"no invocation matches its turn {min(set(range(len(plan.case.turns))) - set(furthest.turns)) + 1}"


def _rank(run: Run, results: Sequence[_TurnResult]) -> tuple[bool, int, float]:
    """Return a sort key by which the worst run comes first."""
    gating = [item for item in results if item.role is not Role.ADVICE]
    failures = sum(item.result.failed or item.is_inconclusive for item in gating)
    return run.failure is None, -failures, mean([item.result.score for item in gating if item.result.score is not None])


def _metrics(results: Sequence[_TurnResult], several_turns: bool) -> list[Metric]:
    # A case may give one turn a threshold of its own, and that turn must then meet it alone.
    groups: dict[tuple[str, float, bool], list[_TurnResult]] = {}
    for item in sorted(results, key=lambda item: item.role.value):
        groups.setdefault((item.result.evaluator, item.threshold, item.role is not Role.ADVICE), []).append(item)
    return [_metric(*key, group, several_turns) for key, group in groups.items()]


def _metric(name: str, threshold: float, gating: bool, results: Sequence[_TurnResult], several_turns: bool) -> Metric:
    scored = [item for item in results if item.result.score is not None]
    score = mean([item.result.score or 0.0 for item in scored]) if scored else None
    outcome: MetricOutcome = "pass"
    failed = [item for item in scored if item.result.failed]
    cited = min(failed, key=lambda item: item.result.score or 0.0, default=None)
    # An ADK custom metric may fail a run that reaches the threshold, and no mean can overrule that.
    vetoed = any((item.result.score or 0) >= threshold for item in failed)
    if vetoed or (failed and (score or 0) < round(threshold, 12)):
        outcome = "fail"
    elif inconclusive := [item for item in results if item.is_inconclusive]:
        outcome, cited = "error", inconclusive[0]
    elif not scored:
        outcome, cited = "skipped", results[0]
    reason = None
    if cited:
        where = f"turn {cited.turn + 1}: " if several_turns and cited.turn is not None else ""
        reason = f"{where}{cited.result.reason}"
    return Metric(name=name, score=score, threshold=threshold, outcome=outcome, gating=gating, reason=reason)
