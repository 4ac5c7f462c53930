"""Zstandard, from the standard library where it has it."""

from __future__ import annotations

import sys
import threading

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["zstd"]

HEADER_BYTES = 18


class _Compressors(threading.local):
    """One thread's compressors. Making one costs as much as using it."""

    def __init__(self) -> None:
        self.small, self.fast = zstd.ZstdCompressor(level=1), zstd.ZstdCompressor(level=-1)


_compressors = _Compressors()


def pack(data: bytes, *, short_lived: bool = False) -> bytes:
    """Compress the data. If it is `short_lived`, a little more space is spent to save time."""
    compressor = _compressors.fast if short_lived else _compressors.small
    return compressor.compress(data, compressor.FLUSH_FRAME)


def unpacked_size(start: bytes) -> int:
    """Return the size of what was packed, given at least the first `HEADER_BYTES` of the result."""
    return zstd.get_frame_info(start).decompressed_size or 0


def unpack(data: bytes) -> bytes:
    decompressor = zstd.ZstdDecompressor()
    unpacked = decompressor.decompress(data)
    if not decompressor.eof:
        raise zstd.ZstdError("the data ends early")
    return unpacked
