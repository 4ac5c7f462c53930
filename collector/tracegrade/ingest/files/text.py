"""Reads the formats that are JSON. Each is a module with `claims(document)` and `requests(document, warn)`."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator
from types import ModuleType
from typing import BinaryIO

import msgspec

from tracegrade.ingest.files import console, jaeger, otlp_json, tempo
from tracegrade.ingest.files.documents import Document, Scanner, Stray
from tracegrade.ingest.files.payload import BrokenFileError, NotTracesError, Payload, Warn
from tracegrade.ingest.otlp.errors import MalformedError
from tracegrade.ingest.otlp.json_encoding import RESOURCE_KEYS, to_protobuf

_FORMATS = (otlp_json, tempo, jaeger, console)
_TRACE_KEY = re.compile(r'"(resource_?(spans|logs)|batches|(?-i:traceID))"\s*:', re.IGNORECASE)
# UTF-32's mark begins with UTF-16's, so it comes first.
_MARKS = (
    ("utf-32", (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)),
    ("utf-16", (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)),
)


def wide_encoding(head: bytes) -> str | None:
    """Return the encoding of a text in UTF-16 or UTF-32."""
    for encoding, marks in _MARKS:
        if head.startswith(marks):
            return encoding
    zeros = bytes(not byte for byte in head[:8])
    return {b"\0\1" * 4: "utf-16-le", b"\1\0" * 4: "utf-16-be"}.get(zeros)


def read_text(stream: BinaryIO, encoding: str, warn: Warn) -> Iterator[Payload]:
    """Only console output may have other text among its documents. Anywhere else, such text is lost data."""
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape" if encoding == "utf-8" else "replace")
    seen: set[ModuleType] = set()
    first_stray = None
    for found in Scanner(text, console.OPENING):
        if isinstance(found, Stray):
            if _TRACE_KEY.search(found.opening) or console.OPENING.match(found.opening):
                raise BrokenFileError(found.cause, f"line {found.line}")
            first_stray = first_stray or found
        elif reader := next((each for each in _FORMATS if each.claims(found.value)), None):
            for payload in _payloads(reader, found, warn):
                seen.add(reader)
                yield payload
        elif found.value and not first_stray:
            keys = ", ".join(repr(key[:30]) for key in list(found.value)[:5])
            first_stray = Stray(found.line, f"a JSON object with the keys {keys} is in no known trace format")
        if first_stray and seen and console not in seen:
            raise BrokenFileError(first_stray.cause, f"line {first_stray.line}")
    if first_stray and not seen:
        raise NotTracesError(f"line {first_stray.line}: {first_stray.cause}")


def _payloads(reader: ModuleType, document: Document, warn: Warn) -> Iterator[Payload]:
    place = f"line {document.line}"
    try:
        for request in reader.requests(document.value, warn):
            for signal, keys in RESOURCE_KEYS.items():
                if any(key in request for key in keys):
                    body, faults = to_protobuf(request, signal)
                    yield Payload(signal, body, place, faults)
    except (MalformedError, msgspec.ValidationError) as error:
        raise BrokenFileError(f"this is not valid {reader.NAME}: {error}", place) from None
    except UnicodeError:
        raise BrokenFileError("a key or a time is not valid Unicode", place) from None
    except RecursionError:
        raise BrokenFileError("a value is nested too deeply", place) from None
