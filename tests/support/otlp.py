"""Encodes the spans of `tests.support.spans` as OTLP requests."""

import hashlib

from msgspec.structs import replace
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.spans import RESOURCE, TRACE_ID


def trace_id(name):
    return hashlib.blake2b(str(name).encode(), digest_size=16).hexdigest()


def in_trace(name, spans, *, later=0, **resource):
    """Move spans to the trace of that name, `later` seconds on. `service_version=` sets `service.version`."""
    shift = int(later * 1e9)
    extra = {key.replace("_", "."): value for key, value in resource.items()}
    return [
        replace(
            span,
            trace_id=trace_id(name),
            start=span.start + shift,
            end=span.end and span.end + shift,
            resource={**span.resource, **extra},
        )
        for span in spans
    ]


def traces_message(spans):
    request = ExportTraceServiceRequest()
    lists = {}
    for span in spans:
        origin = (repr(span.resource), span.scope)
        if origin not in lists:
            resourced = request.resource_spans.add(resource={"attributes": _pairs(span.resource)})
            lists[origin] = resourced.scope_spans.add(scope={"name": span.scope}).spans
        lists[origin].add(
            trace_id=bytes.fromhex(span.trace_id),
            span_id=bytes.fromhex(span.span_id),
            parent_span_id=bytes.fromhex(span.parent_id or ""),
            flags=0x300 if span.local_root and span.parent_id else 0x100,
            name=span.name,
            kind=span.kind,
            start_time_unix_nano=span.start,
            end_time_unix_nano=span.end,
            attributes=_pairs(span.attributes),
            events=[
                {"name": e.name, "time_unix_nano": e.time, "attributes": _pairs(e.attributes)} for e in span.events
            ],
            status={"code": 2 if span.failed else 0, "message": span.status_message},
            dropped_attributes_count=span.dropped_attributes,
        )
    return request


def traces(spans):
    return traces_message(spans).SerializeToString()


def logs(records, trace=TRACE_ID, resource=RESOURCE):
    request = ExportLogsServiceRequest()
    listed = request.resource_logs.add(resource={"attributes": _pairs(resource)}).scope_logs.add().log_records
    for record in records:
        listed.add(
            trace_id=bytes.fromhex(trace),
            span_id=bytes.fromhex(record.span_id),
            event_name=record.name,
            observed_time_unix_nano=record.time,
            attributes=_pairs(record.attributes),
            body=_value(record.body),
        )
    return request.SerializeToString()


def _pairs(values):
    return [{"key": key, "value": _value(value)} for key, value in values.items()]


def _value(value):
    if isinstance(value, dict):
        return {"kvlist_value": {"values": _pairs(value)}}
    if isinstance(value, list):
        return {"array_value": {"values": [_value(item) for item in value]}}
    kinds = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value", bytes: "bytes_value"}
    return {} if value is None else {kinds[type(value)]: value}
