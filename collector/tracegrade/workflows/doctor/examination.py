"""Examines a store, service by service, and what a running service has refused or dropped."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from prometheus_client import CollectorRegistry

from tracegrade.assembly import CONTENT_REFERENCES
from tracegrade.ingest.otlp.chunks import read_logs, read_spans
from tracegrade.ingest.otlp.spans import read_resource, service_name
from tracegrade.store.database import Database
from tracegrade.store.inbox import Inbox, State
from tracegrade.store.record import Record
from tracegrade.store.record_rows import BATCH_BYTES
from tracegrade.store.regressions import RegressionStore, unwatched
from tracegrade.store.schema import service_key
from tracegrade.store.survey import PartSummary, any_spans_in, latest_parts, latest_records, service_keys
from tracegrade.text import UNKNOWN
from tracegrade.workflows.doctor.evidence import evaluator_counts, evidence_findings, what_arrives
from tracegrade.workflows.doctor.fixes import CONNECT, INLINE_CONTENT, INSTRUMENT, Fixes, fixes_for
from tracegrade.workflows.doctor.prices import price_findings
from tracegrade.workflows.doctor.report import DoctorReport, Finding, Presence, ServiceReport
from tracegrade.workflows.doctor.scores import SCORE_FIX, score_findings
from tracegrade_evals import Need

_MAX_SERVICES = 100
_RECORDS_PER_SERVICE = 200
_PARTS_PER_STATE = 1000
_PARTS_READ = 5
_AGENTS_NAMED = 10


@dataclass
class _Spans:
    """What a few of a service's latest traces hold."""

    service: str | None = None
    scopes: Counter[str] = field(default_factory=Counter)
    names: Counter[str] = field(default_factory=Counter)
    references: set[str] = field(default_factory=set)
    """The attributes that point to content in external storage."""
    found: bool = False


def examine(database: Database) -> DoctorReport:
    parts = latest_parts(database, _PARTS_PER_STATE)
    keys = list(dict.fromkeys([*service_keys(database, _MAX_SERVICES), *parts]))[:_MAX_SERVICES]
    reports = (_examine_service(database, key, parts.get(key, [])) for key in keys)
    services = sorted(filter(None, reports), key=lambda report: (not report.invocations, report.service or ""))
    nothing = [] if services else [Finding("no_traces", "problem", "No traces have arrived", CONNECT)]
    return DoctorReport(services, [*nothing, *_unwatched_findings(database), *score_findings(database)])


def _unwatched_findings(database: Database) -> Iterator[Finding]:
    if agents := unwatched(RegressionStore(database).all_statuses(), time.time()):
        names = ", ".join(
            f"{each.agent or UNKNOWN} in {each.service or UNKNOWN} ({each.environment or UNKNOWN})"
            for each in agents[:_AGENTS_NAMED]
        )
        more = f" and {len(agents) - _AGENTS_NAMED} more" if len(agents) > _AGENTS_NAMED else ""
        fix = "Raise limits.label_sets, of which one service gets a quarter, or take ids out of the agents' names."
        yield Finding("unwatched", "problem", f"Not watched for regressions: {names}{more}", fix)


def _examine_service(database: Database, key: int, parts: Sequence[PartSummary]) -> ServiceReport | None:
    records = latest_records(database, key, _RECORDS_PER_SERVICE)
    agent_parts = [part for part in parts if part.has_agent]
    spans = _read_spans(database, key, (agent_parts or parts)[:_PARTS_READ])
    if not records and not spans.found:
        return None
    service = records[0].invocation.service if records else spans.service
    frameworks = [name for name, _ in Counter(r.invocation.framework for r in records).most_common() if name]
    scopes = [scope for scope, _ in spans.scopes.most_common(6) if scope]
    fixes = fixes_for(frameworks, scopes)
    if spans.references:
        fixes = replace(fixes, content=f"{INLINE_CONTENT} {fixes.content}")
    findings = list(evidence_findings(records, fixes, external=bool(spans.references)))
    findings += price_findings(records)
    findings += _trace_findings(records, agent_parts, spans, fixes)
    if spans.references and any(map(_lacks_content, records)):
        summary = f"Content lies in external storage ({', '.join(sorted(spans.references))}), which is never fetched"
        findings.insert(0, Finding("external_content", "problem", summary, fixes.content))
    if service is None:
        findings.append(Finding("no_service_name", "advice", "The service has no name", "Set OTEL_SERVICE_NAME."))
    arrives = what_arrives(records)
    if agent_parts and spans.names:
        arrives.append(Presence("roots", sum(part.has_root for part in agent_parts), len(agent_parts)))
    findings.sort(key=lambda finding: finding.severity != "problem")
    return ServiceReport(service, len(records), frameworks, scopes, arrives, evaluator_counts(records), findings)


def _lacks_content(record: Record) -> bool:
    invocation = record.invocation
    return None in (invocation.user_text, invocation.final_response) or Need.INSTRUCTIONS in invocation.incomplete


def _read_spans(database: Database, key: int, parts: Sequence[PartSummary]) -> _Spans:
    seen = _Spans()
    before = accumulate((part.size for part in parts), initial=0)
    sample = [part.key for part, size in zip(parts, before, strict=False) if size < BATCH_BYTES]
    for contents in Inbox(database, 0, 0).read(sample).values():
        for resource, _, _ in (*contents.spans(), *contents.logs()):
            if service_key(name := service_name(read_resource(resource))) == key:
                seen.service = name
        for span in read_spans(contents.spans()):
            seen.scopes[span.scope] += 1
            seen.names[span.name] += 1
            for attributes in (span.attributes, *(event.attributes for event in span.events)):
                seen.references |= CONTENT_REFERENCES.intersection(attributes)
        for record in read_logs(contents.logs()):
            seen.references |= CONTENT_REFERENCES.intersection(record.attributes)
    # Logs under another service name than their spans are joined to them, and need no report of their own.
    seen.found = bool(seen.names) or (bool(parts) and not any_spans_in(database, [part.key[0] for part in parts]))
    return seen


def _trace_findings(
    records: Sequence[Record], parts: Sequence[PartSummary], spans: _Spans, fixes: Fixes
) -> Iterator[Finding]:
    if spans.found and not spans.names:
        fix = "Give the TracerProvider an OTLP span exporter too, with the same endpoint as the logs."
        yield Finding("no_spans", "problem", "Log records arrive, but not the spans that they belong to", fix)
        return
    settled = [part for part in parts if part.state is State.SETTLED]
    if rootless := sum(not part.has_root for part in settled):
        summary = f"{rootless} of {len(settled)} traces never got a root, so each waited out idle_seconds"
        yield Finding("no_roots", "problem", summary, fixes.roots)
    if set_aside := [part.key[0].hex() for part in parts if part.state is State.SET_ASIDE]:
        summary = f"{len(set_aside)} traces could not be processed, such as {set_aside[0]}"
        yield Finding("set_aside", "problem", summary, "This is a fault in tracegrade; its log says where.")
    if records:
        return
    if waiting := [part for part in parts if part.state in (State.WAITING, State.LEASED)]:
        summary = f"{len(waiting)} traces are not ready yet; {sum(not p.has_root for p in waiting)} still lack a root"
        fix = "Wait: a trace is graded grace_seconds after its root arrives, or after idle_seconds without one."
        yield Finding("waiting", "advice", summary, fix)
    else:
        names = ", ".join(name for name, _ in spans.names.most_common(4))
        yield Finding("no_agent_spans", "problem", f"Its spans hold no model call or agent turn: {names}", INSTRUMENT)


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
        "For too_late, raise traces.late_seconds. For set_aside, see the service's log.",
    ),
}
_LOST_SCORES = {
    "refused": ("Scores refused", "The reply to each request says what is wrong with its scores."),
    "expired": ("Scores that never found their invocation", SCORE_FIX),
}
_FIX_FOR_REASON = {
    "unauthorized": 'Give the sender the send token: OTEL_EXPORTER_OTLP_HEADERS="authorization=Bearer%20TOKEN".',
    "too_large": "Send smaller batches, or raise limits.request_bytes.",
    "overloaded": "Traces arrive faster than they are graded. Raise workers, add replicas, or lower a sample_rate.",
    "unavailable": "The store could not be used; the service's log says why. Senders were told to retry.",
    "trace_too_large": "Start a trace for each turn, or raise limits.trace_spans or limits.trace_bytes.",
}


def receiver_findings(registry: CollectorRegistry) -> Iterator[Finding]:
    for sample in (sample for family in registry.collect() for sample in family.samples):
        outcome = sample.labels.get("outcome")
        if sample.value and sample.name == "tracegrade_outside_scores_total" and outcome in _LOST_SCORES:
            what, fix = _LOST_SCORES[outcome]
            yield Finding(f"scores_{outcome}", "problem", f"{what} since the start: {sample.value:,.0f}", fix)
        elif sample.value and sample.name in _ADVICE:
            what, fix = _ADVICE[sample.name]
            reason = sample.labels.get("reason", "")
            summary = f"{what} since the start: {sample.value:,.0f}" + (f" ({reason})" if reason else "")
            code = sample.name.removeprefix("tracegrade_").removesuffix("_total")
            yield Finding(code, "problem", summary, _FIX_FOR_REASON.get(reason, fix))
