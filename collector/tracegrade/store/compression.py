"""Zstandard: `pack` and `unpack` for what is stored, and the standard library's module for streams."""

from __future__ import annotations

import sys
import threading

import zstandard

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["zstd"]

HEADER_BYTES = 18


class _Contexts(threading.local):
    """One thread's contexts. Making one costs as much as using it, and `zstd` cannot reuse a decompressor."""

    def __init__(self) -> None:
        self.small, self.fast = zstandard.ZstdCompressor(level=1), zstandard.ZstdCompressor(level=-1)
        self.decompressor = zstandard.ZstdDecompressor()


_contexts = _Contexts()


def pack(data: bytes, *, short_lived: bool = False) -> bytes:
    """Compress the data. If it is `short_lived`, a little more space is spent to save time."""
    return (_contexts.fast if short_lived else _contexts.small).compress(data)


def unpacked_size(start: bytes) -> int:
    """Return the size of what was packed, given at least the first `HEADER_BYTES` of the result."""
    return zstandard.frame_content_size(start)


def unpack(data: bytes) -> bytes:
    return _contexts.decompressor.decompress(data)
