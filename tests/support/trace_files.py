"""Writes the spans of `tests.support.spans` in the formats that trace files come in."""

import base64
import json

from google.protobuf.json_format import MessageToDict
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.trace import SpanContext, Status, StatusCode

from tests.support import otlp


def protobuf_json(spans):
    return MessageToDict(otlp.traces_message(spans))


def otlp_json(spans):
    request = MessageToDict(otlp.traces_message(spans), use_integers_for_enums=True)
    for item in (s for r in request["resourceSpans"] for scoped in r["scopeSpans"] for s in scoped["spans"]):
        for key in item.keys() & {"traceId", "spanId", "parentSpanId"}:
            item[key] = base64.b64decode(item[key]).hex()
    return request


def json_lines(spans):
    return "".join(json.dumps(otlp_json([span]), ensure_ascii=False) + "\n" for span in spans)


def framed(*messages):
    return b"".join(len(message).to_bytes(4) + message for message in messages)


def jaeger(spans):
    listed = [
        {
            "traceID": span.trace_id.lstrip("0"),
            "spanID": span.span_id.lstrip("0"),
            "operationName": span.name,
            "references": [{"refType": "CHILD_OF", "traceID": span.trace_id.lstrip("0"), "spanID": span.parent_id}]
            * bool(span.parent_id),
            "startTime": span.start // 1000,
            "duration": (span.end - span.start) // 1000,
            "tags": _tags({**span.attributes, "otel.scope.name": span.scope})
            + _tags({"error": True, "otel.status_description": span.status_message}) * span.failed,
            "logs": [
                {"timestamp": e.time // 1000, "fields": _tags({"event": e.name, **e.attributes})} for e in span.events
            ],
            "processID": "p1",
        }
        for span in spans
    ]
    processes = {"p1": {"serviceName": spans[0].resource["service.name"], "tags": []}}
    return {"data": [{"traceID": spans[0].trace_id, "spans": listed, "processes": processes}], "errors": None}


def _tags(values):
    kinds = {str: "string", int: "int64", bool: "bool", float: "float64"}
    return [
        {"key": key, "type": "string", "value": json.dumps(value)}
        if isinstance(value, list)
        else {"key": key, "type": kinds[type(value)], "value": value}
        for key, value in values.items()
    ]


def console(span):
    """Return what the SDK's own console exporter prints."""

    def context(span_id):
        return span_id and SpanContext(int(span.trace_id, 16), int(span_id, 16), is_remote=False)

    printed = ReadableSpan(
        span.name,
        context(span.span_id),
        context(span.parent_id),
        Resource(span.resource),
        span.attributes,
        [Event(event.name, event.attributes, event.time) for event in span.events],
        status=Status(StatusCode.ERROR, span.status_message) if span.failed else Status(),
        start_time=span.start,
        end_time=span.end,
    )
    return printed.to_json() + "\n"
