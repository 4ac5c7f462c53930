"""Reads the binary formats: OTLP protobuf, and the Collector file exporter's length-prefixed messages."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any, BinaryIO

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from tracegrade.ingest.files.json_formats import read_text
from tracegrade.ingest.files.payload import METRICS_WARNING, BrokenFileError, NotTracesError, Payload, Warn
from tracegrade.ingest.files.streams import DECOMPRESSION_ERRORS, ZSTD_MAGIC, open_text, read_up_to, unpacked
from tracegrade.ingest.otlp.chunks import Signal
from tracegrade.ingest.otlp.envelope import Envelope
from tracegrade.ingest.otlp.item_limit import read_varint

_RESOURCE_TAG = b"\n"
_FIRST_RESOURCE = re.compile(rb"(?:\n\0)*+\n")
_MAX_HEADER_BYTES = 6
_FIXED64, _BYTES = 1, 2


def is_protobuf(head: bytes) -> bool:
    """Look for a resource that is not empty, and for a second field's tag, which text that starts alike lacks."""
    return _FIRST_RESOURCE.match(head) is not None and b"\x12" in head


def read_protobuf(stream: BinaryIO, warn: Warn) -> Iterator[Payload]:
    """Yield one resource at a time. A request is only a list of them, so concatenated requests read alike."""
    offset, buffered = 0, b""
    while buffered := buffered + stream.read(_MAX_HEADER_BYTES - len(buffered)):
        place = f"byte {offset}"
        if not buffered.startswith(_RESOURCE_TAG):
            raise BrokenFileError("the protobuf is damaged, or is not OTLP", place)
        try:
            size, start = read_varint(buffered, 1)
        except IndexError:
            raise BrokenFileError("the protobuf is damaged or cut short", place) from None
        end = start + size
        buffered += read_up_to(stream, max(0, end - len(buffered)))
        if (found := len(buffered) - start) < size:
            raise BrokenFileError(f"the protobuf is cut short: {found:,} of {size:,} bytes are there", place)
        body, buffered = buffered[:end], buffered[end:]
        offset += end
        try:
            signal = _signal(Envelope.FromString(body))
        except DecodeError:
            raise BrokenFileError("the protobuf is damaged, or is not OTLP", place) from None
        if signal:
            yield Payload(signal, body, place)
        else:
            warn(METRICS_WARNING)


def _signal(envelope: Any) -> Signal | None:
    """Tell the signal from an item's fields, since all three have the same envelope. None means metrics."""
    for item in (item for scoped in envelope.resources[0].scopes for item in scoped.items):
        try:
            unknown: Any = UnknownFieldSet(Empty.FromString(item))
        except DecodeError:
            continue
        fields = {(field.field_number, field.wire_type): field.data for field in unknown}
        trace_id_or_metric_name = fields.get((1, _BYTES))
        has_start_time = (7, _FIXED64) in fields
        if has_start_time or (len(trace_id_or_metric_name or b""), len(fields.get((2, _BYTES), b""))) == (16, 8):
            return Signal.TRACES
        return None if trace_id_or_metric_name else Signal.LOGS
    return Signal.TRACES


_LENGTH_BYTES = 4


def is_framed(head: bytes) -> bool:
    """Look for a length and then a message. A length under 144 MiB begins with a byte that text does not."""
    return head[:1] < b"\t" and head[_LENGTH_BYTES:].startswith((b"\n", b'{"', ZSTD_MAGIC))


def read_framed(stream: BinaryIO, warn: Warn) -> Iterator[Payload]:
    """Read what the file exporter writes with `format: proto` or `compression: zstd`."""
    for number in count(1):
        if not (prefix := stream.read(_LENGTH_BYTES)):
            return
        place, size = f"message {number}", int.from_bytes(prefix)
        message = read_up_to(stream, size)
        if len(prefix) < _LENGTH_BYTES or len(message) < size:
            raise BrokenFileError("the file is cut short", place)
        try:
            head, content = unpacked(io.BytesIO(message))
            read = read_text(open_text(head, content), warn) if head.startswith(b"{") else read_protobuf(content, warn)
            for payload in read:
                yield replace(payload, place=place)
        except (BrokenFileError, NotTracesError, *DECOMPRESSION_ERRORS) as error:
            raise BrokenFileError(str(error), place) from None
