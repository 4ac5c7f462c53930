"""Runs the demo against a service of its own, or against one that is already running."""

from __future__ import annotations

import asyncio
import contextlib
import signal
import socket

import click

from tracegrade.cli.api_client import call_api
from tracegrade.cli.demo.agent import SERVICE, Target
from tracegrade.cli.demo.conversations import HEALTHY
from tracegrade.cli.demo.scenario import run_scenario
from tracegrade.cli.options import authorization
from tracegrade.cli.sending.sender import Endpoint, Sender
from tracegrade.cli.terminal import console
from tracegrade.config import Config
from tracegrade.ingest.files.notes import Notes, to_stderr
from tracegrade.regression.report import RegressionList
from tracegrade.service.access.policy import Policy
from tracegrade.service.access.tokens import READ, REVIEW, SEND
from tracegrade.service.addresses import Addresses
from tracegrade.service.reloading import Reloader
from tracegrade.service.server import running_service
from tracegrade.store.database import Database

_CONFIG = {
    "traces": {"grace_seconds": 0.5},
    "workers": 1,
    "prices": {HEALTHY.model: {"input": 0.5, "output": 2}},
    "evaluators": {"verify_first": {"type": "tool_policy", "before": {"issue_refund": ["verify_user"]}}},
}


def port_or_any(port: int) -> int:
    """Return the port if it is free, else 0."""
    try:
        socket.create_server((Addresses.host, port)).close()
    except OSError:
        return 0
    return port


async def run_with_own_service(database: Database, wanted: Addresses, seconds: float, keep_running: bool) -> None:
    """Start a service and run the demo against it. Return when it is over, or on SIGINT or SIGTERM."""
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    async with running_service(database, Reloader(None, Config.model_validate(_CONFIG)), wanted, Policy()) as bound:
        web_url = bound.url(bound.web_port)
        click.echo(
            f"tracegrade is grading a simulated support agent, at {web_url}\n"
            f"A bad release ships halfway through the {seconds:g} s. Ctrl-C stops the demo.\n",
            err=True,
        )
        scenario = asyncio.create_task(run_scenario(console(), Target(bound.url(bound.http_port), web_url), seconds))
        stopped = asyncio.create_task(stop.wait())
        await asyncio.wait([scenario, stopped], return_when=asyncio.FIRST_COMPLETED)
        scenario.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await scenario
        if stop.is_set():
            return
        if keep_running:
            click.echo(_running_notice(bound, database.name), err=True)
            await stopped
        else:
            click.echo("\nTo look around afterwards: tracegrade demo --keep-running", err=True)


def _running_notice(bound: Addresses, store: str) -> str:
    web_url = bound.url(bound.web_port)
    return f"""
The service is still running. Ctrl-C stops it.

  Overview   {web_url}/
  Failures   {web_url}/invocations?service={SERVICE}&outcome=fail
  Metrics    {web_url}/metrics
  OTLP/gRPC  {bound.url(bound.grpc_port)}
  OTLP/HTTP  {bound.url(bound.http_port)}
  Store      {store}
"""


def run_against_service(otlp_url: str, web_url: str, seconds: float) -> None:
    """Run the demo against a service that is already running."""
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
    asyncio.run(run_scenario(console(), Target(endpoint.url, web_url, send_headers, read_headers), seconds))
