"""What every file format is converted to, the errors of reading one, and helpers that build OTLP/JSON."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tracegrade.ingest.otlp.chunks import Signal

Warn = Callable[[str], None]
"""Takes a warning about the file being read."""

METRICS_WARNING = "its metrics were passed over"


@dataclass(frozen=True, slots=True)
class Payload:
    """An OTLP request in protobuf."""

    signal: Signal
    body: bytes
    place: str
    """Where it begins, such as `line 3`."""
    item_errors: Sequence[str] = ()
    """What was wrong with each item that could not be encoded."""


class BrokenFileError(Exception):
    """A trace file that cannot be read to its end."""

    def __init__(self, cause: str, place: str = "") -> None:
        super().__init__(cause)
        self.place = place


class NotTracesError(Exception):
    """A file of some other kind."""


def key_values(attributes: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    """Return plain JSON values as a list of OTLP/JSON attributes."""
    return [{"key": key, "value": any_value(value)} for key, value in (attributes or {}).items()]


def any_value(value: Any) -> dict[str, Any]:
    """Return a plain JSON value as an OTLP/JSON `AnyValue`."""
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": value} if -(2**63) <= value < 2**63 else {"stringValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": [any_value(item) for item in value]}}
        case dict():
            return {"kvlistValue": {"values": key_values(value)}}
    return {}
