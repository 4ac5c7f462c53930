"""Reads trace files, folders and standard input, and tells each format from its content."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from tracegrade.errors import InputError
from tracegrade.ingest.files.binary import is_framed, is_protobuf, read_framed, read_protobuf
from tracegrade.ingest.files.json_formats import read_text
from tracegrade.ingest.files.notes import Notes, WriteLine, to_stderr
from tracegrade.ingest.files.payload import BrokenFileError, NotTracesError, Payload, Warn
from tracegrade.ingest.files.sources import InputFile, find_sources
from tracegrade.ingest.files.streams import DECOMPRESSION_ERRORS, open_text, unpacked
from tracegrade.ingest.files.summary import InputSummary
from tracegrade.ingest.otlp.chunks import Export, Rejection, split_request
from tracegrade.ingest.otlp.errors import MalformedError
from tracegrade.text import counted

_KNOWN_FORMATS = (
    "OTLP protobuf and JSON, Collector files, Jaeger JSON, Tempo exports and the Python SDK's console output"
)


def read_exports(paths: Iterable[Path], report: WriteLine = to_stderr) -> Iterator[Export]:
    """Yield what the files hold, a piece at a time. The path `-` is standard input.

    Whatever was skipped is reported to `report`, a line at a time. Unusable input raises `InputError`.
    """
    agentless: list[InputFile] = []
    agentless_summary = InputSummary()
    with Notes(report) as notes:
        found = read_payloads(find_sources(paths, notes), notes)
        for source, pairs in groupby(found, key=lambda pair: pair[0]):
            summary = InputSummary()
            for _, payload in pairs:
                export = _split(source, payload)
                if export.rejected:
                    notes.add(
                        "rejections", f"{source.at(payload.place)}: {export.error_message}", export.rejected.total()
                    )
                if not summary.has_agent:
                    summary.add(export)
                yield export
            if not summary.has_agent:
                agentless.append(source)
                agentless_summary.merge(summary)
    if len(agentless) == 1:
        report(f"{agentless[0]} has no agent spans. It holds {agentless_summary}.")
    elif agentless:
        files = counted(len(agentless), "file")
        report(f"{files}, such as {agentless[0]}, have no agent spans. They hold {agentless_summary}.")


def _split(source: InputFile, payload: Payload) -> Export:
    try:
        export = split_request(payload.body, payload.signal)
    except MalformedError as error:
        raise InputError(f"{source.at(payload.place)}: {error}") from None
    if payload.item_errors:
        export.rejected[Rejection.UNDECODABLE] += len(payload.item_errors)
        export.first_error = payload.item_errors[0]
    return export


def read_payloads(
    sources: Sequence[InputFile], notes: Notes, on_read: Callable[[int], None] | None = None
) -> Iterator[tuple[InputFile, Payload]]:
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
                raise InputError(
                    f"{source} is not a trace file ({error}). tracegrade reads {_KNOWN_FORMATS}."
                ) from None
            notes.add("skips", f"Passed over {source}: not a trace file ({error})")
            continue
        for remark in remarks:
            notes.add("remarks", f"{source}: {remark}")
        if not found:
            if len(sources) == 1:
                raise InputError(f"{source} is empty: it holds no spans or log records")
            notes.add("skips", f"Passed over {source}: empty of spans and log records")
    if not found_any:
        raise InputError(f"no trace files were found. tracegrade reads {_KNOWN_FORMATS}.")


def _read(source: InputFile, warn: Warn, on_read: Callable[[int], None] | None) -> Iterator[Payload]:
    try:
        with source.open() as file:
            head, stream = unpacked(file, on_read)
            if is_protobuf(head):
                yield from read_protobuf(stream, warn)
            elif is_framed(head):
                yield from read_framed(stream, warn)
            else:
                text = open_text(head, stream)
                if _is_binary(head.decode(text.encoding, "replace")):
                    raise NotTracesError("it is binary, and not OTLP protobuf")
                yield from read_text(text, warn)
    except BrokenFileError as error:
        raise InputError(f"{source.at(error.place)}: {error}") from None
    except DECOMPRESSION_ERRORS as error:
        raise InputError(f"{source}: the compressed data is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from None


def _is_binary(start: str) -> bool:
    """Say whether a file's start holds zeros other than the padding that a crash leaves around JSON."""
    return "\0" in start.strip("\0") and not start.lstrip("\0\ufeff \r\n").startswith(("{", "["))
