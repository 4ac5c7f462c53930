"""Spans and log records as plain Python values."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

_KNOWS_IF_REMOTE = trace_pb2.SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK
_IS_REMOTE = trace_pb2.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK
_ENTRY_KINDS = (trace_pb2.Span.SPAN_KIND_SERVER, trace_pb2.Span.SPAN_KIND_CONSUMER)
NO_SPAN = bytes(8)
_ERROR = trace_pb2.Status.STATUS_CODE_ERROR


class SpanEvent(Struct, gc=False):
    """A span event, or a log record that belongs to a span. Only log records have a body."""

    name: str
    time: int = 0
    attributes: Mapping[str, Any] = {}
    body: Any = None
    span_id: str = ""


class Span(Struct, gc=False):
    """A decoded span. Ids are hex, times are nanoseconds, and attributes are JSON-safe: bytes and NaN read as None."""

    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    start: int = 0
    end: int = 0
    attributes: Mapping[str, Any] = {}
    events: Sequence[SpanEvent] = ()
    resource: Mapping[str, Any] = {}
    scope: str = ""
    scope_version: str = ""
    kind: int = 0
    local_root: bool = False
    failed: bool = False
    status_message: str = ""
    dropped_attributes: int = 0
    dropped_events: int = 0
    size: int = 0
    """Encoded bytes: of two copies of a span, the larger is the fuller."""


def is_local_root(span: trace_pb2.Span, parent_id: bytes) -> bool:
    """Say whether the span is where its trace enters the service."""
    if not parent_id or parent_id == NO_SPAN:
        return True
    flags = span.flags
    # Older SDKs and trace files carry no flags; there only the kind shows that the parent is remote.
    return bool(flags & _IS_REMOTE) if flags & _KNOWS_IF_REMOTE else span.kind in _ENTRY_KINDS


def read_spans_of(resource: Mapping[str, Any], encoded_scope: bytes, items: Iterable[bytes]) -> list[Span]:
    """Decode spans that share a trace, a resource and a scope."""
    scope, scope_version = _read_scope(encoded_scope)
    spans, trace_id, span = [], "", trace_pb2.Span()
    for encoded in items:
        span.ParseFromString(encoded)  # Reusing one message is cheaper than making each.
        trace_id, parent, events = trace_id or span.trace_id.hex(), span.parent_span_id, span.events
        status = span.status if span.HasField("status") else None
        spans.append(
            Span(
                trace_id,
                span.span_id.hex(),
                parent.hex() if parent and parent != NO_SPAN else None,
                span.name,
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                read_attributes(span.attributes),
                list(map(_read_event, events[:])) if events else [],
                resource,
                scope,
                scope_version,
                span.kind,
                is_local_root(span, parent),
                status is not None and status.code == _ERROR,
                "" if status is None else status.message,
                span.dropped_attributes_count,
                span.dropped_events_count,
                len(encoded),
            )
        )
    return spans


@lru_cache(maxsize=16)
def _read_scope(encoded: bytes) -> tuple[str, str]:
    scope = InstrumentationScope.FromString(encoded)
    return scope.name, scope.version


def _read_event(event: trace_pb2.Span.Event) -> SpanEvent:
    return SpanEvent(event.name, event.time_unix_nano, read_attributes(event.attributes))


def read_log(encoded: bytes) -> SpanEvent:
    record = logs_pb2.LogRecord.FromString(encoded)
    attributes = read_attributes(record.attributes)
    return SpanEvent(
        record.event_name or str(attributes.get("event.name") or ""),
        record.time_unix_nano or record.observed_time_unix_nano,
        attributes,
        read_value(record.body),
        record.span_id.hex(),
    )


def read_resource(encoded: bytes) -> Mapping[str, Any]:
    return read_attributes(Resource.FromString(encoded).attributes)


def service_name(resource: Mapping[str, Any]) -> str | None:
    """Return the service's name, or None for the placeholder that SDKs fill in."""
    name = resource.get("service.name")
    return None if name in (None, "") or str(name).startswith("unknown_service") else str(name)


def read_attributes(pairs: Sequence[KeyValue]) -> dict[str, Any]:
    # Most values are strings, and asking for the string first is cheaper than asking for the type.
    # A slice is cheaper than protobuf's iterator, which ends by raising an exception.
    return {pair.key: (value := pair.value).string_value or value.int_value or read_value(value) for pair in pairs[:]}


def read_value(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind == "kvlist_value":
        return read_attributes(value.kvlist_value.values)
    if kind == "array_value":
        return [read_value(item) for item in value.array_value.values[:]]
    if kind == "double_value":
        return value.double_value if math.isfinite(value.double_value) else None
    return getattr(value, kind) if kind in ("string_value", "int_value", "bool_value") else None
