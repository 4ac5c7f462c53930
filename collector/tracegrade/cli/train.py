"""`tracegrade train`."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

import click

from tracegrade.cli.options import filter_from, filter_options, store_option
from tracegrade.errors import InputError


@click.command(short_help="Fit a `learned` evaluator to your labels.")
@store_option
@click.option("--from", "source", required=True, metavar="NAME", help="An outside score, an evaluator, or `review`.")
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="The model's file."
)
@filter_options
@click.option(
    "--limit",
    type=click.IntRange(1, 2**31),
    default=20_000,
    show_default=True,
    metavar="N",
    help="The latest N labels.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def train(*, store_url: str, source: str, out: Path, limit: int, as_json: bool, **filters: str | None) -> None:
    """Fit a small model to stored labels, for the `learned` evaluator to grade all traffic with.

    It is cross-validated by conversation. If it is no better than chance, nothing is written and the exit code is 1.
    """
    if find_spec("sklearn") is None:
        raise InputError("training needs scikit-learn: run `pip install scikit-learn`, or `make install` in a checkout")

    from tracegrade.cli.terminal import console
    from tracegrade.cli.train_view import print_report
    from tracegrade.store.migrate import existing_store
    from tracegrade.workflows.invocation_json import encode_json
    from tracegrade.workflows.train import run

    wanted = filter_from(filters)
    with existing_store(store_url, "Nothing was written") as database:
        report = run.train(database, source, wanted, limit, out)
    if as_json:
        click.echo(encode_json(report))
    else:
        print_report(console(), report, wanted, out)
    click.get_current_context().exit(1 if report.refusal else 0)
