"""OTLP requests in protobuf: one, or several end to end."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, BinaryIO

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from tracegrade.ingest.files.payload import METRICS_REMARK, BrokenFileError, Payload, Warn
from tracegrade.ingest.files.streams import read_up_to
from tracegrade.ingest.otlp.chunks import Signal
from tracegrade.ingest.otlp.envelope import Envelope

_RESOURCE_TAG = b"\n"
_FIXED64, _BYTES = 1, 2


def is_protobuf(head: bytes) -> bool:
    """Text can begin with a newline too, but lacks the control byte that tags every second field."""
    return head.startswith(_RESOURCE_TAG) and b"\x12" in head


def read_protobuf(stream: BinaryIO, warn: Warn) -> Iterator[Payload]:
    """Yield one resource at a time, since a request is nothing but a row of them."""
    offset = 0
    while tag := stream.read(1):
        place = f"byte {offset}"
        if tag != _RESOURCE_TAG:
            raise BrokenFileError("the protobuf is damaged, or is not OTLP", place)
        prefix, size = _length(stream, place)
        content = read_up_to(stream, size)
        if len(content) < size:
            raise BrokenFileError(f"the protobuf is cut short: {len(content):,} of {size:,} bytes are there", place)
        body = tag + prefix + content
        offset += len(body)
        try:
            signal = _signal(Envelope.FromString(body))
        except DecodeError:
            raise BrokenFileError("the protobuf is damaged, or is not OTLP", place) from None
        if signal:
            yield Payload(signal, body, place)
        else:
            warn(METRICS_REMARK)


def _length(stream: BinaryIO, place: str) -> tuple[bytes, int]:
    prefix, size = b"", 0
    while len(prefix) < 5 and (byte := stream.read(1)):
        size |= (byte[0] & 0x7F) << 7 * len(prefix)
        prefix += byte
        if byte[0] < 0x80:
            return prefix, size
    raise BrokenFileError("the protobuf is damaged or cut short", place)


def _signal(envelope: Any) -> Signal | None:
    """The three signals nest alike, so only their items' fields tell them apart. None means metrics."""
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
