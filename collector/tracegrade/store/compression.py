"""Zstandard, from the standard library where it has it."""

from __future__ import annotations

import sys
import threading

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["zstd"]


_per_thread = threading.local()


def pack(data: bytes) -> bytes:
    # Setting up a compressor costs more than compressing a trace.
    try:
        compressor = _per_thread.compressor
    except AttributeError:
        compressor = _per_thread.compressor = zstd.ZstdCompressor(level=1)
    return bytes(compressor.compress(data, zstd.ZstdCompressor.FLUSH_FRAME))


def unpack(data: bytes) -> bytes:
    return zstd.ZstdDecompressor().decompress(data)
