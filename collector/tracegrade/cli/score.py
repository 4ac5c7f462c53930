"""`tracegrade score`."""

from __future__ import annotations

from pathlib import Path

import click

from tracegrade.cli.options import config_option


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True), metavar="FILE...")
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print one invocation per line, as JSON.")
def score(files: tuple[Path, ...], config_path: Path | None, as_json: bool) -> None:
    """Grade trace files, with no service.

    FILE is a trace file, a folder of them, or - for standard input.
    """
    from itertools import chain

    from tracegrade.cli.score_view import print_scores
    from tracegrade.cli.terminal import console
    from tracegrade.grading.plan import load_config
    from tracegrade.ingest.files import read_exports
    from tracegrade.ingest.files.summary import InputSummary
    from tracegrade.store.filter import Filter
    from tracegrade.store.search import scan
    from tracegrade.text import counted
    from tracegrade.workflows.invocation_json import encode_json, record_json
    from tracegrade.workflows.score import graded_store

    summary = InputSummary()
    with graded_store(summary.watch(read_exports(files)), load_config(config_path)) as graded:
        if graded.unreadable:
            click.echo(f"Passed over {counted(graded.unreadable, 'agent span')} that could not be read.", err=True)
        if graded.set_aside:
            click.echo(f"Set aside {counted(graded.set_aside, 'trace')} that could not be graded.", err=True)
        rest = iter(scan(graded.database, Filter()))
        if (first := next(rest, None)) is None:
            why = f" No span shows an agent's model call, tool call or message. The input holds {summary}."
            click.echo(f"No invocation was found.{why if summary.has_agent and not graded.set_aside else ''}", err=True)
        elif as_json:
            for record in chain([first], rest):
                click.echo(encode_json(record_json(record)))
        else:
            print_scores(console(), chain([first], rest))
