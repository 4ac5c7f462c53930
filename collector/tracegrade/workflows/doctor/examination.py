"""Examines a store, service by service."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tracegrade.ingest.otlp.chunks import read_spans
from tracegrade.ingest.otlp.spans import read_resource, service_name
from tracegrade.store.database import Database
from tracegrade.store.inbox import Inbox, State
from tracegrade.store.record import Record
from tracegrade.store.schema import service_key
from tracegrade.store.survey import PartSummary, any_spans_in, latest_parts, latest_records, service_keys
from tracegrade.workflows.doctor.evidence import evaluator_counts, evidence_findings, what_arrives
from tracegrade.workflows.doctor.report import Arrived, Finding, Report, ServiceReport
from tracegrade.workflows.doctor.settings import CONNECT, INSTRUMENT, Settings, settings_for

_MOST_SERVICES = 100
_RECORDS_PER_SERVICE = 200
_PARTS_PER_STATE = 1000
_PARTS_OPENED = 5


@dataclass
class _Spans:
    """What a few of a service's latest traces hold."""

    service: str | None = None
    scopes: Counter[str] = field(default_factory=Counter)
    names: Counter[str] = field(default_factory=Counter)
    found: bool = False


def examine(database: Database) -> Report:
    parts = latest_parts(database, _PARTS_PER_STATE)
    keys = list(dict.fromkeys([*service_keys(database, _MOST_SERVICES), *parts]))[:_MOST_SERVICES]
    reports = (_examine_service(database, key, parts.get(key, [])) for key in keys)
    services = sorted(filter(None, reports), key=lambda report: (not report.invocations, report.service or ""))
    nothing = [] if services else [Finding("no_traces", "problem", "No traces have arrived", CONNECT)]
    return Report(services, nothing)


def _examine_service(database: Database, key: int, parts: Sequence[PartSummary]) -> ServiceReport | None:
    records = latest_records(database, key, _RECORDS_PER_SERVICE)
    agent_parts = [part for part in parts if part.has_agent]
    spans = _open(database, key, (agent_parts or parts)[:_PARTS_OPENED])
    if not records and not spans.found:
        return None
    service = records[0].invocation.service if records else spans.service
    frameworks = [name for name, _ in Counter(r.invocation.framework for r in records).most_common() if name]
    scopes = [scope for scope, _ in spans.scopes.most_common(6) if scope]
    settings = settings_for(frameworks, scopes)
    findings = [*evidence_findings(records, settings), *_trace_findings(records, agent_parts, spans, settings)]
    if service is None:
        findings.append(Finding("no_service_name", "advice", "The service has no name", "Set OTEL_SERVICE_NAME."))
    arrives = what_arrives(records)
    if agent_parts and spans.names:
        arrives.append(Arrived("roots", sum(part.has_root for part in agent_parts), len(agent_parts)))
    findings.sort(key=lambda finding: finding.severity != "problem")
    return ServiceReport(service, len(records), frameworks, scopes, arrives, evaluator_counts(records), findings)


def _open(database: Database, key: int, parts: Sequence[PartSummary]) -> _Spans:
    seen = _Spans()
    for contents in Inbox(database, 0, 0).read([part.key for part in parts]).values():
        for resource, _, _ in (*contents.spans(), *contents.logs()):
            if service_key(name := service_name(read_resource(resource))) == key:
                seen.service = name
        for span in read_spans(contents.spans()):
            seen.scopes[span.scope] += 1
            seen.names[span.name] += 1
    # Logs under another service name than their spans are joined to them, and need no report of their own.
    seen.found = bool(seen.names) or (bool(parts) and not any_spans_in(database, [part.key[0] for part in parts]))
    return seen


def _trace_findings(
    records: Sequence[Record], parts: Sequence[PartSummary], spans: _Spans, settings: Settings
) -> Iterator[Finding]:
    if spans.found and not spans.names:
        fix = "Give the TracerProvider an OTLP span exporter too, with the same endpoint as the logs."
        yield Finding("no_spans", "problem", "Log records arrive, but not the spans that they belong to", fix)
        return
    settled = [part for part in parts if part.state is State.SETTLED]
    if rootless := sum(not part.has_root for part in settled):
        summary = f"{rootless} of {len(settled)} traces never got a root, so each waited out `idle_seconds`"
        yield Finding("no_roots", "problem", summary, settings.roots)
    if set_aside := [part.key[0].hex() for part in parts if part.state is State.SET_ASIDE]:
        summary = f"{len(set_aside)} traces could not be processed, such as {set_aside[0]}"
        yield Finding("set_aside", "problem", summary, "This is a fault in tracegrade; its log says where.")
    if records:
        return
    if waiting := [part for part in parts if part.state in (State.WAITING, State.LEASED)]:
        summary = f"{len(waiting)} traces are not ready yet; {sum(not p.has_root for p in waiting)} still lack a root"
        fix = "Wait: a trace is graded `grace_seconds` after its root arrives, or after `idle_seconds` without one."
        yield Finding("waiting", "advice", summary, fix)
    else:
        names = ", ".join(name for name, _ in spans.names.most_common(4))
        yield Finding("no_agent_spans", "problem", f"Its spans hold no model call or agent turn: {names}", INSTRUMENT)
