"""Peeks at a stream that may be a pipe, decompresses it, and decodes it as text."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO, TextIO, cast

from tracegrade.ingest.files.payload import NotTracesError
from tracegrade.store.compression import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
DECOMPRESSION_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError)

_HEAD_BYTES = 4096
_MAX_COMPRESSION_LAYERS = 4
_PIECE_BYTES = 1 << 20
# Parallel zstd begins with a skippable frame.
_ZSTD_STARTS = (ZSTD_MAGIC, b"\x50\x2a\x4d\x18")
# The zeros that log rotation leaves before a file's first line.
_PADDING = re.compile(rb"\A\0+(?=[^\0]{3}|[^\0]*\Z)")


class _Rewound(io.RawIOBase):
    """A stream with its already-read `head` put back in front."""

    def __init__(self, head: bytes, rest: BinaryIO, on_read: Callable[[int], None] | None) -> None:
        self._head, self._rest, self._on_read = head, rest, on_read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self._head[: len(buffer)] or self._rest.read(len(buffer))
        self._head = self._head[len(piece) :]
        buffer[: len(piece)] = piece
        if self._on_read:
            self._on_read(len(piece))
        return len(piece)


def unpacked(stream: BinaryIO, on_read: Callable[[int], None] | None = None) -> tuple[bytes, BinaryIO]:
    """Return the content's first bytes, and all of it as a stream. `on_read` counts bytes as they were stored."""
    for _ in range(_MAX_COMPRESSION_LAYERS):
        head = stream.read(_HEAD_BYTES)
        stream, on_read = io.BufferedReader(_Rewound(head, stream, on_read), 1 << 16), None
        if head.startswith(b"\x1f\x8b"):
            stream = cast(BinaryIO, gzip.GzipFile(fileobj=stream))
        elif head.startswith(_ZSTD_STARTS):
            stream = cast(BinaryIO, zstd.ZstdFile(stream))
        elif head.startswith((b"PK\x03\x04", b"\xfd7zXZ", b"BZh9")) or head[257:263] in (b"ustar\0", b"ustar "):
            raise NotTracesError("it is an archive; unpack it first")
        else:
            return head, stream
    raise NotTracesError("it is compressed too many times over")


def read_up_to(stream: BinaryIO, size: int) -> bytes:
    """Read in pieces, so that a damaged length reserves no memory."""
    pieces = []
    while size and (piece := stream.read(min(size, _PIECE_BYTES))):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def open_text(head: bytes, stream: BinaryIO) -> TextIO:
    """Decode a stream that begins with `head` as the JSON parser would. Bytes that are not UTF-8 become surrogates."""
    encoding = json.detect_encoding(_PADDING.sub(b"", head))
    return io.TextIOWrapper(stream, encoding, errors="surrogateescape" if "utf-8" in encoding else "replace")
