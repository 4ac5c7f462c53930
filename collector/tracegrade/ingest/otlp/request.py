"""What both transports do with a request: decode it, and build the response."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from google.rpc import code_pb2, error_details_pb2, status_pb2
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tracegrade.ingest.otlp import errors
from tracegrade.ingest.otlp.chunks import Export, Rejection, Signal, split_request
from tracegrade.ingest.otlp.inflate import inflate
from tracegrade.ingest.otlp.item_limit import check_json
from tracegrade.ingest.otlp.json_encoding import parse_json, to_protobuf
from tracegrade.ingest.otlp.peer import Peer

# Python's exporter gives up after 10 s in all, and at once if it is told to wait longer than that.
RETRY_SECONDS = 1
BODY_SECONDS = 60

_STATUSES: dict[type[errors.RefusalError], tuple[int, int]] = {
    errors.UnauthorizedError: (401, code_pb2.UNAUTHENTICATED),
    errors.MalformedError: (400, code_pb2.INVALID_ARGUMENT),
    errors.TooLargeError: (413, code_pb2.RESOURCE_EXHAUSTED),
    errors.UnsupportedError: (415, code_pb2.INVALID_ARGUMENT),
    errors.OverloadedError: (503, code_pb2.UNAVAILABLE),
    errors.UnavailableError: (503, code_pb2.UNAVAILABLE),
}


@dataclass(frozen=True, slots=True)
class Request:
    """An export request as it was received, still compressed and encoded."""

    signal: Signal
    body: bytes
    is_json: bool = False
    encoding: str = ""

    def decode(self, limit: int) -> Export:
        """Decompress up to `limit` bytes, and split the request into chunks. Raises `RefusalError`."""
        body = inflate(self.body, self.encoding, limit)
        if not self.is_json:
            return split_request(body, self.signal)
        check_json(body)
        return split_json(parse_json(body) if body else {}, self.signal)


Admit = Callable[[Mapping[str, str], Peer], Awaitable[None]]
"""Given a request's headers and its peer, raises a `RefusalError` or lets it pass."""
Accept = Callable[[Request], Awaitable[Export]]
"""Returns once the request is committed, or raises a `RefusalError`."""


def too_slow() -> errors.UnavailableError:
    return errors.UnavailableError("the body came too slowly")


def split_json(request: object, signal: Signal) -> Export:
    body, item_errors = to_protobuf(request, signal)
    export = split_request(body, signal)
    if item_errors:
        export.rejected[Rejection.UNDECODABLE] += len(item_errors)
        export.first_error = item_errors[0]
    return export


def response_to(export: Export) -> Message:
    """Return the OTLP response, with `partial_success` set if anything was rejected or truncated."""
    rejected = export.rejected.total()
    if export.signal is Signal.TRACES:
        spans = ExportTraceServiceResponse()
        if export.error_message:
            spans.partial_success.rejected_spans, spans.partial_success.error_message = rejected, export.error_message
        return spans
    logs = ExportLogsServiceResponse()
    rejected += len(export.scores_refused)
    if export.error_message:
        logs.partial_success.rejected_log_records, logs.partial_success.error_message = rejected, export.error_message
    return logs


def status_of(refusal: errors.RefusalError) -> tuple[int, status_pb2.Status]:
    """Return the HTTP status, and the gRPC one, which is also the HTTP body."""
    http_status, code = _STATUSES[type(refusal)]
    status = status_pb2.Status(code=code, message=str(refusal))
    if code == code_pb2.UNAVAILABLE:
        status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay=Duration(seconds=RETRY_SECONDS)))
    return http_status, status
