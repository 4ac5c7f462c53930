"""Scores the runs of one case."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from msgspec import structs

from tracegrade.grading.checks import Check
from tracegrade.grading.runner import Runner
from tracegrade.workflows.gate.caller import Caller
from tracegrade.workflows.gate.multi_run import OVER_RUN_SCORES, count_passes, rule_for
from tracegrade.workflows.gate.plan import CasePlan, Role, reference_of, services_of
from tracegrade.workflows.gate.report import CaseReport, Metric, MetricOutcome, Status
from tracegrade.workflows.gate.runs import Run, turns_of
from tracegrade_evals import Case, Invocation, Outcome, Result
from tracegrade_evals.evalset import RunRule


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
    case_threshold: float
    called_directly: bool

    def score(self, name: str, plan: CasePlan, runs: Sequence[Run]) -> CaseReport:
        case = plan.case
        graded = [(run, list(self._grade(plan, run))) for run in runs]
        failed = sum(run.failure is not None for run in runs)
        # A crash that the suite allows counts towards no criterion. What else the run did wrong still counts.
        excused = failed <= case.multi_run.max_crashed_runs
        by_run = [
            [item for item in results if not (run.failure and excused and item.role is Role.CRITERION)]
            for run, results in graded
        ]
        items = [item for results in by_run for item in results]
        metrics = _metrics(case, by_run)
        complete = sum(run.failure is not None or run.covers(len(case.turns)) for run in runs)
        scores = [metric.score for metric in metrics if metric.gating and metric.score is not None]
        nothing_to_fault = any(item.nothing_to_fault and item.role is not Role.ADVICE for item in items)
        score = mean(scores) if scores else float(nothing_to_fault)
        score = round(score * (complete - failed) / complete, 12) if complete else 0.0
        checked = nothing_to_fault or any(metric.gating and metric.outcome != "skipped" for metric in metrics)
        outcomes = [_run_outcome(case, run, results) for run, results in graded]
        metrics += [count_passes(rule, outcomes) for rule in case.multi_run.cross_run_criteria if complete]
        problems = list(self._problems(plan, runs, complete, metrics, score, checked))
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
                for check, role in plan.checks(turn, invocation.service)
                if (turn == last or check.evaluator.scope == "invocation")
                and (role is Role.CRITERION or self._is_for(check, invocation))
            ]
            reference = reference_of(plan.case, turn)
            results = self.runner.run([check for check, _ in due], invocation, reference)
            for (check, role), result in zip(due, results, strict=True):
                if reference is None and check.evaluator.needs_reference and result.not_applicable:
                    # Live traffic may match no case, but a suite that asks for this check must give it one.
                    result = replace(result, code="missing_reference")
                if role is Role.GUARD and self._may_be_for_another_service(check, invocation, plan.case):
                    role, flag = Role.ADVICE, f"--service {services_of(check)[0]}"
                    result = replace(result, reason=f"{result.reason} (it counts only with {flag})")
                answered = bool((invocation.final_response or "").strip())
                nothing_to_fault = result.not_applicable and answered and not check.evaluator.needs_reference
                yield _TurnResult(result, role, check.evaluator.threshold, turn, nothing_to_fault)
        if run.covers(len(plan.case.turns)):
            for metric in plan.adk_metrics:
                result = metric.score([run.turns[turn] for turn in sorted(run.turns)], self.caller)
                yield _TurnResult(result, Role.CRITERION, metric.threshold, None)

    def _is_for(self, check: Check, invocation: Invocation) -> bool:
        if self.called_directly:
            # Match on the service alone. A function has no environment or version, and policies must still apply.
            services = services_of(check)
            return not (services and invocation.service) or invocation.service in services
        return check.applies_to(invocation)

    def _may_be_for_another_service(self, check: Check, invocation: Invocation, case: Case) -> bool:
        services = services_of(check)
        service = invocation.service or case.session_input.get("app_name")
        return self.called_directly and bool(services) and service not in services

    def _problems(
        self,
        plan: CasePlan,
        runs: Sequence[Run],
        complete: int,
        metrics: Sequence[Metric],
        score: float,
        checked: bool,
    ) -> Iterator[tuple[Status, str]]:
        failures = [run.failure for run in runs if run.failure]
        crashed = bool(failures) and (len(failures) > plan.case.multi_run.max_crashed_runs or len(failures) == complete)
        if crashed:
            yield "failed", f"{len(failures)} of {complete} runs failed; " * (complete > 1) + failures[0]
        if complete < plan.runs:
            yield "not_run", self._why_not_run(plan, runs, complete)
        gating = [metric for metric in metrics if metric.gating]
        for metric in gating:
            if metric.outcome == "fail":
                under = f", under {metric.threshold:g}" * ((metric.score or 0) < metric.threshold)
                yield "failed", f"{metric.name} fails with {metric.score:.4g}{under}"
        for metric in gating:
            if metric.outcome == "error":
                yield "not_scored", f"{metric.name} could not be scored: {metric.reason}"
        if complete and not crashed:
            if not checked:
                yield "not_scored", "none of its criteria applies to it, so nothing was checked"
            elif rubrics := ", ".join(dict.fromkeys(plan.unchecked_rubrics())):
                yield "not_scored", f"nothing checks the rubric {rubrics}; give a config with that check or a judge"
            elif score < self.case_threshold:
                yield "failed", f"its score is {score:.4g}, under {self.case_threshold:g}"

    def _why_not_run(self, plan: CasePlan, runs: Sequence[Run], complete: int) -> str:
        if complete:
            return f"it has {complete} of the {plan.runs} runs asked for"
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


def _run_outcome(case: Case, run: Run, results: Sequence[_TurnResult]) -> MetricOutcome:
    """Judge one run as if it were the only one. One that crashed has no outcome."""
    if run.failure:
        return "skipped"
    outcomes = {_metric(*key, group, False).outcome for key, group in _grouped(results).items() if key.gating}
    if "fail" in outcomes:
        return "fail"
    return "pass" if "error" not in outcomes and run.covers(len(case.turns)) else "skipped"


class _MetricKey(NamedTuple):
    """A case may give one turn a threshold of its own, and that turn must then meet it alone."""

    name: str
    threshold: float
    gating: bool


def _grouped(results: Sequence[_TurnResult]) -> dict[_MetricKey, list[_TurnResult]]:
    groups: dict[_MetricKey, list[_TurnResult]] = {}
    for item in sorted(results, key=lambda item: item.role.value):
        key = _MetricKey(item.result.evaluator, item.threshold, item.role is not Role.ADVICE)
        groups.setdefault(key, []).append(item)
    return groups


def _metrics(case: Case, by_run: Sequence[Sequence[_TurnResult]]) -> list[Metric]:
    metrics, runs = [], list(map(_grouped, by_run))
    for key, group in _grouped([item for results in by_run for item in results]).items():
        metric = _metric(*key, group, len(case.turns) > 1)
        # The suite's rules are for its own criteria, and never loosen a policy of the config.
        if group[0].role is Role.CRITERION and metric.score is not None:
            per_run = [_metric(*key, run[key], False) for run in runs if key in run]
            metric = _across_runs(metric, per_run, rule_for(case.multi_run, key.name))
        metrics.append(metric)
    return metrics


def _across_runs(pooled: Metric, runs: Sequence[Metric], rule: RunRule) -> Metric:
    """Judge a criterion by the suite's rule, in place of its mean over all turns."""
    if rule.threshold is not None:
        counted = count_passes(rule, [run.outcome for run in runs])
        reason = "; ".join(filter(None, (counted.reason, pooled.reason)))
        pooled = structs.replace(pooled, score=counted.score, threshold=counted.threshold, reason=reason)
        fails = counted.outcome == "fail"
    elif combine := OVER_RUN_SCORES.get(rule.method):
        score = round(combine([run.score for run in runs if run.score is not None]), 12)
        pooled = structs.replace(pooled, score=score)
        threshold = round(pooled.threshold, 12)
        fails = any(run.outcome == "fail" and (score < threshold or (run.score or 0) >= threshold) for run in runs)
    else:
        return pooled
    inconclusive = any(run.outcome == "error" for run in runs)
    return structs.replace(pooled, outcome="fail" if fails else "error" if inconclusive else "pass")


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
