"""Finds what a running service has had to refuse or drop."""

from __future__ import annotations

from collections.abc import Iterator

from prometheus_client import CollectorRegistry

from tracegrade.workflows.doctor.report import Finding

_ADVICE = {
    "tracegrade_requests_refused_total": (
        "Requests refused",
        "The sender's log has each cause. Port 4317 takes gRPC; port 4318 takes http/protobuf or http/json.",
    ),
    "tracegrade_items_rejected_total": (
        "Spans or log records rejected",
        "The sender produces invalid OTLP; the reply to each request says what is wrong.",
    ),
    "tracegrade_spans_unreadable_total": (
        "Agent spans not understood",
        "Check their attributes against the convention that they claim to follow.",
    ),
    "tracegrade_traces_dropped_total": (
        "Traces dropped",
        "For `too_late`, raise `traces.late_seconds`. For `set_aside`, see the service's log.",
    ),
}
_FIX_FOR_REASON = {
    "unauthorized": 'Give the sender the send token: OTEL_EXPORTER_OTLP_HEADERS="authorization=Bearer%20TOKEN".',
    "too_large": "Send smaller batches, or raise `limits.request_bytes`.",
    "overloaded": "Traces arrive faster than they are graded. Raise `workers`, add replicas, or lower a `sample_rate`.",
    "unavailable": "The store could not be used; the service's log says why. Senders were told to retry.",
    "trace_too_large": "Start a trace for each turn, or raise `limits.trace_spans` or `limits.trace_bytes`.",
}


def receiver_findings(registry: CollectorRegistry) -> Iterator[Finding]:
    for sample in (sample for family in registry.collect() for sample in family.samples):
        if sample.value and sample.name in _ADVICE:
            what, fix = _ADVICE[sample.name]
            reason = sample.labels.get("reason", "")
            summary = f"{what} since the start: {sample.value:,.0f}" + (f" ({reason})" if reason else "")
            code = sample.name.removeprefix("tracegrade_").removesuffix("_total")
            yield Finding(code, "problem", summary, _FIX_FOR_REASON.get(reason, fix))
