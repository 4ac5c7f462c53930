"""`tracegrade regressions`."""

from __future__ import annotations

from urllib.parse import quote, urlencode

import click

from tracegrade.cli.options import url_option


@click.command(short_help="Show regressions and their likely causes, or accept one.")
@url_option
@click.option("--service", metavar="NAME", help="Only this service.")
@click.option("--all", "include_ended", is_flag=True, help="Also those that have ended.")
@click.option("--accept", "accepted", metavar="ID", help="End this regression, and take its level as the baseline.")
@click.option("--json", "as_json", is_flag=True, help="Print one regression per line, as JSON.")
def regressions(url: str, service: str | None, include_ended: bool, accepted: str | None, as_json: bool) -> None:
    """Show a running service's active regressions and their likely causes."""
    from tracegrade.cli.api_client import call_api
    from tracegrade.cli.regressions_view import acceptance, overview
    from tracegrade.cli.terminal import console
    from tracegrade.regression.report import BaselineList, RegressionList, RegressionReport
    from tracegrade.workflows.invocation_json import encode_json

    if accepted is not None:
        report = call_api(
            url, f"/api/v1/regressions/{quote(accepted, safe='') or '-'}/accept", RegressionReport, {}, reviewing=True
        )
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
