"""Hands each file to the reader of its format, and words what goes wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from tracegrade.errors import InputError
from tracegrade.ingest.files.framed import is_framed, read_framed
from tracegrade.ingest.files.notes import Notes
from tracegrade.ingest.files.payload import BrokenFileError, NotTracesError, Payload, Warn
from tracegrade.ingest.files.protobuf import is_protobuf, read_protobuf
from tracegrade.ingest.files.sources import Source
from tracegrade.ingest.files.streams import DECOMPRESSION_ERRORS, unpacked
from tracegrade.ingest.files.text import read_text, wide_encoding

_KNOWN = "OTLP protobuf and JSON, Collector files, Jaeger JSON, Tempo exports and the Python SDK's console output"


def read_payloads(
    sources: Sequence[Source], notes: Notes, on_read: Callable[[int], None] | None = None
) -> Iterator[tuple[Source, Payload]]:
    """Yield every request in the files. One empty file is a note, but nothing in any of them is an error."""
    found_any = False
    for source in sources:
        remarks: dict[str, None] = {}
        found = False
        try:
            for payload in _read(source, remarks.setdefault, on_read):
                found = found_any = True
                yield source, payload
        except NotTracesError as error:
            if source.named:
                raise InputError(f"{source} is not a trace file ({error}). tracegrade reads {_KNOWN}.") from None
            notes.add("skips", f"Passed over {source}: not a trace file ({error})")
            continue
        for remark in remarks:
            notes.add("remarks", f"{source}: {remark}")
        if not found:
            if len(sources) == 1:
                raise InputError(f"{source} is empty: it holds no spans or log records")
            notes.add("skips", f"Passed over {source}: empty of spans and log records")
    if not found_any:
        raise InputError(f"no trace files were found. tracegrade reads {_KNOWN}.")


def _read(source: Source, warn: Warn, on_read: Callable[[int], None] | None) -> Iterator[Payload]:
    try:
        with source.open() as file:
            head, stream = unpacked(file, on_read)
            if encoding := wide_encoding(head):
                yield from read_text(stream, encoding, warn)
            elif is_protobuf(head):
                yield from read_protobuf(stream, warn)
            elif is_framed(head):
                yield from read_framed(stream, warn)
            elif b"\0" in head.strip(b"\0") and not head.lstrip(b"\0").startswith(b"{"):
                raise NotTracesError("it is binary, and not OTLP protobuf")
            else:
                yield from read_text(stream, "utf-8", warn)
    except BrokenFileError as error:
        raise InputError(f"{source.at(error.place)}: {error}") from None
    except DECOMPRESSION_ERRORS as error:
        raise InputError(f"{source}: the compressed data is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from None
