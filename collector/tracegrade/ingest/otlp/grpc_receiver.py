"""OTLP over gRPC."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

import grpc

from tracegrade.ingest.otlp.chunks import Signal
from tracegrade.ingest.otlp.errors import RefusalError
from tracegrade.ingest.otlp.inflate import too_large
from tracegrade.ingest.otlp.peer import grpc_peer
from tracegrade.ingest.otlp.request import BODY_SECONDS, Accept, Admit, Request, response_to, status_of, too_slow

_SERVICES = {
    Signal.TRACES: "opentelemetry.proto.collector.trace.v1.TraceService",
    Signal.LOGS: "opentelemetry.proto.collector.logs.v1.LogsService",
}
_CLOCK_SLACK = 0.25
_CODES = {code.value[0]: code for code in grpc.StatusCode}


def grpc_receiver(
    accept: Accept, on_refusal: Callable[[RefusalError], None], limit: int, admit: Admit
) -> grpc.aio.Server:
    """Return a server for the trace and log services, with no port bound. `limit` is a request's size in bytes."""

    def handler(signal: Signal) -> grpc.GenericRpcHandler:
        async def export(_: object, context: grpc.aio.ServicerContext[Any, Any]) -> bytes:
            try:
                headers = {key: value for key, value in context.invocation_metadata() or () if isinstance(value, str)}
                await admit(headers, grpc_peer(context.peer()))
                body = await _read_body(context, limit)
                return response_to(await accept(Request(signal, body))).SerializeToString()
            except RefusalError as refusal:
                on_refusal(refusal)
                _, status = status_of(refusal)
                trailers = [("grpc-status-details-bin", status.SerializeToString())]
                for detail in status.details:
                    # Python's exporter looks for the delay here, not in the status.
                    trailers.append(("google.rpc.retryinfo-bin", detail.value))
                context.set_code(_CODES[status.code])
                context.set_details(status.message)
                context.set_trailing_metadata(tuple(trailers))
                return b""

        # A streaming handler starts before the message arrives, so it can refuse it unread, and count stalled ones.
        methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            "Export": grpc.stream_unary_rpc_method_handler(export)
        }
        return grpc.method_handlers_generic_handler(_SERVICES[signal], methods)

    # Turn port reuse off, or a second service on the port would silently take half of the spans.
    options = [("grpc.max_receive_message_length", limit), ("grpc.so_reuseport", 0)]
    return grpc.aio.server(handlers=[handler(signal) for signal in Signal], options=options)


async def _read_body(context: grpc.aio.ServicerContext[Any, Any], limit: int) -> bytes:
    try:
        async with asyncio.timeout(BODY_SECONDS):
            body = await context.read()
    except TimeoutError:
        raise too_slow() from None
    if isinstance(body, bytes):
        return body
    # gRPC has answered by itself, and does not say why. A sender that gave up early looks like one over the limit.
    seconds_left = context.time_remaining()
    raise too_slow() if seconds_left is not None and seconds_left < _CLOCK_SLACK else too_large(limit)
