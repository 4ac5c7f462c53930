"""Makes metrics under the project's prefix, in one registry."""

from __future__ import annotations

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge

from tracegrade.metrics.histograms import BatchHistogram

AGENT_LABELS = ("service", "environment", "agent")


class Instruments:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry

    def counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(f"tracegrade_{name}_total", description, labels, registry=self._registry)

    def gauge(self, name: str, description: str, *labels: str) -> Gauge:
        return Gauge(f"tracegrade_{name}", description, labels, registry=self._registry)

    def histogram(self, name: str, description: str, bounds: Sequence[float], *labels: str) -> BatchHistogram:
        histogram = BatchHistogram(f"tracegrade_{name}", description, labels, bounds)
        self._registry.register(histogram)
        return histogram
