"""`tracegrade demo`."""

from __future__ import annotations

import os

import click

from tracegrade.cli.options import PORT
from tracegrade.service.addresses import Addresses

_MAX_SECONDS = 7200


@click.command()
@click.option(
    "--seconds",
    type=click.IntRange(1, _MAX_SECONDS),
    default=40,
    show_default=True,
    help="How long the agent works. The bad release ships halfway.",
)
@click.option("--keep-running", is_flag=True, help="Leave the service up afterwards, until Ctrl-C.")
@click.option("--store", "store_url", metavar="URL", help="sqlite:///PATH or postgresql://...  [default: temporary]")
@click.option("--grpc-port", type=PORT, help=f"For OTLP over gRPC.  [default: {Addresses.grpc_port} if free]")
@click.option("--http-port", type=PORT, help=f"For OTLP over HTTP.  [default: {Addresses.http_port} if free]")
@click.option(
    "--web-port", type=PORT, help=f"For the page, the API and metrics.  [default: {Addresses.web_port} if free]"
)
@click.option("--endpoint", metavar="URL", help="Use a running service: its OTLP/HTTP address. Needs --url.")
@click.option("--url", metavar="URL", help="That service's web port.")
def demo(
    seconds: int,
    keep_running: bool,
    store_url: str | None,
    grpc_port: int | None,
    http_port: int | None,
    web_port: int | None,
    endpoint: str | None,
    url: str | None,
) -> None:
    """Watch a simulated agent's scores fall after a bad release.

    It starts a service of its own, unless --endpoint and --url name one. That one's tokens come from
    TRACEGRADE_SEND_TOKEN and TRACEGRADE_READ_TOKEN, and the simulated traffic stays in its store.
    """
    if (endpoint is None) != (url is None):
        raise click.UsageError("--endpoint and --url go together")
    # Before the imports, because OpenTelemetry reads some of its settings as it loads.
    _ignore_exporter_settings()
    if endpoint is not None and url is not None:
        if keep_running or any(given is not None for given in (store_url, grpc_port, http_port, web_port)):
            raise click.UsageError("--keep-running, --store and the ports are for the demo's own service")
        from tracegrade.cli.demo.launch import run_against_service

        run_against_service(endpoint, url, seconds)
        return

    import asyncio
    import contextlib
    import tempfile

    from tracegrade.cli.demo.launch import port_or_any, run_with_own_service
    from tracegrade.service.logs import LEVEL_VARIABLE, configure_logging
    from tracegrade.store.migrate import open_store

    os.environ.setdefault(LEVEL_VARIABLE, "warning")  # Log lines would break up the live view.
    configure_logging()
    wanted = Addresses(
        grpc_port=port_or_any(Addresses.grpc_port) if grpc_port is None else grpc_port,
        http_port=port_or_any(Addresses.http_port) if http_port is None else http_port,
        web_port=port_or_any(Addresses.web_port) if web_port is None else web_port,
    )
    with (
        tempfile.TemporaryDirectory(prefix="tracegrade-demo-") as folder,
        contextlib.closing(open_store(store_url or f"sqlite:///{folder}/demo.db")) as database,
    ):
        asyncio.run(run_with_own_service(database, wanted, seconds, keep_running))


def _ignore_exporter_settings() -> None:
    """Drop the user's OpenTelemetry and proxy settings, which could mute the demo or send it to a real backend."""
    for name in [name for name in os.environ if name.startswith(("OTEL_", "_OTEL_"))]:
        del os.environ[name]
    os.environ["no_proxy"] = "*"
