"""`tracegrade compare`."""

from __future__ import annotations

import sys
from urllib.parse import urlencode

import click

from tracegrade.cli.options import url_option

_WORSE, _NOT_YET_KNOWN = 1, 3


@click.command(short_help="Say whether B is better than A: two releases, models or periods.")
@click.argument("a")
@click.argument("b")
@url_option
@click.option("--by", type=click.Choice(["release", "model", "period"]), help="What A and B are, if that is not plain.")
@click.option("--service", metavar="NAME", help="Only this service.")
@click.option("--environment", metavar="NAME", help="Only this environment.")
@click.option("--agent", metavar="NAME", help="Only this agent.")
@click.option("--since", metavar="WHEN", help="Only the hours since: 24h, 7d, or an ISO 8601 time.")
@click.option("--until", metavar="WHEN", help="Only those up to then, in the same forms.")
@click.option("--fail-on", type=click.Choice(["latency", "cost"]), multiple=True, help="Also exit 1 if this is worse.")
@click.option(
    "--margin",
    type=click.FloatRange(0, 100, max_open=True),
    metavar="POINTS",
    help="Ignore a drop in quality of up to this many percentage points.",
)
@click.option(
    "--rise-margin", type=click.FloatRange(0), metavar="PERCENT", help="Ignore a rise in latency or cost of up to this."
)
@click.option(
    "--require-decision", is_flag=True, help="Exit 3 while it is not yet known. Equal releases need a --margin to pass."
)
@click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON.")
def compare(url: str, fail_on: tuple[str, ...], require_decision: bool, as_json: bool, **query: object) -> None:
    """Compare two releases, two models, or two periods such as 14d..7d and 7d.., on a running service.

    It exits 1 if B is worse than A on quality, 2 on an error, and otherwise 0.
    """
    from tracegrade.cli.api_client import call_api
    from tracegrade.cli.compare_view import report
    from tracegrade.cli.terminal import console
    from tracegrade.workflows.compare.report import Comparison, Verdict
    from tracegrade.workflows.invocation_json import encode_json

    given = {name: value for name, value in query.items() if value is not None} | {"fail_on": ",".join(fail_on)}
    found = call_api(url, f"/api/v1/compare?{urlencode(given, errors='replace')}", Comparison)
    if as_json:
        click.echo(encode_json(found))
    else:
        console().print(report(found))
    if found.verdict is Verdict.WORSE:
        sys.exit(_WORSE)
    if require_decision and found.verdict is Verdict.NOT_YET_KNOWN:
        if not query["margin"]:
            click.echo("Without --margin, only a B that is clearly better passes.", err=True)
        sys.exit(_NOT_YET_KNOWN)
