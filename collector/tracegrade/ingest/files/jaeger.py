"""Jaeger's JSON, from its UI or its query API. Undoes the mapping that turned OTLP's fields into tags."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct, field

from tracegrade.ingest.files.payload import Warn, key_values
from tracegrade.ingest.otlp.errors import MalformedError


class _Tag(Struct):
    key: str
    type: str = ""
    value: Any = None


class _Log(Struct):
    timestamp: int = 0
    fields: list[_Tag] | None = None


class _Process(Struct, rename="camel"):
    service_name: str | None = None
    tags: list[_Tag] | None = None


class _Reference(Struct):
    trace_id: str = field(name="traceID")
    span_id: str = field(name="spanID")
    kind: str = field(name="refType", default="CHILD_OF")


class _Span(Struct, rename="camel"):
    trace_id: str = field(name="traceID")
    span_id: str = field(name="spanID")
    operation_name: str = ""
    parent_id: str | None = field(name="parentSpanID", default=None)
    references: list[_Reference] | None = None
    start_time: int = 0
    duration: int = 0
    tags: list[_Tag] | None = None
    logs: list[_Log] | None = None
    process_id: str = field(name="processID", default="")
    process: _Process | None = None


class _Trace(Struct):
    spans: list[_Span]
    processes: dict[str, _Process] | None = None


def matches(document: dict[str, Any]) -> bool:
    data = document.get("data", False)
    if data is None or data == []:
        return "errors" in document or len(document) == 1
    first = data[0] if isinstance(data, list) else document
    return isinstance(first, dict) and "spans" in first and ("traceID" in first or "processes" in first)


def requests(document: dict[str, Any], warn: Warn) -> Iterator[dict[str, Any]]:
    if document.get("errors"):
        warn(f"Jaeger reported errors with this export: {str(document['errors'])[:200]}")
    listed = (document["data"] or []) if "data" in document else [document]
    for trace in msgspec.convert(listed, list[_Trace], strict=False):
        yield {"resourceSpans": _resources(trace)}


def _resources(trace: _Trace) -> list[dict[str, Any]]:
    grouped: dict[int, tuple[_Process, dict[tuple[str, str], list[dict[str, Any]]]]] = {}
    for span in trace.spans:
        process = span.process or (trace.processes or {}).get(span.process_id)
        if process is None:
            raise MalformedError(f"a span's process, {span.process_id[:40]!r}, is not among its trace's processes")
        tags = _values(span.tags)
        name, version = (
            str(tags.pop(f"otel.scope.{part}", None) or tags.pop(f"otel.library.{part}", ""))
            for part in ("name", "version")
        )
        _, scopes = grouped.setdefault(id(process), (process, {}))
        scopes.setdefault((name, version), []).append(_span(span, tags))
    return [
        {
            "resource": {"attributes": key_values({**_values(process.tags), "service.name": process.service_name})},
            "scopeSpans": [
                {"scope": {"name": name, "version": version}, "spans": spans}
                for (name, version), spans in scopes.items()
            ],
        }
        for process, scopes in grouped.values()
    ]


def _span(span: _Span, tags: dict[str, Any]) -> dict[str, Any]:
    references = span.references or []
    # A span that only follows from another is linked to it, and is not its child.
    parent = next((r for r in references if r.kind == "CHILD_OF" and r.trace_id == span.trace_id), None)
    code = "ERROR" if tags.pop("error", None) in (True, "true") else "UNSET"
    return {
        # Jaeger drops an id's leading zeros.
        "traceId": span.trace_id.zfill(32),
        "spanId": span.span_id.zfill(16),
        "parentSpanId": parent.span_id.zfill(16) if parent else span.parent_id and span.parent_id.zfill(16),
        "name": span.operation_name,
        "kind": f"SPAN_KIND_{tags.pop('span.kind', 'internal')}".upper(),
        "startTimeUnixNano": span.start_time * 1000,
        "endTimeUnixNano": (span.start_time + span.duration) * 1000,
        "status": {
            "code": f"STATUS_CODE_{tags.pop('otel.status_code', code)}".upper(),
            "message": str(tags.pop("otel.status_description", "")),
        },
        "droppedAttributesCount": tags.pop("otel.dropped_attributes_count", None),
        "droppedEventsCount": tags.pop("otel.dropped_events_count", None),
        "attributes": key_values(tags),
        "events": [_event(log) for log in span.logs or ()],
        "links": [
            {"traceId": r.trace_id.zfill(32), "spanId": r.span_id.zfill(16)} for r in references if r is not parent
        ],
    }


def _event(log: _Log) -> dict[str, Any]:
    fields = _values(log.fields)
    name = str(fields.pop("event", ""))
    return {"name": name, "timeUnixNano": log.timestamp * 1000, "attributes": key_values(fields)}


def _values(tags: list[_Tag] | None) -> dict[str, Any]:
    return {tag.key: _value(tag) for tag in tags or ()}


def _value(tag: _Tag) -> Any:
    """Restore a tag's type. Jaeger writes arrays as JSON text; their keys are plural by OpenTelemetry's convention."""
    text = tag.value
    if not isinstance(text, str):
        return text
    is_typed = tag.type.lower() in ("int64", "float64", "bool")
    if not is_typed and not (tag.key.endswith("s") and text.startswith("[")):
        return text
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return value if is_typed or {type(item) for item in value} in ({str}, {int}, {float}, {bool}) else text
