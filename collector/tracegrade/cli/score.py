"""`tracegrade score`."""

from __future__ import annotations

from pathlib import Path

import click

from tracegrade.cli.options import config_option


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE...")
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print one invocation per line, as JSON.")
def score(files: tuple[Path, ...], config_path: Path | None, as_json: bool) -> None:
    """Grade trace files, with no service."""
    from tracegrade.cli.score_table import print_scores
    from tracegrade.cli.terminal import console
    from tracegrade.config import load_config
    from tracegrade.files import read_exports
    from tracegrade.invocation_json import encode_json, record_json
    from tracegrade.pipeline.offline import graded_store
    from tracegrade.store.search import Filter, scan

    with graded_store(read_exports(files), load_config(config_path)) as graded:
        records = scan(graded.database, Filter())
        if as_json:
            for record in records:
                click.echo(encode_json(record_json(record)))
        else:
            print_scores(console(), records)
