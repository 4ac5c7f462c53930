"""OTLP over gRPC."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import grpc

from tracegrade.otlp.chunks import Signal
from tracegrade.otlp.errors import RefusalError
from tracegrade.otlp.grpc_admission import Admission
from tracegrade.otlp.request import Accept, Admit, Request, response_to, status_of

_SERVICES = {
    Signal.TRACES: "opentelemetry.proto.collector.trace.v1.TraceService",
    Signal.LOGS: "opentelemetry.proto.collector.logs.v1.LogsService",
}
_CODES = {code.value[0]: code for code in grpc.StatusCode}


def grpc_receiver(
    accept: Accept, on_refusal: Callable[[RefusalError], None], limit: int, admit: Admit
) -> grpc.aio.Server:
    def handler(signal: Signal) -> grpc.GenericRpcHandler:
        async def export(body: bytes, context: grpc.aio.ServicerContext[Any, Any]) -> bytes:
            try:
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

        methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            "Export": grpc.unary_unary_rpc_method_handler(export)
        }
        return grpc.method_handlers_generic_handler(_SERVICES[signal], methods)

    # With port reuse left on, a second service would silently take half of the spans.
    options = [("grpc.max_receive_message_length", limit), ("grpc.so_reuseport", 0)]
    return grpc.aio.server(
        handlers=[handler(signal) for signal in Signal], interceptors=[Admission(admit, on_refusal)], options=options
    )
