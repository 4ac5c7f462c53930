"""Reads the JSON formats: OTLP/JSON, Tempo, Jaeger and the console exporter's output."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TextIO

import msgspec

from tracegrade.ingest.files import console, jaeger
from tracegrade.ingest.files.documents import Document, ParseError, Scanner
from tracegrade.ingest.files.payload import METRICS_WARNING, BrokenFileError, NotTracesError, Payload, Warn
from tracegrade.ingest.otlp.errors import MalformedError
from tracegrade.ingest.otlp.json_encoding import RESOURCE_KEYS, to_protobuf

_TRACE_KEY = re.compile(r'"(resource_?(spans|logs)|batches|(?-i:traceID))"\s*:', re.IGNORECASE)
_METRICS_KEYS = frozenset({"resourceMetrics", "resource_metrics"})
_OTLP_KEYS = _METRICS_KEYS.union(*RESOURCE_KEYS.values())


class _Format(NamedTuple):
    """A JSON format: how to recognise one of its documents, and how to turn that into OTLP/JSON requests."""

    name: str
    matches: Callable[[dict[str, Any]], bool]
    requests: Callable[[dict[str, Any], Warn], Iterator[dict[str, Any]]]


def read_text(text: TextIO, warn: Warn) -> Iterator[Payload]:
    """Yield the requests in a text. Text that is no trace is an error, except among console output."""
    seen: set[_Format] = set()
    first_error = None
    for found in Scanner(text, console.OPENING):
        if isinstance(found, ParseError):
            if _TRACE_KEY.search(found.opening) or console.OPENING.match(found.opening):
                raise BrokenFileError(found.cause, f"line {found.line}")
            first_error = first_error or found
        elif reader := next((each for each in _FORMATS if each.matches(found.value)), None):
            for payload in _payloads(reader, found, warn):
                seen.add(reader)
                yield payload
        elif found.value and not first_error:
            keys = ", ".join(repr(key[:30]) for key in list(found.value)[:5])
            first_error = ParseError(found.line, f"a JSON object with the keys {keys} is in no known trace format")
        if first_error and seen and _CONSOLE not in seen:
            raise BrokenFileError(first_error.cause, f"line {first_error.line}")
    if first_error and not seen:
        raise NotTracesError(f"line {first_error.line}: {first_error.cause}")


def _payloads(reader: _Format, document: Document, warn: Warn) -> Iterator[Payload]:
    place = f"line {document.line}"
    try:
        for request in reader.requests(document.value, warn):
            for signal, keys in RESOURCE_KEYS.items():
                if any(key in request for key in keys):
                    body, item_errors = to_protobuf(request, signal)
                    yield Payload(signal, body, place, item_errors)
    except (MalformedError, msgspec.ValidationError) as error:
        raise BrokenFileError(f"this is not valid {reader.name}: {error}", place) from None
    except UnicodeError:
        raise BrokenFileError("a key or a time is not valid Unicode", place) from None
    except RecursionError:
        raise BrokenFileError("a value is nested too deeply", place) from None


def _is_otlp(document: dict[str, Any]) -> bool:
    return not _OTLP_KEYS.isdisjoint(_otlp_request(document))


def _otlp_requests(document: dict[str, Any], warn: Warn) -> Iterator[dict[str, Any]]:
    if not _METRICS_KEYS.isdisjoint(document):
        warn(METRICS_WARNING)
    yield _otlp_request(document)


def _otlp_request(document: dict[str, Any]) -> dict[str, Any]:
    """Return the request, without the `result` wrapper that version 3 of Jaeger's API adds."""
    result = document.get("result")
    return result if isinstance(result, dict) else document


def _is_tempo(document: dict[str, Any]) -> bool:
    """Recognise both versions of Tempo's API, and Grafana's download of a trace."""
    trace = _tempo_trace(document)
    return "resourceSpans" in trace or isinstance(trace.get("batches"), list)


def _tempo_requests(document: dict[str, Any], warn: Warn) -> Iterator[dict[str, Any]]:
    if document.get("status") in ("PARTIAL", 1):
        warn("Tempo marked this trace PARTIAL, so spans are missing and its scores may be wrong")
    trace = _tempo_trace(document)
    yield {"resourceSpans": trace.get("resourceSpans") or trace.get("batches")}


def _tempo_trace(document: dict[str, Any]) -> dict[str, Any]:
    trace = document.get("trace")
    return trace if isinstance(trace, dict) else document


_CONSOLE = _Format("console output", console.matches, console.requests)
_FORMATS = (
    _Format("OTLP/JSON", _is_otlp, _otlp_requests),
    _Format("Tempo JSON", _is_tempo, _tempo_requests),
    _Format("Jaeger JSON", jaeger.matches, jaeger.requests),
    _CONSOLE,
)
