"""`tracegrade rescore`."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from tracegrade.cli.options import config_option, store_option
from tracegrade.errors import InputError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _moment(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        if age := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", text):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise click.BadParameter("give an age such as 30m, 24h or 7d, or a time such as 2026-03-01T09:00Z") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _trace_id(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch("[0-9a-fA-F]{32}", text):
        raise click.BadParameter("a trace id is 32 hex digits")
    return text


@click.command()
@config_option
@store_option
@click.option("--service", metavar="NAME", help="Only this service.")
@click.option("--environment", metavar="NAME", help="Only this environment.")
@click.option("--agent", metavar="NAME", help="Only this agent.")
@click.option("--version", metavar="VERSION", help="Only this service version.")
@click.option("--session-id", metavar="ID", help="Only this conversation. Needs --service.")
@click.option("--trace-id", metavar="ID", callback=_trace_id, help="Only this trace.")
@click.option("--evaluator", metavar="NAME", help="Only invocations with a stored result from this evaluator.")
@click.option(
    "--outcome",
    type=click.Choice(["pass", "fail", "skipped", "error"]),
    help="Only invocations with this stored outcome, from --evaluator if that is given.",
)
@click.option("--since", metavar="WHEN", callback=_moment, help="Only those begun since: 24h, 7d, or an ISO 8601 time.")
@click.option("--limit", type=click.IntRange(1, 2**31), metavar="N", help="Only the latest N.")
@click.option("--save", is_flag=True, help="Store the new results. They reach no rate, detector or alert.")
@click.option("--seed-baselines", is_flag=True, help="Have the detectors learn their baselines from the new results.")
@click.option("--slow", is_flag=True, help="Also run judges and local models, outside the daily budget.")
@click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON.")
def rescore(
    *,
    config_path: Path | None,
    store_url: str,
    since: datetime | None,
    limit: int | None,
    save: bool,
    seed_baselines: bool,
    slow: bool,
    as_json: bool,
    **filters: str | None,
) -> None:
    """Try a config on stored traffic, and show which verdicts would change.

    It works beside a running service, and changes nothing unless told to.
    """
    from contextlib import closing

    from tracegrade.cli.rescore_view import overview, with_progress
    from tracegrade.cli.terminal import console
    from tracegrade.config import load_config
    from tracegrade.invocation_json import encode_json
    from tracegrade.rescore import run
    from tracegrade.rescore.regrading import select
    from tracegrade.store.database import StoreUnavailableError
    from tracegrade.store.migrate import open_store
    from tracegrade.store.search import Filter

    wanted = Filter.model_validate(filters)
    if wanted.session_id and not wanted.service:
        raise InputError("--session-id needs --service too")
    if seed_baselines and (wanted.outcome or wanted.session_id or wanted.trace_id):
        raise InputError("--seed-baselines needs a fair sample, so it takes no --outcome, --session-id or --trace-id")
    config = load_config(config_path)
    with closing(open_store(store_url, create=False)) as database:
        records = with_progress(select(database, wanted, since, limit))
        try:
            report = run.rescore(database, config, records, save=save, seed=seed_baselines, slow=slow)
        except StoreUnavailableError as error:
            raise InputError(f"the store {database.name} failed: {error}. It is safe to run this again") from error
    if as_json:
        click.echo(encode_json(report))
    else:
        console().print(overview(report))
