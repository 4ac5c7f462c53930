"""`tracegrade failures`."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlencode

import click

from tracegrade.cli.options import filter_from, filter_options, url_option


@click.command(short_help="Show the commonest kinds of failure.")
@url_option
@filter_options
@click.option("--limit", type=click.IntRange(1, 500), default=20, show_default=True, help="The most groups to show.")
@click.option("--json", "as_json", is_flag=True, help="Print what /api/v1/failures returns.")
def failures(url: str, limit: int, as_json: bool, **filters: Any) -> None:
    """Group a running service's stored failures by evaluator, code, tool and reason, the largest group first.

    --text, --partial and --min-seconds do not apply.
    """
    from tracegrade.cli.api_client import call_api
    from tracegrade.cli.failures_view import listing
    from tracegrade.workflows.failures import FailureReport
    from tracegrade.workflows.invocation_json import encode_json

    wanted = filter_from(filters)
    given = {name: value for name, value in filters.items() if value not in (None, "", ())}
    query = urlencode({**given, "limit": limit}, doseq=True, errors="replace")
    report = call_api(url, f"/api/v1/failures?{query}", FailureReport)
    click.echo(encode_json(report) if as_json else "\n".join(listing(report, url, given, wanted)))
