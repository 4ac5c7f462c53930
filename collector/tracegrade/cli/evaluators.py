"""`tracegrade evaluators`."""

from __future__ import annotations

from pathlib import Path

import click

from tracegrade.cli.options import config_option


@click.command(short_help="List the evaluators and their options.")
@click.argument("names", nargs=-1, metavar="[NAME...]")
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print one evaluator per line, its options as JSON Schema.")
def evaluators(names: tuple[str, ...], config_path: Path | None, as_json: bool) -> None:
    """List the evaluators and their options: built in, installed, and named in the config.

    With a NAME, only that one is shown.
    """
    from tracegrade.cli.evaluators_view import describe_evaluators, print_evaluator
    from tracegrade.cli.terminal import console
    from tracegrade.grading.plan import load_config
    from tracegrade.workflows.invocation_json import encode_json

    terminal = console()
    for description in describe_evaluators(load_config(config_path), names):
        if as_json:
            click.echo(encode_json(description))
        else:
            print_evaluator(terminal, description)
