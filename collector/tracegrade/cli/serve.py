"""`tracegrade serve`."""

from __future__ import annotations

import textwrap
from pathlib import Path

import click

from tracegrade.cli.options import PORT, config_option, store_option
from tracegrade.service.addresses import Addresses


@click.command()
@config_option
@store_option
@click.option("--host", default=Addresses.host, show_default=True, help="The address to listen on.")
@click.option("--grpc-port", type=PORT, default=Addresses.grpc_port, show_default=True, help="For OTLP over gRPC.")
@click.option("--http-port", type=PORT, default=Addresses.http_port, show_default=True, help="For OTLP over HTTP.")
@click.option("--web-port", type=PORT, default=Addresses.web_port, show_default=True, help="For metrics and the API.")
def serve(config_path: Path | None, store_url: str, host: str, grpc_port: int, http_port: int, web_port: int) -> None:
    """Receive traces, grade them, and export the scores."""
    import asyncio
    import signal

    from tracegrade.config import load_config
    from tracegrade.logs import configure_logging
    from tracegrade.service.server import running_service
    from tracegrade.store.migrate import open_store

    configure_logging()
    config = load_config(config_path)
    database = open_store(store_url)

    async def run() -> None:
        stop = asyncio.Event()
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        async with running_service(database, config, Addresses(host, grpc_port, http_port, web_port)) as bound:
            click.echo(_greeting(bound, database.name), err=True)
            await stop.wait()

    try:
        asyncio.run(run())
    finally:
        database.close()
    click.echo("tracegrade has stopped.", err=True)


def _greeting(bound: Addresses, store: str) -> str:
    return f"""tracegrade is listening.

  OTLP/gRPC  {bound.url(bound.grpc_port)}
  OTLP/HTTP  {bound.url(bound.http_port)}
  Web        {bound.url(bound.web_port)}
  Metrics    {bound.url(bound.web_port)}/metrics
  Store      {store}

Give your agent this environment:

{textwrap.indent(bound.agent_environment(), "  ")}
"""
