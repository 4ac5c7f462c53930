"""Splits an export request into chunks: what it holds of one trace, from one service."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError
from msgspec.structs import replace
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, ScopeLogs
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

from tracegrade.ingest.otlp.envelope import Envelope, MessageT, repair_text
from tracegrade.ingest.otlp.errors import MalformedError
from tracegrade.ingest.otlp.item_limit import MAX_ITEMS, UNCHECKED_BYTES, check_protobuf, too_many_items
from tracegrade.ingest.otlp.spans import (
    NO_SPAN,
    Span,
    SpanEvent,
    is_local_root,
    read_log,
    read_resource,
    read_spans_of,
    service_name,
)
from tracegrade.text import counted

if TYPE_CHECKING:
    from tracegrade.store.inbox import EncodedGroup

EVALUATION_EVENT = "gen_ai.evaluation.result"
_EVALUATION_EVENT_BYTES = EVALUATION_EVENT.encode()
_NO_TRACE = bytes(16)
# Every trace from one process has the same resource.
_resource_of = lru_cache(maxsize=8)(read_resource)


class Signal(StrEnum):
    """A kind of telemetry that is received."""

    TRACES = "traces"
    LOGS = "logs"


class Rejection(StrEnum):
    """Why one item of a request was not kept. The sender is told."""

    UNDECODABLE = "undecodable"
    BAD_TRACE_ID = "bad_trace_id"
    BAD_SPAN_ID = "bad_span_id"
    BAD_PARENT_ID = "bad_parent_id"
    TRACE_TOO_LARGE = "trace_too_large"


_EXPLANATIONS = {
    Rejection.UNDECODABLE: "could not be decoded",
    Rejection.BAD_TRACE_ID: "had a trace id that is not 16 bytes, or is all zeros",
    Rejection.BAD_SPAN_ID: "had a span id that is not 8 bytes, or is all zeros",
    Rejection.BAD_PARENT_ID: "had a parent span id that is not 8 bytes",
    Rejection.TRACE_TOO_LARGE: "would take a trace over limits.trace_spans or limits.trace_bytes",
}


@dataclass(slots=True)
class Chunk:
    """What one request holds of one trace, from one service."""

    trace_id: bytes
    service: str | None
    signal: Signal
    groups: list[EncodedGroup] = field(default_factory=list)
    has_root: bool = False
    truncated: bool = False
    """A value in it was shortened."""


@dataclass(slots=True)
class Export:
    """One request's chunks, with counts of what was accepted, rejected and truncated."""

    signal: Signal
    chunks: list[Chunk] = field(default_factory=list)
    accepted: int = 0
    rejected: Counter[Rejection] = field(default_factory=Counter)
    first_error: str | None = None
    values_cut: int = 0
    evaluations: list[tuple[bytes, SpanEvent]] = field(default_factory=list)
    """Others' evaluation events, each with its trace id, which is empty if it has none."""
    scores_refused: list[str] = field(default_factory=list)
    """Why some of them were not kept."""

    @property
    def error_message(self) -> str:
        """What the sender is told about rejected items and truncated values."""
        noun = "span" if self.signal is Signal.TRACES else "log record"
        counts = "; ".join(f"{counted(n, noun)} {_EXPLANATIONS[why]}" for why, n in self.rejected.items())
        item_errors = f"{counts} ({self.first_error})" if self.first_error else counts
        truncated = self.values_cut and f"{self.values_cut} of the values were too long, and only their start was kept"
        refused = self.scores_refused
        scores = refused and f"{counted(len(refused), 'evaluation event')} could not be used ({refused[0]})"
        return "; ".join(each for each in (item_errors, truncated, scores) if each)


def split_request(body: bytes, signal: Signal) -> Export:
    """Check and group a protobuf request's items. Log records that cannot hold an agent's content are left out."""
    export = Export(signal)
    chunks: dict[tuple[bytes, str | None], Chunk] = {}
    split = _spans_by_trace if signal is Signal.TRACES else _logs_by_trace
    for service, resource, scope, scoped in _scope_groups(body, signal):
        by_trace, rooted = split(_decoded(scoped, export, together=len(body) <= UNCHECKED_BYTES), export)
        for trace_id, kept in by_trace.items():
            chunk = chunks.get((trace_id, service))
            if chunk is None:
                chunk = chunks[trace_id, service] = Chunk(trace_id, service, signal)
            chunk.groups.append((resource, scope, kept))
            chunk.has_root |= trace_id in rooted
    export.chunks = list(chunks.values())
    if signal is Signal.TRACES and _EVALUATION_EVENT_BYTES in body:
        export.evaluations = [(chunk.trace_id, each) for chunk in export.chunks for each in _scores_on_spans(chunk)]
    return export


def read_spans(groups: Iterable[EncodedGroup]) -> list[Span]:
    return [span for resource, scope, items in groups for span in read_spans_of(_resource_of(resource), scope, items)]


def read_logs(groups: Iterable[EncodedGroup]) -> list[SpanEvent]:
    return [read_log(item) for _, _, items in groups for item in items]


def _scope_groups(body: bytes, signal: Signal) -> Iterator[tuple[str | None, bytes, bytes, Any]]:
    """Yield the service, the encoded resource and scope, and the envelope of each scope in a request."""
    request = ExportTraceServiceRequest if signal is Signal.TRACES else ExportLogsServiceRequest
    check_protobuf(body, request.DESCRIPTOR)
    try:
        resources = Envelope.FromString(body).resources
        remaining = _remaining_after(resources, MAX_ITEMS)
        for resourced in resources:
            remaining = _remaining_after(resourced.scopes, remaining)
            resource = _validated(Resource, resourced.resource)
            service = service_name(read_resource(resource))
            for scoped in resourced.scopes:
                remaining = _remaining_after(scoped.items, remaining)
                yield service, resource, _validated(InstrumentationScope, scoped.scope), scoped
    except DecodeError:
        hint = "; it looks like JSON, which needs Content-Type: application/json" if body[:1] == b"{" else ""
        raise MalformedError(f"the body is not an OTLP {signal} request in protobuf{hint}") from None


def _remaining_after(listed: Sized, remaining: int) -> int:
    if len(listed) > remaining:
        raise too_many_items()
    return remaining - len(listed)


def _validated(kind: type[Resource | InstrumentationScope], encoded: bytes) -> bytes:
    """Return an encoded resource or scope, with any invalid UTF-8 repaired. Raises DecodeError."""
    try:
        kind.FromString(encoded)
    except DecodeError:
        return repair_text(kind, encoded).SerializeToString()
    return encoded


def _decoded(scoped: Any, export: Export, *, together: bool) -> Iterable[tuple[Any, bytes]]:
    """Return a scope's items, decoded and encoded. Decoding them `together` is quicker, but takes more memory."""
    items, is_spans = scoped.items[:], export.signal is Signal.TRACES
    if together:
        with contextlib.suppress(DecodeError):
            encoded = scoped.SerializeToString()
            if is_spans:
                return zip(trace_pb2.ScopeSpans.FromString(encoded).spans, items, strict=True)
            return zip(ScopeLogs.FromString(encoded).log_records, items, strict=True)
    return _each_decoded(trace_pb2.Span, items, export) if is_spans else _each_decoded(LogRecord, items, export)


def _each_decoded(kind: type[MessageT], items: Iterable[bytes], export: Export) -> Iterator[tuple[MessageT, bytes]]:
    decode = kind.FromString
    for item in items:
        try:
            yield decode(item), item
        except DecodeError:
            try:
                repaired = repair_text(kind, item)
            except DecodeError:
                export.rejected[Rejection.UNDECODABLE] += 1
            else:
                yield repaired, repaired.SerializeToString()


def _spans_by_trace(
    items: Iterable[tuple[trace_pb2.Span, bytes]], export: Export
) -> tuple[dict[bytes, list[bytes]], set[bytes]]:
    """Return the valid spans by trace id, and the ids of the traces whose local root is among them."""
    by_trace: dict[bytes, list[bytes]] = defaultdict(list)
    rooted = set()
    for span, item in items:
        trace_id, span_id, parent_id = span.trace_id, span.span_id, span.parent_span_id
        if len(trace_id) != 16 or trace_id == _NO_TRACE:
            export.rejected[Rejection.BAD_TRACE_ID] += 1
        elif len(span_id) != 8 or span_id == NO_SPAN:
            export.rejected[Rejection.BAD_SPAN_ID] += 1
        elif len(parent_id) not in (0, 8):
            export.rejected[Rejection.BAD_PARENT_ID] += 1
        else:
            by_trace[trace_id].append(item)
            if is_local_root(span, parent_id):
                rooted.add(trace_id)
    export.accepted += sum(map(len, by_trace.values()))
    return by_trace, rooted


def _logs_by_trace(
    items: Iterable[tuple[LogRecord, bytes]], export: Export
) -> tuple[dict[bytes, list[bytes]], set[bytes]]:
    by_trace: dict[bytes, list[bytes]] = {}
    for record, item in items:
        export.accepted += 1
        # The protocol treats an invalid id on a log record as no id, not as an error.
        in_trace = len(record.trace_id) == 16 and record.trace_id != _NO_TRACE
        if _EVALUATION_EVENT_BYTES in item and (event := read_log(item)).name == EVALUATION_EVENT:
            if _is_outside_score(event):
                export.evaluations.append((record.trace_id if in_trace else b"", event))
        elif in_trace and len(record.span_id) == 8 and b"gen_ai." in item:
            by_trace.setdefault(record.trace_id, []).append(item)
    return by_trace, set()


def _scores_on_spans(chunk: Chunk) -> Iterator[SpanEvent]:
    groups = [(b"", b"", [each for each in items if _EVALUATION_EVENT_BYTES in each]) for _, _, items in chunk.groups]
    for span in read_spans(groups):
        for event in span.events:
            if event.name == EVALUATION_EVENT and _is_outside_score(event):
                yield replace(event, span_id=span.span_id)


def _is_outside_score(event: SpanEvent) -> bool:
    """Our own events can come back through a Collector, and an evaluation that ended in error has no score."""
    return "tracegrade.trigger" not in event.attributes and "error.type" not in event.attributes
