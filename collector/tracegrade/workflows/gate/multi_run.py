"""The methods of ADK's `multi_run_config`, which judge a case on several runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import comb
from statistics import fmean

from tracegrade.errors import InputError
from tracegrade.workflows.gate.report import Metric, MetricOutcome
from tracegrade_evals.evalset import MultiRunConfig, RunRule, snake_case

_MEAN = "mean_over_invocations"
OVER_RUN_SCORES: dict[str, Callable[[Sequence[float]], float]] = {"mean_of_runs": fmean, "min_over_runs": min}
_PASS_RATE = "pass_rate"
_OF_K_RUNS = {"pass_at_k": "pass@{k}", "pass_hat_k": "pass^{k}"}


def check_rules(config: MultiRunConfig, runs: int, origin: str) -> None:
    """Raise InputError for a rule that cannot be applied as it is written."""
    for_metrics = (_MEAN, *OVER_RUN_SCORES, _PASS_RATE)
    for key, rules, methods in (
        ("cross_run_scoring", [config.cross_run_scoring], for_metrics),
        ("cross_run_scoring_by_metric", list(config.cross_run_scoring_by_metric.values()), for_metrics),
        ("cross_run_criteria", config.cross_run_criteria, (_PASS_RATE, *_OF_K_RUNS)),
    ):
        for rule in rules:
            if rule.method in config.custom_methods:
                mistake = f"is one of custom_methods, which the gate does not run; use {', '.join(methods)}"
            elif rule.method not in methods:
                mistake = f"is not a method for this key; use {', '.join(methods)}"
            elif rule.method not in _OF_K_RUNS and (rule.threshold is None) == (rule.method == _PASS_RATE):
                mistake = "needs a threshold" if rule.threshold is None else "takes its threshold from criteria"
            elif (rule.k is None) == (rule.method in _OF_K_RUNS):
                mistake = "needs k" if rule.k is None else "takes no k"
            elif (rule.k or 0) > runs:
                mistake = f"looks at {rule.k} runs, but only {runs} are asked for; raise num_runs or --runs"
            else:
                continue
            raise InputError(f"{origin}: multi_run_config.{key}: {rule.method!r} {mistake}")


def rule_for(config: MultiRunConfig, criterion: str) -> RunRule:
    rules = config.cross_run_scoring_by_metric
    return rules.get(criterion) or rules.get(snake_case(criterion)) or config.cross_run_scoring


def count_passes(rule: RunRule, outcomes: Sequence[MetricOutcome]) -> Metric:
    """Apply a rule that counts passing runs. As in ADK, runs that neither passed nor failed are left out."""
    passed, failed = outcomes.count("pass"), outcomes.count("fail")
    k, threshold = rule.k or 1, rule.threshold or 0.0
    score = None
    outcome: MetricOutcome = "error"
    if draws := comb(passed + failed, k):
        # The share of all sets of k runs in which one run passed, or else all did.
        score = (draws - comb(failed, k) if rule.method == "pass_at_k" else comb(passed, k)) / draws
        outcome = "pass" if score >= threshold else "fail"
    return Metric(
        name=_OF_K_RUNS.get(rule.method, rule.method).format(k=k),
        score=score,
        threshold=threshold,
        outcome=outcome,
        gating=rule.threshold is not None,
        reason=f"{passed} of {passed + failed} scored runs passed",
    )
