"""Changes the text in encoded spans and log records. Their ids and times stay as they are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tracegrade.ingest.otlp.chunks import Chunk, Signal

Rewrite = Callable[[str, str], str]
"""Takes a text and the key of the attribute that holds it."""


def rewrite_chunk(chunk: Chunk, rewrite: Rewrite, is_wanted: Callable[[bytes], bool] = bool) -> None:
    """Rewrite every text and integer of the wanted items in place, and drop their binary values and unknown fields."""
    kind = Span if chunk.signal is Signal.TRACES else LogRecord

    def rewritten(kind: Any, encoded: bytes) -> bytes:
        if not is_wanted(encoded):
            return encoded
        message = kind.FromString(encoded)
        message.DiscardUnknownFields()
        _rewrite_message(message, "", rewrite)
        return bytes(message.SerializeToString())

    chunk.groups = [
        (rewritten(Resource, resource), rewritten(InstrumentationScope, scope), [rewritten(kind, i) for i in items])
        for resource, scope, items in chunk.groups
    ]


def _rewrite_message(message: Any, key: str, rewrite: Rewrite) -> None:
    for field, value in message.ListFields():
        if field.message_type:
            for item in value if field.is_repeated else (value,):
                if isinstance(item, KeyValue):
                    _rewrite_value(item.value, item.key, rewrite)
                    if (new := rewrite(item.key, "")) != item.key:
                        item.key = new
                elif isinstance(item, AnyValue):
                    _rewrite_value(item, key, rewrite)
                else:
                    _rewrite_message(item, key, rewrite)
        elif isinstance(value, str) and (new := rewrite(value, key)) != value:
            setattr(message, field.name, new)


def _rewrite_value(value: AnyValue, key: str, rewrite: Rewrite) -> None:
    kind = value.WhichOneof("value")
    if kind in ("string_value", "int_value"):
        text = value.string_value if kind == "string_value" else str(value.int_value)
        if (new := rewrite(text, key)) != text:
            value.string_value = new
    elif kind == "bytes_value":
        value.bytes_value = b""
    else:
        _rewrite_message(value, key, rewrite)
