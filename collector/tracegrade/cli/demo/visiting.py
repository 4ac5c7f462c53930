"""Plays the demo against a service that is already running."""

from __future__ import annotations

import asyncio

import click

from tracegrade.cli.api_client import call_api
from tracegrade.cli.demo.story import play
from tracegrade.cli.demo.target import Target
from tracegrade.cli.options import authorization
from tracegrade.cli.sending.sender import Endpoint, Sender
from tracegrade.cli.terminal import console
from tracegrade.ingest.files.notes import Notes, to_stderr
from tracegrade.regression.report import RegressionList
from tracegrade.service.access.tokens import READ, REVIEW, SEND


def visit(otlp_url: str, web_url: str, seconds: float) -> None:
    send_headers, read_headers = authorization(SEND), authorization(READ, REVIEW)
    endpoint = Endpoint(otlp_url, send_headers)
    # The SDK's exporter would only log a wrong address or token, so both ports are tried first.
    Sender(endpoint, Notes(to_stderr)).check()
    call_api(web_url, "/api/v1/regressions", RegressionList)
    click.echo(
        f"A simulated support agent is sending to {endpoint.url}\n"
        f"A bad release ships halfway through the {seconds:g} s. Ctrl-C stops the demo.\n",
        err=True,
    )
    asyncio.run(play(console(), Target(endpoint.url, web_url, send_headers, read_headers), seconds))
