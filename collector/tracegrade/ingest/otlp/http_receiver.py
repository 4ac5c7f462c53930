"""OTLP over HTTP."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from aiohttp import web
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2

from tracegrade.ingest.otlp.chunks import Signal
from tracegrade.ingest.otlp.errors import MalformedError, OverloadedError, RefusalError, UnsupportedError
from tracegrade.ingest.otlp.inflate import too_large
from tracegrade.ingest.otlp.peer import peer_of
from tracegrade.ingest.otlp.request import (
    BODY_SECONDS,
    RETRY_SECONDS,
    Accept,
    Admit,
    Request,
    response_to,
    status_of,
    too_slow,
)

_JSON = "application/json"
_PROTOBUF = "application/x-protobuf"
# For a connection that is idle or has not finished its headers. Longer than exporters keep an idle one.
_IDLE_SECONDS = 120
_SHARED_BYTES = 128 << 20
_SECONDS_UNDER_PRESSURE = 3


class _BodyReader:
    """Reads request bodies within a size limit, a timeout, and a memory budget that all requests share."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._free_bytes = max(_SHARED_BYTES, limit)
        self._began: dict[asyncio.Timeout, float] = {}

    async def read(self, request: web.Request) -> bytes:
        if (request.content_length or 0) > self._limit:
            raise too_large(self._limit)
        pieces, size = [], 0
        deadline = asyncio.timeout(BODY_SECONDS)
        try:
            async with deadline:
                self._began[deadline] = asyncio.get_running_loop().time()
                async for piece in request.content.iter_any():
                    size += len(piece)
                    self._free_bytes -= len(piece)
                    if size > self._limit:
                        raise too_large(self._limit)
                    if self._free_bytes < 0 and not request.content.at_eof():
                        self._time_out_slow_requests()
                        raise OverloadedError("too many requests are being received; retry shortly")
                    pieces.append(piece)
            return b"".join(pieces)
        except TimeoutError:
            raise too_slow() from None
        except (ConnectionError, web.RequestPayloadError):
            raise MalformedError("the body is cut short") from None
        finally:
            pieces.clear()  # A refusal's traceback would keep them until the next collection.
            self._free_bytes += size
            del self._began[deadline]

    def _time_out_slow_requests(self) -> None:
        """Time out the slow requests now, so that a few stalled clients cannot hold the whole budget."""
        now = asyncio.get_running_loop().time()
        for deadline, began in self._began.items():
            if now - began > _SECONDS_UNDER_PRESSURE and not deadline.expired():
                deadline.reschedule(now)


def http_receiver(
    accept: Accept, on_refusal: Callable[[RefusalError], None], limit: int, admit: Admit
) -> web.Application:
    """Return the application that serves `/v1/traces` and `/v1/logs`. `limit` is a request's size in bytes."""
    bodies = _BodyReader(limit)

    async def export(request: web.Request) -> web.Response:
        try:
            await admit(request.headers, peer_of(request))
            if request.content_type not in (_JSON, _PROTOBUF, "application/protobuf"):
                raise UnsupportedError(f"Content-Type must be {_PROTOBUF} or {_JSON}")
            signal = Signal(request.match_info["signal"])
            encoding = request.headers.get("Content-Encoding", "").strip().lower()
            body = await bodies.read(request)
            accepted = await accept(Request(signal, body, request.content_type == _JSON, encoding))
        except RefusalError as refusal:
            on_refusal(refusal)
            return _reply(request, *status_of(refusal))
        return _reply(request, 200, response_to(accepted))

    async def other_path(request: web.Request) -> web.Response:
        advice = "this port takes POST /v1/traces and POST /v1/logs; for metrics, set OTEL_METRICS_EXPORTER=none"
        status = 405 if request.path.removesuffix("/") in ("/v1/traces", "/v1/logs") else 404
        return _reply(request, status, status_pb2.Status(code=code_pb2.UNIMPLEMENTED, message=advice))

    # Bodies are inflated by `Request.decode`, which stops at the limit and keeps off the event loop.
    app = web.Application(handler_args={"auto_decompress": False, "keepalive_timeout": _IDLE_SECONDS})
    app.router.add_post("/v1/{signal:traces|logs}{slash:/?}", export)
    app.router.add_route("*", "/{path:.*}", other_path)
    return app


def _reply(request: web.Request, status: int, message: Message) -> web.Response:
    headers = {"Retry-After": str(RETRY_SECONDS)} if status == 503 else {}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if request.content_type == _JSON or request.method == "GET":
        body = json_format.MessageToJson(message, indent=None).encode()
        return web.Response(status=status, body=body, content_type=_JSON, headers=headers)
    return web.Response(status=status, body=message.SerializeToString(), content_type=_PROTOBUF, headers=headers)
