"""Runs the real service for the demo's length."""

from __future__ import annotations

import asyncio
import contextlib
import signal
import socket

import click

from tracegrade.cli.demo.agent import SERVICE
from tracegrade.cli.demo.story import play
from tracegrade.cli.demo.target import Target
from tracegrade.cli.terminal import console
from tracegrade.config import Config
from tracegrade.service.access.policy import Policy
from tracegrade.service.addresses import Addresses
from tracegrade.service.reloading import Reloader
from tracegrade.service.server import running_service
from tracegrade.store.database import Database

_CONFIG = {
    "traces": {"grace_seconds": 0.5},
    "workers": 1,
    "evaluators": {"verify_first": {"type": "tool_policy", "before": {"issue_refund": ["verify_user"]}}},
}


def port_or_any(port: int) -> int:
    """Return the port if it is free, else 0."""
    try:
        socket.create_server((Addresses.host, port)).close()
    except OSError:
        return 0
    return port


async def host_demo(database: Database, wanted: Addresses, seconds: float, keep_running: bool) -> None:
    """Return when the demo is over, or on SIGINT or SIGTERM."""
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
        story = asyncio.create_task(play(console(), Target(bound.url(bound.http_port), web_url), seconds))
        stopped = asyncio.create_task(stop.wait())
        await asyncio.wait([story, stopped], return_when=asyncio.FIRST_COMPLETED)
        story.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await story
        if stop.is_set():
            return
        if keep_running:
            click.echo(_invitation(bound, database.name), err=True)
            await stopped
        else:
            click.echo("\nTo look around afterwards: tracegrade demo --keep-running", err=True)


def _invitation(bound: Addresses, store: str) -> str:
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
