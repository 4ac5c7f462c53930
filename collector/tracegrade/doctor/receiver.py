"""Finds what a running service has had to refuse or drop."""

from __future__ import annotations

from collections.abc import Iterator

from prometheus_client import CollectorRegistry

from tracegrade.doctor.report import Finding

_ADVICE = {
    "tracegrade_requests_refused_total": (
        "requests were refused",
        "The sender's log has each cause. Port 4317 takes gRPC; port 4318 takes http/protobuf or http/json.",
    ),
    "tracegrade_items_rejected_total": (
        "spans or log records were rejected",
        "The sender produces invalid OTLP; the reply to each request says what is wrong.",
    ),
    "tracegrade_spans_unreadable_total": (
        "agent spans were not understood",
        "Check their attributes against the convention that they claim to follow.",
    ),
    "tracegrade_traces_dropped_total": (
        "traces were dropped",
        "For `too_late`, raise `traces.late_seconds`. For `set_aside`, see the service's log.",
    ),
}


def receiver_findings(registry: CollectorRegistry) -> Iterator[Finding]:
    for sample in (sample for family in registry.collect() for sample in family.samples):
        if sample.value and sample.name in _ADVICE:
            what, fix = _ADVICE[sample.name]
            reason = f" ({sample.labels['reason']})" if "reason" in sample.labels else ""
            code = sample.name.removeprefix("tracegrade_").removesuffix("_total")
            yield Finding(code, "problem", f"Since the start, {sample.value:.0f} {what}{reason}", fix)
