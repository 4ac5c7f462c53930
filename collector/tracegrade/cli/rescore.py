"""`tracegrade rescore`."""

from __future__ import annotations

from pathlib import Path

import click

from tracegrade.cli.options import config_option, filter_from, filter_options, store_option
from tracegrade.errors import InputError

_BIASING = ("code", "failure", "outcome", "user_id", "session_id", "trace_id", "tool", "text", "review")


@click.command(short_help="Try a config on stored traffic.")
@config_option
@store_option
@filter_options
@click.option("--limit", type=click.IntRange(1, 2**31), metavar="N", help="Only the latest N.")
@click.option("--save", is_flag=True, help="Store the new results. They reach no rate, detector or alert.")
@click.option("--restore", is_flag=True, help="Undo --save: put back the results that the service gave.")
@click.option("--seed-baselines", is_flag=True, help="Have the detectors learn their baselines from the new results.")
@click.option("--slow", is_flag=True, help="Also run judges and local models, outside the daily budget.")
@click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON.")
def rescore(
    *,
    config_path: Path | None,
    store_url: str,
    limit: int | None,
    save: bool,
    restore: bool,
    seed_baselines: bool,
    slow: bool,
    as_json: bool,
    **filters: str | None,
) -> None:
    """Try a config on stored traffic, and show which verdicts would change.

    It works beside a running service, and writes no result without --save, --restore or --seed-baselines.
    """
    from tracegrade.cli.rescore_view import overview, with_progress
    from tracegrade.cli.terminal import console
    from tracegrade.grading.plan import Plan, load_config
    from tracegrade.store.migrate import existing_store
    from tracegrade.text import counted
    from tracegrade.workflows.invocation_json import encode_json
    from tracegrade.workflows.rescore import restoring, run
    from tracegrade.workflows.rescore.regrading import select

    wanted = filter_from(filters)
    if seed_baselines and (biased := [name for name in _BIASING if filters[name]]):
        raise InputError(f"--seed-baselines needs a fair sample, so it takes no --{biased[0].replace('_', '-')}")
    config = load_config(config_path)
    if restore:
        if save or seed_baselines or slow:
            raise InputError("--restore grades nothing, so it takes no --save, --seed-baselines or --slow")
        with existing_store(store_url, "It is safe to run this again") as database:
            done = restoring.restore(database, select(database, wanted, limit), Plan(config).aggregates)
        click.echo(encode_json(done) if as_json else f"Restored the results of {counted(done.restored, 'invocation')}.")
        if done.not_restored:
            raise click.ClickException(
                f"the service was changing {counted(done.not_restored, 'other')}; run this again"
            )
        return
    with existing_store(store_url, "It is safe to run this again") as database:
        records = with_progress(select(database, wanted, limit))
        report = run.rescore(database, config, records, save=save, seed=seed_baselines, slow=slow)
    if as_json:
        click.echo(encode_json(report))
    else:
        console().print(overview(report))
