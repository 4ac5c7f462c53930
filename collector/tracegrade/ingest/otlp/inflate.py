"""Decompresses a request body, stopping as soon as it passes a limit."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import Any

from tracegrade.ingest.otlp.errors import MalformedError, TooLargeError, UnsupportedError
from tracegrade.store.compression import zstd

# Fed in slices, so that a body of many small frames is not copied once for each.
_SLICE = 1 << 16


def _deflate(body: bytes) -> Any:
    # HTTP's deflate is zlib-wrapped, but some senders leave the wrapper out.
    wrapped = len(body) > 1 and body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
    return zlib.decompressobj(zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS)


_DECOMPRESSORS: dict[str, Callable[[bytes], Any]] = {
    "gzip": lambda _: zlib.decompressobj(zlib.MAX_WBITS | 16),
    "deflate": _deflate,
    "zlib": _deflate,
    "zstd": lambda _: zstd.ZstdDecompressor(),
}


def too_large(limit: int) -> TooLargeError:
    return TooLargeError(f"the request is over the limit of {limit / 2**20:g} MiB; send smaller batches")


def inflate(body: bytes, encoding: str, limit: int) -> bytes:
    if encoding in ("", "identity") or not body:
        return body
    if encoding not in _DECOMPRESSORS:
        raise UnsupportedError(f"Content-Encoding {encoding[:40]!r} is not supported; use gzip, deflate or zstd")
    pieces: list[bytes] = []
    remaining = limit
    decompressor = None
    try:
        for start in range(0, len(body), _SLICE):
            pending = body[start : start + _SLICE]
            while pending:
                decompressor = decompressor or _DECOMPRESSORS[encoding](body)
                pieces.append(decompressor.decompress(pending, remaining + 1))
                remaining -= len(pieces[-1])
                if remaining < 0:
                    raise too_large(limit)
                pending = decompressor.unused_data if decompressor.eof else b""
                if decompressor.eof:
                    decompressor = None
    except (zlib.error, zstd.ZstdError) as error:
        raise MalformedError(f"the body is not valid {encoding}: {error}") from None
    if decompressor:
        raise MalformedError(f"the {encoding} body is cut short")
    return b"".join(pieces)
