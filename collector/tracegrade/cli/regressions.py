"""`tracegrade regressions`."""

from __future__ import annotations

import sys
from urllib.parse import quote, urlencode

import click

from tracegrade.cli.options import url_option


@click.command(short_help="Show regressions and their likely causes, or accept one.")
@url_option
@click.option("--service", metavar="NAME", help="Only this service.")
@click.option("--all", "include_ended", is_flag=True, help="Also those that have ended.")
@click.option("--accept", "accepted", metavar="ID", help="End this regression, and make its level now the baseline.")
@click.option("--yes", is_flag=True, help="Accept without asking. It asks only at a terminal.")
@click.option("--undo-accept", "restored", metavar="ID", help="Restore this accepted regression, and its baseline.")
@click.option("--json", "as_json", is_flag=True, help="Print one regression per line, as JSON.")
def regressions(
    url: str,
    service: str | None,
    include_ended: bool,
    accepted: str | None,
    yes: bool,
    restored: str | None,
    as_json: bool,
) -> None:
    """Show a running service's active regressions and their likely causes."""
    from tracegrade.cli.api_client import call_api
    from tracegrade.cli.regressions_view import acceptance, acceptance_question, overview, restoration
    from tracegrade.cli.terminal import console
    from tracegrade.regression.report import BaselineList, RegressionList, RegressionReport
    from tracegrade.workflows.invocation_json import encode_json

    if accepted is not None and restored is not None:
        raise click.UsageError("give --accept or --undo-accept, not both")
    if restored is not None:
        report = call_api(url, f"{_path(restored)}/undo-accept", RegressionReport, {}, reviewing=True)
        click.echo(encode_json(report) if as_json else restoration(report))
        return
    if accepted is not None:
        # Ask only a person. A script may have the terminal as its input, but then seldom as its output too.
        if not (yes or as_json) and sys.stdin.isatty() and sys.stdout.isatty():
            report = call_api(url, _path(accepted), RegressionReport)
            if report.active:
                click.confirm(acceptance_question(report), default=True, abort=True)
        report = call_api(url, f"{_path(accepted)}/accept", RegressionReport, {}, reviewing=True)
        click.echo(encode_json(report) if as_json else acceptance(report))
        return
    chosen = urlencode({"service": service or ""})
    state = "" if include_ended else "&active=true"
    found = call_api(url, f"/api/v1/regressions?{chosen}{state}&limit=500", RegressionList).regressions
    if as_json:
        for report in found:
            click.echo(encode_json(report))
    else:
        console().print(overview(found, call_api(url, f"/api/v1/baselines?{chosen}", BaselineList).baselines))


def _path(regression_id: str) -> str:
    return f"/api/v1/regressions/{quote(regression_id, safe='') or '-'}"
