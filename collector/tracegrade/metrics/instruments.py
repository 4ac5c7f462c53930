"""Creates counters, gauges and histograms under the project's prefix."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from prometheus_client import CollectorRegistry, Counter, Gauge
from prometheus_client.metrics_core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.samples import Exemplar
from prometheus_client.utils import floatToGoString

from tracegrade.metrics.distribution import Distribution

AGENT_LABELS = ("service", "environment", "agent")
# How long a failure stays a bucket's exemplar, so that a scrape sees it before a pass replaces it.
_FAILURE_SECONDS = 120


@dataclass(slots=True)
class _HistogramSeries:
    counts: list[int]
    total: float = 0.0
    exemplars: dict[int, tuple[float, str, float]] = field(default_factory=dict)
    held_until: dict[int, float] = field(default_factory=dict)


class BatchHistogram(Collector):
    """A histogram with exemplars that adds a whole distribution at once, which the client library's cannot."""

    def __init__(self, name: str, description: str, labels: Sequence[str], bounds: Sequence[float]) -> None:
        self._name, self._description, self._labels = name, description, labels
        self._bounds: list[str] = [*map(floatToGoString, bounds), "+Inf"]
        self._series: dict[tuple[str, ...], _HistogramSeries] = {}
        self._lock = threading.Lock()

    def add(self, labels: tuple[str, ...], distribution: Distribution) -> None:
        now = time.time()
        with self._lock:
            series = self._series.get(labels) or self._series.setdefault(
                labels, _HistogramSeries([0] * len(self._bounds))
            )
            series.total += distribution.total
            for bucket, (value, trace_id, failed) in distribution.exemplars.items():
                series.counts[bucket] += distribution.counts[bucket]
                if failed:
                    series.held_until[bucket] = now + _FAILURE_SECONDS
                if trace_id and (failed or now >= series.held_until.get(bucket, 0)):
                    series.exemplars[bucket] = (value, trace_id, now)

    def remove_agent(self, agent: tuple[str, ...]) -> None:
        with self._lock:
            self._series = {labels: each for labels, each in self._series.items() if labels[: len(agent)] != agent}

    def collect(self) -> Iterator[HistogramMetricFamily]:
        with self._lock:
            copies = [(key, s.counts.copy(), s.total, s.exemplars.copy()) for key, s in self._series.items()]
        family = HistogramMetricFamily(self._name, self._description, labels=self._labels)
        for labels, counts, total, exemplars in copies:
            buckets: list[tuple[str, float] | tuple[str, float, Exemplar]] = []
            for bucket, (bound, count) in enumerate(zip(self._bounds, accumulate(counts), strict=True)):
                if bucket in exemplars:
                    value, trace_id, at = exemplars[bucket]
                    buckets.append((bound, count, Exemplar({"trace_id": trace_id}, value, at)))
                else:
                    buckets.append((bound, count))
            family.add_metric(labels, buckets, total)
        yield family


class Instruments:
    """A factory for the metrics of one registry."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry
        self._agent_counters: list[Counter] = []
        self._agent_histograms: list[BatchHistogram] = []

    def remove_agent(self, agent: tuple[str, ...]) -> None:
        """Remove every series that has these agent labels."""
        for counter in self._agent_counters:
            counter.remove_by_labels(dict(zip(AGENT_LABELS, agent, strict=True)))
        for histogram in self._agent_histograms:
            histogram.remove_agent(agent)

    def counter(self, name: str, description: str, *labels: str) -> Counter:
        counter = Counter(f"tracegrade_{name}_total", description, labels, registry=self._registry)
        if "agent" in labels:
            self._agent_counters.append(counter)
        return counter

    def gauge(self, name: str, description: str, *labels: str) -> Gauge:
        return Gauge(f"tracegrade_{name}", description, labels, registry=self._registry)

    def histogram(self, name: str, description: str, bounds: Sequence[float], *labels: str) -> BatchHistogram:
        histogram = BatchHistogram(f"tracegrade_{name}", description, labels, bounds)
        self._registry.register(histogram)
        if "agent" in labels:
            self._agent_histograms.append(histogram)
        return histogram
