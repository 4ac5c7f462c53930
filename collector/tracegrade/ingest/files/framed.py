"""The Collector file exporter with `format: proto` or `compression: zstd`: each message follows its length."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import BinaryIO

from tracegrade.ingest.files.payload import BrokenFileError, NotTracesError, Payload, Warn
from tracegrade.ingest.files.protobuf import read_protobuf
from tracegrade.ingest.files.streams import DECOMPRESSION_ERRORS, ZSTD_MAGIC, read_up_to, unpacked
from tracegrade.ingest.files.text import read_text

_LENGTH_BYTES = 4


def is_framed(head: bytes) -> bool:
    """A length under 144 MiB begins with a byte that text does not."""
    return head[:1] < b"\t" and head[_LENGTH_BYTES:].startswith((b"\n", b'{"', ZSTD_MAGIC))


def read_framed(stream: BinaryIO, warn: Warn) -> Iterator[Payload]:
    for number in count(1):
        if not (prefix := stream.read(_LENGTH_BYTES)):
            return
        place, size = f"message {number}", int.from_bytes(prefix)
        message = read_up_to(stream, size)
        if len(prefix) < _LENGTH_BYTES or len(message) < size:
            raise BrokenFileError("the file is cut short", place)
        try:
            head, content = unpacked(io.BytesIO(message))
            read = read_text(content, "utf-8", warn) if head.startswith(b"{") else read_protobuf(content, warn)
            for payload in read:
                yield replace(payload, place=place)
        except (BrokenFileError, NotTracesError, *DECOMPRESSION_ERRORS) as error:
            raise BrokenFileError(str(error), place) from None
