"""Tempo's API, in both versions, and Grafana's download of a trace."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tracegrade.ingest.files.payload import Warn

NAME = "Tempo JSON"


def claims(document: dict[str, Any]) -> bool:
    trace = _trace(document)
    return "resourceSpans" in trace or isinstance(trace.get("batches"), list)


def requests(document: dict[str, Any], warn: Warn) -> Iterator[dict[str, Any]]:
    if document.get("status") in ("PARTIAL", 1):
        warn("Tempo marked this trace PARTIAL, so spans are missing and its scores may be wrong")
    trace = _trace(document)
    yield {"resourceSpans": trace.get("resourceSpans") or trace.get("batches")}


def _trace(document: dict[str, Any]) -> dict[str, Any]:
    trace = document.get("trace")
    return trace if isinstance(trace, dict) else document
