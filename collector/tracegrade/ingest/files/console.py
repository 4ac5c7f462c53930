"""What the Python SDK's console exporters print: a JSON object for each span or log record."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from msgspec import Struct

from tracegrade.ingest.files.payload import Warn, any_value, key_values

OPENING = re.compile(r'\{\s*"name": "(?:[^"\\\n]|\\.)*",\s*"context":|\{\s+"body": ')
"""How a span or a log record begins, which may be in the middle of a line that the program was printing."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_Attributes = dict[str, Any] | None


class _Context(Struct):
    trace_id: str
    span_id: str


class _Event(Struct):
    name: str = ""
    timestamp: datetime | None = None
    attributes: _Attributes = None


class _Link(Struct):
    context: _Context
    attributes: _Attributes = None


class _Status(Struct):
    status_code: str = "UNSET"
    description: str | None = None


class _Span(Struct):
    name: str
    context: _Context
    kind: str = ""
    parent_id: str | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    status: _Status | None = None
    attributes: _Attributes = None
    events: list[_Event] | None = None
    links: list[_Link] | None = None


class _Record(Struct):
    body: Any
    trace_id: str | None
    span_id: str | None
    severity_number: Any = None
    severity_text: str | None = None
    event_name: str | None = None
    timestamp: datetime | None = None
    observed_timestamp: datetime | None = None
    attributes: _Attributes = None


def matches(document: dict[str, Any]) -> bool:
    keys = document.keys()
    return keys >= {"name", "context", "start_time"} or keys >= {"body", "severity_number", "trace_id", "span_id"}


def requests(document: dict[str, Any], warn: Warn) -> Iterator[dict[str, Any]]:
    # Older SDKs print the resource's attributes bare, or as a Python repr that is of no use.
    printed = document.get("resource")
    attributes = printed.get("attributes", printed) if isinstance(printed, dict) else None
    resource = {"attributes": key_values(attributes if isinstance(attributes, dict) else None)}
    if "context" in document:
        spans = [_span(msgspec.convert(document, _Span))]
        yield {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}
    else:
        records = [_record(msgspec.convert(document, _Record))]
        yield {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": records}]}]}


def _span(span: _Span) -> dict[str, Any]:
    status = span.status or _Status()
    return {
        **_ids(span.context),
        "parentSpanId": _hex(span.parent_id),
        "name": span.name,
        "kind": f"SPAN_KIND_{span.kind.removeprefix('SpanKind.')}",
        "startTimeUnixNano": _nanoseconds(span.start_time),
        "endTimeUnixNano": _nanoseconds(span.end_time),
        "status": {"code": f"STATUS_CODE_{status.status_code}", "message": status.description},
        "attributes": key_values(span.attributes),
        "events": [
            {"name": e.name, "timeUnixNano": _nanoseconds(e.timestamp), "attributes": key_values(e.attributes)}
            for e in span.events or ()
        ],
        "links": [{**_ids(link.context), "attributes": key_values(link.attributes)} for link in span.links or ()],
    }


def _record(record: _Record) -> dict[str, Any]:
    return {
        **_ids(record),
        "eventName": record.event_name,
        "timeUnixNano": _nanoseconds(record.timestamp),
        "observedTimeUnixNano": _nanoseconds(record.observed_timestamp),
        "severityNumber": record.severity_number,
        "severityText": record.severity_text,
        "body": any_value(record.body),
        "attributes": key_values(record.attributes),
    }


def _ids(holder: _Context | _Record) -> dict[str, str]:
    return {"traceId": _hex(holder.trace_id), "spanId": _hex(holder.span_id)}


def _hex(printed: str | None) -> str:
    return (printed or "").removeprefix("0x")


def _nanoseconds(time: datetime | None) -> int:
    return 0 if time is None else (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
