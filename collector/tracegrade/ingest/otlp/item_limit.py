"""Refuses a body with too many items before it is parsed, as tiny items take twenty times their size in memory."""

from __future__ import annotations

from google.protobuf.descriptor import Descriptor

from tracegrade.ingest.otlp.errors import TooLargeError

MAX_ITEMS = 500_000
_MAX_BRACKETS = 4_000_000
UNCHECKED_BYTES = 2 << 20
"""Up to this size, data is safe to parse at once, whatever it holds."""
_ENVELOPE_DEPTH = 2
_FIXED_SIZES = {1: 8, 5: 4}
_VARINT, _DELIMITED = 0, 2


def too_many_items() -> TooLargeError:
    return TooLargeError(f"the request holds over {MAX_ITEMS:,} resources, scopes and items; send smaller batches")


def check_json(body: bytes) -> None:
    if len(body) > _MAX_BRACKETS and body.count(b"{") + body.count(b"[") > _MAX_BRACKETS:
        raise TooLargeError(f"the request holds over {_MAX_BRACKETS:,} objects and lists; send smaller batches")


def check_protobuf(body: bytes, request: Descriptor) -> None:
    """Count the fields of the envelope, and of any item large enough to matter. Damage is left to the parser."""
    if len(body) <= UNCHECKED_BYTES:
        return
    # Each resource and scope has up to two fields besides its list.
    remaining = 3 * MAX_ITEMS
    pending = [(request, 0, len(body), 0)]
    try:
        while pending:
            message, position, end, depth = pending.pop()
            fields = message.fields_by_number
            while position < end:
                tag, position = read_varint(body, position)
                remaining -= 1
                if remaining < 0:
                    raise too_many_items()
                if tag & 7 == _DELIMITED:
                    size, position = read_varint(body, position)
                    if size > UNCHECKED_BYTES or (size and depth < _ENVELOPE_DEPTH):
                        field = fields.get(tag >> 3)
                        if field and field.message_type and (field.is_repeated or size > UNCHECKED_BYTES):
                            pending.append((field.message_type, position, min(position + size, end), depth + 1))
                    position += size
                elif tag & 7 == _VARINT:
                    position = read_varint(body, position)[1]
                else:
                    position += _FIXED_SIZES.get(tag & 7, 0)
    except IndexError:
        return


def read_varint(body: bytes, position: int) -> tuple[int, int]:
    """Return the varint at `position`, and where it ends. Raises IndexError if it is incomplete or too long."""
    value = body[position]
    if value < 0x80:
        return value, position + 1
    value = 0
    for index in range(10):
        value |= (body[position + index] & 0x7F) << 7 * index
        if body[position + index] < 0x80:
            return value, position + index + 1
    raise IndexError
