"""OTLP/JSON requests, as the Collector's file exporter and most home-made exporters write them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tracegrade.ingest.files.payload import METRICS_REMARK, Warn
from tracegrade.ingest.otlp.json_encoding import RESOURCE_KEYS

NAME = "OTLP/JSON"
_METRICS_KEYS = frozenset({"resourceMetrics", "resource_metrics"})
_KEYS = _METRICS_KEYS.union(*RESOURCE_KEYS.values())


def claims(document: dict[str, Any]) -> bool:
    return not _KEYS.isdisjoint(_request(document))


def requests(document: dict[str, Any], warn: Warn) -> Iterator[dict[str, Any]]:
    if not _METRICS_KEYS.isdisjoint(document):
        warn(METRICS_REMARK)
    yield _request(document)


def _request(document: dict[str, Any]) -> dict[str, Any]:
    """Version 3 of Jaeger's API wraps a request in `result`."""
    result = document.get("result")
    return result if isinstance(result, dict) else document
