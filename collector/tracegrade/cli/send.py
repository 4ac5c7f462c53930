"""`tracegrade send`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from tracegrade.cli.options import authorization
from tracegrade.service.access.tokens import SEND
from tracegrade.service.addresses import Addresses

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+)=([ -~]*)", re.ASCII)


def _parse_headers(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    matches = [match for header in given if (match := _HEADER.fullmatch(header))]
    if len(matches) < len(given):
        raise click.BadParameter("write it as NAME=VALUE, in printable ASCII")
    return {match[1]: match[2] for match in matches}


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True), metavar="FILE...")
@click.option(
    "--endpoint",
    "url",
    envvar="TRACEGRADE_ENDPOINT",
    default=f"http://{Addresses.host}:{Addresses.http_port}",
    show_default=True,
    metavar="URL",
    help="The service's OTLP/HTTP address.",
)
@click.option(
    "--header",
    "headers",
    multiple=True,
    callback=_parse_headers,
    metavar="NAME=VALUE",
    help="A header to add to each request. Repeatable.",
)
def send(files: tuple[Path, ...], url: str, headers: dict[str, str]) -> None:
    """Send trace files to a running service.

    FILE is a trace file, a folder of them, or - for standard input. Exits 1 if anything was not accepted.
    The token, if the service needs one, comes from TRACEGRADE_SEND_TOKEN.
    """
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    from tracegrade.cli.sending.batches import batched
    from tracegrade.cli.sending.sender import Endpoint, Sender, UndeliveredError
    from tracegrade.ingest.files import read_payloads
    from tracegrade.ingest.files.notes import Notes, to_stderr
    from tracegrade.ingest.files.payload import Payload
    from tracegrade.ingest.files.sources import find_sources
    from tracegrade.ingest.files.summary import describe_counts
    from tracegrade.ingest.otlp.chunks import Signal

    if "authorization" not in map(str.lower, headers):
        headers |= authorization(SEND)
    endpoint = Endpoint(url, headers)
    terminal = Console(stderr=True)
    columns = ("Sending", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    progress = Progress(*columns, console=terminal, transient=True, disable=not terminal.is_terminal)
    notes = Notes(to_stderr)
    sender = Sender(endpoint, notes)
    unreadable: Counter[Signal] = Counter()

    def payloads() -> Iterator[Payload]:
        sources = find_sources(files, notes)
        sender.check()
        sizes = [source.size for source in sources if source.size is not None]
        task = progress.add_task("", total=sum(sizes) if len(sizes) == len(sources) else None)
        for source, payload in read_payloads(sources, notes, lambda size: progress.advance(task, size)):
            if count := len(payload.item_errors):
                unreadable[payload.signal] += count
                notes.add(
                    "rejections", f"{source.at(payload.place)}: left out {count}: {payload.item_errors[0]}", count
                )
            yield payload

    finished = False
    try:
        with notes, progress:
            for batch in batched(payloads()):
                sender.send(batch)
        finished = True
    except UndeliveredError as error:
        raise click.ClickException(str(error)) from None
    finally:
        if not finished and sender.accepted.total():
            to_stderr(f"Stopped after {describe_counts(sender.accepted)}. Sending them again does no harm.")
    click.echo(f"Sent {describe_counts(sender.accepted)} to {endpoint.url}.")
    if lost := sender.rejected + unreadable:
        raise click.ClickException(f"not accepted: {describe_counts(lost)}")
