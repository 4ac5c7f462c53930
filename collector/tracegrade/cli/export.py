"""`tracegrade export`."""

from __future__ import annotations

from pathlib import Path

import click

from tracegrade.cli.options import config_option, filter_from, filter_options, store_option
from tracegrade.text import printable


@click.command(short_help="Turn stored invocations into test cases.")
@config_option
@store_option
@click.option("--eval-set-id", required=True, metavar="ID", help="Cases go to ID.evalset.json.")
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="The suite's folder."
)
@filter_options
@click.option("--regression", metavar="ID", help="Only those behind this regression.")
@click.option("--reviewed-only", is_flag=True, help="Only cases of which a person reviewed every turn.")
@click.option("--sample", type=click.IntRange(1), metavar="N", help="At most N cases, spread over trajectories.")
@click.option("--seed", type=int, default=0, show_default=True, help="The same seed draws the same sample.")
@click.option("--mask/--no-mask", default=True, show_default=True, help="Replace personal data and secrets.")
@click.option(
    "--keep",
    multiple=True,
    metavar="VALUE",
    help="Do not mask this value of your own, such as '*@acme.com'. Repeatable.",
)
def export(
    *,
    config_path: Path | None,
    store_url: str,
    eval_set_id: str,
    out: Path,
    regression: str | None,
    reviewed_only: bool,
    sample: int | None,
    seed: int,
    mask: bool,
    keep: tuple[str, ...],
    **filters: str | None,
) -> None:
    """Turn stored invocations into an evalset for `gate` and `adk eval`.

    Invocations that failed and were not corrected go to ID_drafts.evalset.json, without the bad answer. Files that
    exist are added to, and your edits are kept.
    """
    from tracegrade.config.loading import read_config
    from tracegrade.store.migrate import existing_store
    from tracegrade.workflows.export.build import build_export, check_set_id
    from tracegrade.workflows.export.selection import select
    from tracegrade.workflows.export.writing import locked, write

    check_set_id(eval_set_id)
    keep += read_config(config_path, validate=lambda _: None).export.keep
    wanted = filter_from(filters)
    with existing_store(store_url, "Nothing was written") as database:
        records = list(select(database, wanted, regression))
        if not records:
            click.echo("No stored invocation matches, so nothing was written.")
            return
        with locked(out):
            built = build_export(
                database,
                records,
                eval_set_id,
                mask=mask,
                keep=keep,
                reviewed_only=reviewed_only,
                sample=sample,
                seed=seed,
                folder=out,
            )
            write(built, out)
    for line in built.summary:
        # The names of tools and arguments come from traces, and could hold a terminal's control codes.
        click.echo(printable(line))
