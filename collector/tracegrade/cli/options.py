"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path

import click

config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    envvar="TRACEGRADE_CONFIG",
    metavar="FILE",
    help="A YAML config file.",
)
store_option = click.option(
    "--store",
    "store_url",
    default="sqlite:///tracegrade.db",
    show_default=True,
    envvar="TRACEGRADE_STORE",
    metavar="URL",
    help="sqlite:///PATH or postgresql://...",
)
PORT = click.IntRange(0, 65535)
url_option = click.option(
    "--url",
    envvar="TRACEGRADE_URL",
    default="http://127.0.0.1:9464",
    show_default=True,
    metavar="URL",
    help="The web port of a running service.",
)
