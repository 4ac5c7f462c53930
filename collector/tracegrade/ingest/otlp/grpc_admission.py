"""Turns a gRPC sender away on its metadata alone."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

import grpc

from tracegrade.ingest.otlp.errors import RefusalError, UnauthorizedError
from tracegrade.ingest.otlp.request import Admit


class Admission(grpc.aio.ServerInterceptor):
    def __init__(self, admit: Admit, on_refusal: Callable[[RefusalError], None]) -> None:
        self._admit, self._on_refusal = admit, on_refusal

    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], details: grpc.HandlerCallDetails
    ) -> Any:
        try:
            self._admit({key: value for key, value in details.invocation_metadata if isinstance(value, str)})
        except UnauthorizedError as refusal:
            self._on_refusal(refusal)
            cause = str(refusal)
        else:
            return await continuation(details)

        async def refuse(_: object, context: grpc.aio.ServicerContext[Any, Any]) -> None:
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, cause)

        # A streaming handler runs at once; for a unary one, gRPC would first take in the whole message.
        return grpc.stream_unary_rpc_method_handler(refuse)
