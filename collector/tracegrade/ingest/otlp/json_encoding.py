"""Turns OTLP/JSON into protobuf.

Protobuf's own JSON parser will not do: it reads hex ids as base64, lets one bad span fail the request, and is
many times slower. Its spellings (base64 ids, enum names, snake_case keys) are accepted too.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache
from typing import Any

from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tracegrade.ingest.otlp.chunks import Signal
from tracegrade.ingest.otlp.envelope import Envelope
from tracegrade.ingest.otlp.errors import MalformedError
from tracegrade.ingest.otlp.item_limit import MAX_ITEMS, too_many_items

RESOURCE_KEYS = {
    Signal.TRACES: ("resourceSpans", "resource_spans"),
    Signal.LOGS: ("resourceLogs", "resource_logs"),
}
_SCOPE_KEYS = {
    Signal.TRACES: ("scopeSpans", "scope_spans", "instrumentationLibrarySpans"),
    Signal.LOGS: ("scopeLogs", "scope_logs", "instrumentationLibraryLogs"),
}
_ITEM_KEYS = {Signal.TRACES: ("spans",), Signal.LOGS: ("logRecords", "log_records")}
_ITEM_TYPES: dict[Signal, type[Message]] = {Signal.TRACES: Span, Signal.LOGS: LogRecord}
_ID_FIELDS = ("trace_id", "span_id", "parent_span_id")
_INVALID_ID = b"?"

_Converter = Callable[[Any], Any]


class _FieldError(ValueError):
    """Names the field but not its value, which may be message content."""


def parse_json(body: bytes) -> Any:
    """Parse a body, replacing invalid UTF-8, so that a character that an SDK split costs only that character."""
    try:
        return json.loads(body.decode("utf-8-sig", errors="replace"))
    except RecursionError:
        raise MalformedError("the JSON is nested too deeply") from None
    except ValueError as error:
        raise MalformedError(f"the body is not valid JSON: {error}") from None


def to_protobuf(request: Any, signal: Signal) -> tuple[bytes, list[str]]:
    """Return the request encoded, and what was wrong with each item that had to be left out."""
    if not isinstance(request, dict):
        raise MalformedError(f"expected a JSON object with {RESOURCE_KEYS[signal][0]}")
    envelope = Envelope()
    item_errors: list[str] = []
    try:
        for resourced in _objects(request, RESOURCE_KEYS[signal]):
            scopes = envelope.resources.add(resource=_encoded(Resource, resourced.get("resource") or {})).scopes
            for scoped in _objects(resourced, _SCOPE_KEYS[signal]):
                scope = scoped.get("scope") or scoped.get("instrumentationLibrary") or {}
                items = scopes.add(scope=_encoded(InstrumentationScope, scope)).items
                for item in _listed(scoped, _ITEM_KEYS[signal]):
                    try:
                        items.append(_encoded(_ITEM_TYPES[signal], item))
                    except _FieldError as error:
                        item_errors.append(str(error))
    except _FieldError as error:
        raise MalformedError(f"the body is not an OTLP {signal} request: {error}") from None
    return envelope.SerializeToString(), item_errors


def _listed(parent: dict[str, Any], keys: tuple[str, ...]) -> list[Any]:
    for key in keys:
        if (found := parent.get(key)) is not None:
            if not isinstance(found, list):
                raise _FieldError(f"{key} must be a list")
            if len(found) > MAX_ITEMS:
                raise too_many_items()
            return found
    return []


def _objects(parent: dict[str, Any], keys: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    for item in _listed(parent, keys):
        if not isinstance(item, dict):
            raise _FieldError(f"{keys[0]} must hold objects")
        yield item


def _encoded(kind: type[Message], value: Any) -> bytes:
    try:
        return kind(**_fields(kind.DESCRIPTOR, value)).SerializeToString()
    except RecursionError:
        raise _FieldError("a value is nested too deeply") from None
    except _FieldError:
        raise
    except (TypeError, ValueError, OverflowError):
        raise _FieldError(f"a number in a {kind.DESCRIPTOR.name} is out of range") from None


def _fields(descriptor: Any, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _FieldError(f"a {descriptor.name} must be an object")
    known = _converters(descriptor)
    converted = {}
    for key, item in value.items():
        if item is not None and key in known:
            name, convert = known[key]
            try:
                converted[name] = convert(item)
            except _FieldError:
                raise
            except (TypeError, ValueError, ArithmeticError):
                raise _FieldError(f"{key} has a value of the wrong type") from None
    return converted


@cache
def _converters(descriptor: Any) -> dict[str, tuple[str, _Converter]]:
    converters = {}
    for field in descriptor.fields:
        convert = _converter(field)
        converters[field.name] = converters[field.json_name] = (
            field.name,
            _each(convert) if field.is_repeated else convert,
        )
    return converters


def _converter(field: Any) -> _Converter:
    if field.message_type:
        return lambda value: _fields(field.message_type, value)
    if field.enum_type:
        numbers = {name: value.number for name, value in field.enum_type.values_by_name.items()}
        return lambda value: numbers.get(value, 0) if isinstance(value, str) and not value.isdigit() else int(value)
    if field.name in _ID_FIELDS:
        return _id
    scalars: dict[int, _Converter] = {
        field.TYPE_STRING: _text,
        field.TYPE_BYTES: base64.b64decode,
        field.TYPE_DOUBLE: float,
        field.TYPE_BOOL: _boolean,
    }
    return scalars.get(field.type, _integer)


def _each(convert: _Converter) -> _Converter:
    def convert_list(values: Any) -> list[Any]:
        if not isinstance(values, list):
            raise TypeError
        return [convert(value) for value in values]

    return convert_list


def _id(value: Any) -> bytes:
    try:
        return base64.b64decode(value, b"-_") if len(value) in (12, 24) and value[-1] == "=" else bytes.fromhex(value)
    except (TypeError, ValueError, LookupError):
        return _INVALID_ID


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _boolean(value: Any) -> bool:
    if value not in (True, False, "true", "false"):
        raise TypeError
    return value in (True, "true")


def _integer(value: Any) -> int:
    if isinstance(value, str) and not value.isdigit():
        # An exponent is legal, but a huge one would take for ever to expand.
        number = Decimal(value)
        if number.adjusted() > 20:
            raise ValueError
        return int(number)
    return int(value)
