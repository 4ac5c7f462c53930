"""`tracegrade serve`."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tracegrade.cli.options import PORT, config_option, given_tokens, store_option
from tracegrade.errors import InputError
from tracegrade.service.access.policy import host_names, is_loopback
from tracegrade.service.access.tokens import READ, REVIEW, SEND
from tracegrade.service.addresses import Addresses, Role

if TYPE_CHECKING:
    from tracegrade.service.access.policy import Policy

_FILE = click.Path(path_type=Path, readable=False)
_SHORT_TOKEN = 16


@click.command(context_settings={"auto_envvar_prefix": "TRACEGRADE"})
@config_option
@store_option
@click.option("--host", default=Addresses.host, show_default=True, help="The address to listen on.")
@click.option("--grpc-port", type=PORT, default=Addresses.grpc_port, show_default=True, help="For OTLP over gRPC.")
@click.option("--http-port", type=PORT, default=Addresses.http_port, show_default=True, help="For OTLP over HTTP.")
@click.option(
    "--web-port", type=PORT, default=Addresses.web_port, show_default=True, help="For the page, the API and metrics."
)
@click.option(
    "--role",
    type=click.Choice(["all", "receive", "evaluate"]),
    default="all",
    show_default=True,
    help="Take OTLP (receive), grade it (evaluate), or both. Every role serves the web port.",
)
@click.option("--tls-cert", type=_FILE, metavar="FILE", help="A PEM certificate chain. Turns on TLS for every port.")
@click.option("--tls-key", type=_FILE, metavar="FILE", help="Its PEM private key.")
@click.option("--allow-anonymous", is_flag=True, help="Listen beyond loopback even without a send and a read token.")
@click.option(
    "--allowed-host",
    multiple=True,
    metavar="NAME",
    help="A host name that the web port answers to when there is no read token. Repeatable.",
)
def serve(
    config_path: Path | None,
    store_url: str,
    role: Role,
    host: str,
    grpc_port: int,
    http_port: int,
    web_port: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    allow_anonymous: bool,
    allowed_host: tuple[str, ...],
) -> None:
    """Receive traces, grade them, and export the scores.

    Each flag can also come from the environment, such as TRACEGRADE_STORE or TRACEGRADE_WEB_PORT.
    Tokens come only from there: TRACEGRADE_SEND_TOKEN, TRACEGRADE_READ_TOKEN and TRACEGRADE_REVIEW_TOKEN, or the
    same names with _FILE.
    """
    import asyncio
    import gc
    import signal

    gc.disable()  # Imports make many objects and no garbage.
    from tracegrade.assembly.price_table import load_table
    from tracegrade.grading.child_process import preforked
    from tracegrade.service.workers.supervisor import default_worker_count
    from tracegrade_evals.running import warm_up

    if role != "receive":
        # Before forking, so that the workers share what is loaded.
        load_table()
        warm_up()
    gc.freeze()  # Keeps the collector from writing to, and so copying, the pages that the forks share.
    gc.enable()
    # One more than the workers, for slow evaluators.
    click.get_current_context().with_resource(preforked(0 if role == "receive" else default_worker_count() + 1))

    from tracegrade.service.access.certificate import Certificate
    from tracegrade.service.access.policy import Policy
    from tracegrade.service.logs import configure_logging
    from tracegrade.service.memory import tune_memory
    from tracegrade.service.reloading import Reloader
    from tracegrade.service.server import running_service
    from tracegrade.store.migrate import open_store

    configure_logging()
    policy = Policy(given_tokens(SEND), given_tokens(READ), given_tokens(REVIEW), host_names(allowed_host))
    missing = " and ".join(policy.missing_tokens(receiving=role != "evaluate"))
    if missing and not is_loopback(host) and not allow_anonymous:
        raise InputError(
            f"--host {host} listens beyond loopback, where anyone could get in. Set {missing}, "
            "or pass --allow-anonymous if the network is protection enough."
        )
    if bool(tls_cert) != bool(tls_key):
        raise InputError("give both --tls-cert and --tls-key, or neither")
    certificate = Certificate(tls_cert, tls_key) if tls_cert and tls_key else None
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
        async with running_service(database, reloader, wanted, policy, role, certificate) as bound:
            tune_memory()
            _warn_of_weak_protection(policy, bound)
            click.echo(_greeting(bound, database.name, role), err=True)
            await stop.wait()

    try:
        asyncio.run(run())
    finally:
        database.close()
    click.echo("tracegrade has stopped.", err=True)


def _warn_of_weak_protection(policy: Policy, bound: Addresses) -> None:
    tokens = policy.send + policy.web_tokens
    if any(len(token) < _SHORT_TOKEN for token in tokens):
        click.echo(f"Warning: a token is under {_SHORT_TOKEN} characters long, and could be guessed.", err=True)
    if tokens and not bound.tls and not is_loopback(bound.host):
        click.echo("Warning: tokens cross the network unencrypted, unless a proxy or mesh adds TLS.", err=True)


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
