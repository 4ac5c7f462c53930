"""Follows the demo agent's scores through the service's web port, as any client could."""

from __future__ import annotations

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import urlencode

import msgspec
from prometheus_client.parser import text_string_to_metric_families

from tracegrade.cli.api_client import fetch
from tracegrade.cli.demo.agent import SERVICE, Target
from tracegrade.regression.report import RegressionList, RegressionReport
from tracegrade.workflows.compare.report import Comparison

_FAILURES_READ = 4
_SCORES_PER_RATE = 120


@dataclass(frozen=True)
class CounterValues:
    """The service's counters at one moment, or their growth between two."""

    invocations: int = 0
    outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By evaluator and outcome."""
    backlog: int = 0

    def __sub__(self, earlier: CounterValues) -> CounterValues:
        return CounterValues(self.invocations - earlier.invocations, self.outcomes - earlier.outcomes)

    @property
    def evaluators(self) -> list[str]:
        return sorted({evaluator for evaluator, _ in self.outcomes})

    def failed(self, evaluator: str) -> int:
        return self.outcomes[evaluator, "fail"]

    def scored(self, evaluator: str) -> int:
        return self.outcomes[evaluator, "pass"] + self.failed(evaluator)

    def pass_rate(self, evaluator: str) -> float | None:
        scored = self.scored(evaluator)
        return self.outcomes[evaluator, "pass"] / scored if scored else None


@dataclass(frozen=True)
class FailedResult:
    """A failed evaluation, shown as an example."""

    evaluator: str
    reason: str
    trace_id: str


class ScorePoller:
    """Polls the service for the demo agent's counters and failures, and keeps their history."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self.history: list[CounterValues] = []
        self.failures: list[FailedResult] = []
        """Newest first."""

    async def refresh(self, version: str) -> None:
        """Read the counters, and that version's latest failures."""
        self.history.append(_counts((await self._get("/metrics")).decode()))
        self.failures = await self._failures(version=version, limit=str(_FAILURES_READ))

    async def example(self, version: str, evaluator: str) -> FailedResult | None:
        found = await self._failures(version=version, evaluator=evaluator, limit="1")
        return next((failure for failure in found if failure.evaluator == evaluator), None)

    async def regressions(self) -> list[RegressionReport]:
        body = await self._get("/api/v1/regressions", service=SERVICE, active="true")
        return msgspec.json.decode(body, type=RegressionList).regressions

    async def comparison(self, a: str, b: str) -> Comparison:
        return msgspec.json.decode(await self._get("/api/v1/compare", service=SERVICE, a=a, b=b), type=Comparison)

    async def _failures(self, **filters: str) -> list[FailedResult]:
        body = await self._get("/api/v1/invocations", service=SERVICE, outcome="fail", **filters)
        return [
            FailedResult(result["evaluator"], result["reason"], invocation["trace_id"])
            for invocation in msgspec.json.decode(body)["invocations"]
            for result in invocation["results"]
            if result["outcome"] == "fail"
        ]

    async def _get(self, path: str, **query: str) -> bytes:
        # In a thread, because the demo's own service answers on this event loop.
        target = self._target
        return await asyncio.to_thread(fetch, target.web_url, f"{path}?{urlencode(query)}", target.read_headers)

    def recent_rate(self, evaluator: str, at: int | None = None) -> float | None:
        """The pass rate up to that reading, over enough scores to be steady."""
        at = len(self.history) - 1 if at is None else at
        now = self.history[at]
        limit = now.scored(evaluator) - _SCORES_PER_RATE
        start = next((index for index in range(at, 0, -1) if self.history[index].scored(evaluator) <= limit), 0)
        return (now - self.history[start]).pass_rate(evaluator)


def _counts(exposition: str) -> CounterValues:
    invocations = backlog = 0
    outcomes: Counter[tuple[str, str]] = Counter()
    for family in text_string_to_metric_families(exposition):
        for sample in family.samples:
            if sample.name == "tracegrade_backlog":
                backlog += int(sample.value)
            if sample.labels.get("service") != SERVICE:
                continue
            if sample.name == "tracegrade_invocations_total":
                invocations += int(sample.value)
            elif sample.name == "tracegrade_evaluations_total":
                outcomes[sample.labels["evaluator"], sample.labels["outcome"]] += int(sample.value)
    return CounterValues(invocations, outcomes, backlog)
