"""`tracegrade rules`."""

from __future__ import annotations

import re
from pathlib import Path

import click

from tracegrade.cli.options import config_option


def _printable(_context: click.Context, _option: click.Parameter, text: str) -> str:
    if not text or not text.isprintable():
        raise click.BadParameter(f"{text!r} is not one line of text")
    return text


def _base_url(context: click.Context, option: click.Parameter, url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#][^\s?#]*", _printable(context, option, url), re.IGNORECASE):
        raise click.BadParameter(f"{url!r} must start with http:// or https://, and hold no space, '?' or '#'")
    return url


def _runbook_url(context: click.Context, option: click.Parameter, url: str | None) -> str | None:
    if url is not None and "#" in _printable(context, option, url):
        raise click.BadParameter(f"{url!r} must hold no '#': each alert adds its own")
    return url


@click.command(short_help="Print the Prometheus rules.")
@config_option
@click.option(
    "--base-url",
    default="http://127.0.0.1:9464",
    show_default=True,
    metavar="URL",
    callback=_base_url,
    help="The web port, as the people who get alerts reach it.",
)
@click.option(
    "--runbook-url",
    metavar="URL",
    callback=_runbook_url,
    help="Another copy of the runbook.  [default: /runbook at --base-url]",
)
@click.option(
    "--job",
    default="tracegrade",
    show_default=True,
    metavar="NAME",
    callback=_printable,
    help="The Prometheus job that scrapes the service.",
)
def rules(config_path: Path | None, base_url: str, runbook_url: str | None, job: str) -> None:
    """Print Prometheus recording and alert rules, with the config's objectives."""
    from tracegrade.grading.plan import load_config
    from tracegrade.metrics.alerts.rule_file import Site, rule_file

    # As bytes, because Prometheus reads UTF-8 whatever the terminal's encoding.
    click.echo(rule_file(load_config(config_path), Site(base_url, runbook_url, job)).encode(), nl=False)
