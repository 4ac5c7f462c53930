"""Reads trace files, folders and standard input, and tells each format from its content."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from tracegrade.errors import InputError
from tracegrade.ingest.files.census import Census
from tracegrade.ingest.files.notes import Notes, Tell, to_stderr
from tracegrade.ingest.files.payload import Payload
from tracegrade.ingest.files.reading import read_payloads
from tracegrade.ingest.files.sources import Source, find_sources
from tracegrade.ingest.otlp.chunks import Export, Rejection, split_request
from tracegrade.ingest.otlp.errors import MalformedError
from tracegrade.text import counted

__all__ = ["read_exports"]


def read_exports(paths: Iterable[Path], tell: Tell = to_stderr) -> Iterator[Export]:
    """Yield what the files hold, a piece at a time. The path `-` is standard input.

    Whatever was passed over goes to `tell`, a line at a time. Unusable input raises `InputError`.
    """
    idle: list[Source] = []
    idle_census = Census()
    with Notes(tell) as notes:
        found = read_payloads(find_sources(paths, notes), notes)
        for source, pairs in groupby(found, key=lambda pair: pair[0]):
            census = Census()
            for _, payload in pairs:
                export = _split(source, payload)
                if export.rejected:
                    notes.add("rejections", f"{source.at(payload.place)}: {export.complaint}", export.rejected.total())
                if not census.has_agent:
                    census.add(export)
                yield export
            if not census.has_agent:
                idle.append(source)
                idle_census.absorb(census)
    if len(idle) == 1:
        tell(f"{idle[0]} has no agent spans. It holds {idle_census}.")
    elif idle:
        tell(f"{counted(len(idle), 'file')}, such as {idle[0]}, have no agent spans. They hold {idle_census}.")


def _split(source: Source, payload: Payload) -> Export:
    try:
        export = split_request(payload.body, payload.signal)
    except MalformedError as error:
        raise InputError(f"{source.at(payload.place)}: {error}") from None
    if payload.faults:
        export.rejected[Rejection.UNDECODABLE] += len(payload.faults)
        export.first_fault = payload.faults[0]
    return export
