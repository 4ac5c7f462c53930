"""Reads trace files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from tracegrade.errors import InputError
from tracegrade.otlp.chunks import Export, Signal, split_request
from tracegrade.otlp.errors import MalformedError
from tracegrade.otlp.json_encoding import RESOURCE_KEYS, parse_json
from tracegrade.otlp.request import split_json


def read_exports(paths: Iterable[Path]) -> Iterator[Export]:
    """Yield what each file holds: one OTLP request, in protobuf or JSON."""
    for path in paths:
        try:
            yield _read(path.read_bytes())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        except MalformedError as error:
            raise InputError(f"{path}: {error}") from error


def _read(body: bytes) -> Export:
    if body.startswith(b"{"):
        request = parse_json(body)
        is_logs = any(key in request for key in RESOURCE_KEYS[Signal.LOGS])
        return split_json(request, Signal.LOGS if is_logs else Signal.TRACES)
    # The two requests nest alike, but no log record has the ids that a span must have.
    spans = split_request(body, Signal.TRACES)
    return spans if spans.accepted else split_request(body, Signal.LOGS)
