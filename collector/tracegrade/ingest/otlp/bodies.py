"""Reads HTTP bodies within a time limit and a shared allowance of memory."""

from __future__ import annotations

import asyncio

from aiohttp import web

from tracegrade.ingest.otlp.errors import MalformedError, OverloadedError
from tracegrade.ingest.otlp.inflate import too_large
from tracegrade.ingest.otlp.request import BODY_SECONDS, too_slow

_SHARED_BYTES = 128 << 20
_SECONDS_WHEN_CROWDED = 3


class BodyReader:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._room = max(_SHARED_BYTES, limit)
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
                    self._room -= len(piece)
                    if size > self._limit:
                        raise too_large(self._limit)
                    if self._room < 0 and not request.content.at_eof():
                        self._end_slow_ones()
                        raise OverloadedError("too many requests are being received; retry shortly")
                    pieces.append(piece)
            return b"".join(pieces)
        except TimeoutError:
            raise too_slow() from None
        except (ConnectionError, web.RequestPayloadError):
            raise MalformedError("the body is cut short") from None
        finally:
            pieces.clear()  # A refusal's traceback would keep them until the next collection.
            self._room += size
            del self._began[deadline]

    def _end_slow_ones(self) -> None:
        """Otherwise a few stalled clients could keep everyone else out."""
        now = asyncio.get_running_loop().time()
        for deadline, began in self._began.items():
            if now - began > _SECONDS_WHEN_CROWDED and not deadline.expired():
                deadline.reschedule(now)
