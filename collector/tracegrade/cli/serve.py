"""`tracegrade serve`."""

from __future__ import annotations

import textwrap
from pathlib import Path

import click

from tracegrade.cli.options import PORT, config_option, store_option
from tracegrade.service.addresses import Addresses, Role


@click.command(context_settings={"auto_envvar_prefix": "TRACEGRADE"})
@config_option
@store_option
@click.option("--host", default=Addresses.host, show_default=True, help="The address to listen on.")
@click.option("--grpc-port", type=PORT, default=Addresses.grpc_port, show_default=True, help="For OTLP over gRPC.")
@click.option("--http-port", type=PORT, default=Addresses.http_port, show_default=True, help="For OTLP over HTTP.")
@click.option("--web-port", type=PORT, default=Addresses.web_port, show_default=True, help="For metrics and the API.")
@click.option(
    "--role",
    type=click.Choice(["all", "receive", "evaluate"]),
    default="all",
    show_default=True,
    help="What this replica does besides serving the web port.",
)
def serve(
    config_path: Path | None, store_url: str, role: Role, host: str, grpc_port: int, http_port: int, web_port: int
) -> None:
    """Receive traces, grade them, and export the scores.

    Each flag can also come from the environment, as TRACEGRADE_STORE or TRACEGRADE_WEB_PORT.
    """
    import asyncio
    import signal

    from tracegrade.logs import configure_logging
    from tracegrade.service.reloading import Reloader
    from tracegrade.service.server import running_service
    from tracegrade.store.migrate import open_store

    configure_logging()
    reloader = Reloader(config_path)
    database = open_store(store_url)

    async def run() -> None:
        stop = asyncio.Event()
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: loop.call_soon_threadsafe(reloader.ask))
        wanted = Addresses(host, grpc_port, http_port, web_port)
        async with running_service(database, reloader, wanted, role) as bound:
            click.echo(_greeting(bound, database.name, role), err=True)
            await stop.wait()

    try:
        asyncio.run(run())
    finally:
        database.close()
    click.echo("tracegrade has stopped.", err=True)


def _greeting(bound: Addresses, store: str, role: Role) -> str:
    if role == "evaluate":
        return f"tracegrade is evaluating.\n\n  Web        {bound.url(bound.web_port)}\n  Store      {store}\n"
    return f"""tracegrade is listening.

  OTLP/gRPC  {bound.url(bound.grpc_port)}
  OTLP/HTTP  {bound.url(bound.http_port)}
  Web        {bound.url(bound.web_port)}
  Metrics    {bound.url(bound.web_port)}/metrics
  Store      {store}

Give your agent this environment:

{textwrap.indent(bound.agent_environment(), "  ")}
"""
