"""Metrics of the judge's use."""

from __future__ import annotations

from prometheus_client import CollectorRegistry, Histogram

from tracegrade.metrics.instruments import Instruments
from tracegrade.metrics.tally import Tally

_SECOND_BOUNDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80)


class JudgeMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        make = Instruments(registry)
        self._requests = make.counter("judge_requests", "Requests to the judge, retries included", "outcome")
        self._tokens = make.counter("judge_tokens", "Tokens that the judge used", "evaluator", "type")
        self._budget = make.gauge("judge_budget_tokens", "The day's token budget, and its use", "type")
        self._seconds = Histogram(
            "tracegrade_judge_request_seconds", "The judge's latency", buckets=_SECOND_BOUNDS, registry=registry
        )

    def record(self, tally: Tally) -> None:
        for evaluator, request in tally.judge_requests:
            self._requests.labels(request.outcome).inc()
            self._seconds.observe(request.seconds)
            self._tokens.labels(evaluator, "input").inc(request.input_tokens)
            self._tokens.labels(evaluator, "output").inc(request.output_tokens)

    def record_budget(self, spent: int, daily: int) -> None:
        self._budget.labels("spent").set(spent)
        self._budget.labels("daily").set(daily)
