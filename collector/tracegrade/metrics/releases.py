"""Counters for each agent's recent releases. Versions churn, so their series are few and are removed."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from prometheus_client.metrics_core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from tracegrade.durations import WEEK
from tracegrade.metrics.distribution import SECOND_BOUNDS
from tracegrade.metrics.instruments import AGENT_LABELS
from tracegrade.metrics.labels import AgentLabels, label_value
from tracegrade.metrics.tally import ModelStatistics, Tally
from tracegrade.text import OVERFLOW
from tracegrade_evals import Outcome

MAX_RELEASES = 6
MAX_MODELS_PER_RELEASE = 6
# A new release replaces only one that has been idle this long, so a version per request cannot flood Prometheus.
DISPLACED_AFTER_SECONDS = 1800
REMOVED_AFTER_SECONDS = WEEK
_BOUNDS = (*map(floatToGoString, SECOND_BOUNDS), "+Inf")
_MODEL_COUNTERS = {
    "graded": ("release_graded", "Invocations with a score"),
    "failed": ("release_failed", "Invocations with a failure"),
    "priced": ("release_priced", "Invocations whose cost is known"),
    "cost": ("release_cost_usd", "The cost of those invocations"),
    "priced_calls": ("model_priced_calls", "Model calls whose cost is known"),
    "unpriced_calls": ("model_unpriced_calls", "Model calls that lack a price or their token counts"),
    "spent": ("model_cost_usd", "The cost of the priced calls"),
}


@dataclass(slots=True)
class _Release:
    seen_at: float = 0.0
    invocations: int = 0
    outcomes: Counter[tuple[str, Outcome]] = field(default_factory=Counter)
    models: dict[str, ModelStatistics] = field(default_factory=dict)


class ReleaseCounters(Collector):
    """Counts invocations, outcomes, cost and time by release. Those beyond a limit share the overflow label."""

    def __init__(self, labels_of: AgentLabels, clock: Callable[[], float] = time.monotonic) -> None:
        self._labels_of, self._clock = labels_of, clock
        self._releases: dict[tuple[str, ...], dict[str, _Release]] = {}
        self._lock = threading.Lock()

    def record(self, tally: Tally) -> None:
        with self._lock:
            for agent_key, statistics in tally.statistics.items():
                labels = self._labels_of(agent_key)
                # Add the busiest first, so that it gets a series if few are left.
                for version, count in Counter(statistics.releases).most_common():
                    self._release(labels, version).invocations += count
            for (agent_key, version, evaluator, outcome, _), count in tally.outcomes.items():
                if outcome in (Outcome.PASS, Outcome.FAIL):
                    outcomes = self._release(self._labels_of(agent_key), version).outcomes
                    for each in (Outcome.PASS, Outcome.FAIL):
                        outcomes[evaluator, each] += count if each is outcome else 0
            for (agent_key, version, name), added in tally.models.items():
                models, model = self._release(self._labels_of(agent_key), version).models, label_value(name)
                if model not in models and len(models) >= MAX_MODELS_PER_RELEASE:
                    model = OVERFLOW
                (models.get(model) or models.setdefault(model, ModelStatistics())).add(added)

    def remove_agent(self, agent: tuple[str, ...]) -> None:
        with self._lock:
            self._releases.pop(agent, None)

    def collect(self) -> Iterator[Metric]:
        names = (*AGENT_LABELS, "version")
        invocations = CounterMetricFamily(
            "tracegrade_release_invocations", "Whole invocations of recent releases", labels=names
        )
        evaluations = CounterMetricFamily(
            "tracegrade_release_evaluations", "Scores of recent releases", labels=(*names, "evaluator", "outcome")
        )
        with self._lock:
            oldest = self._clock() - REMOVED_AFTER_SECONDS
            for labels, releases in self._releases.items():
                for version in [version for version, release in releases.items() if release.seen_at < oldest]:
                    del releases[version]
                for version, release in releases.items():
                    invocations.add_metric((*labels, version), release.invocations)
                    for (evaluator, outcome), count in release.outcomes.items():
                        evaluations.add_metric((*labels, version, evaluator, outcome.value), count)
            by_model = _by_model(
                {
                    (*labels, version, model): statistics
                    for labels, releases in self._releases.items()
                    for version, release in releases.items()
                    for model, statistics in release.models.items()
                }
            )
        yield from (invocations, evaluations, *by_model)

    def _release(self, labels: tuple[str, ...], name: str | None) -> _Release:
        releases, version, now = self._releases.setdefault(labels, {}), label_value(name), self._clock()
        if version not in releases:
            named = [(release.seen_at, other) for other, release in releases.items() if other != OVERFLOW]
            if len(named) >= MAX_RELEASES:
                seen_at, quietest = min(named)
                if now - seen_at >= DISPLACED_AFTER_SECONDS:
                    del releases[quietest]
                else:
                    version = OVERFLOW
        release = releases.get(version) or releases.setdefault(version, _Release())
        release.seen_at = now
        return release


def _by_model(series: dict[tuple[str, ...], ModelStatistics]) -> list[Metric]:
    names = (*AGENT_LABELS, "version", "model")
    seconds = HistogramMetricFamily("tracegrade_release_duration_seconds", "Time per invocation", labels=names)
    for labels, statistics in series.items():
        if any(counts := statistics.seconds.counts):
            seconds.add_metric(labels, list(zip(_BOUNDS, accumulate(counts), strict=True)), statistics.seconds.total)
    families: list[Metric] = [seconds]
    for attribute, (name, description) in _MODEL_COUNTERS.items():
        families.append(family := CounterMetricFamily(f"tracegrade_{name}", description, labels=names))
        for labels, statistics in series.items():
            family.add_metric(labels, getattr(statistics, attribute))
    return families
