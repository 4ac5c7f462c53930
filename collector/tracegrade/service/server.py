"""Starts and stops everything that `serve` runs."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import errno
import functools
import os
import socket
import ssl
import time
from collections.abc import AsyncIterator, Sequence

from aiohttp import web

from tracegrade.config import Config
from tracegrade.errors import InputError
from tracegrade.grading.plan import Plan
from tracegrade.ingest.commit import Ingest
from tracegrade.ingest.otlp.chunks import Export
from tracegrade.ingest.otlp.grpc_receiver import grpc_receiver
from tracegrade.ingest.otlp.http_receiver import http_receiver
from tracegrade.ingest.otlp.request import Request
from tracegrade.metrics.registry import Metrics
from tracegrade.service.access.certificate import Certificate
from tracegrade.service.access.policy import Policy
from tracegrade.service.access.throttle import Throttle
from tracegrade.service.addresses import Addresses, Role
from tracegrade.service.gauges import GaugeRefresher
from tracegrade.service.logs import http_log
from tracegrade.service.maintenance import index_before_start, run_maintenance
from tracegrade.service.reloading import Reloader
from tracegrade.service.web.app import web_app
from tracegrade.service.workers.supervisor import Supervisor
from tracegrade.store.database import Database
from tracegrade.store.leases import revoke_all_leaders
from tracegrade.store.locks import service_lock
from tracegrade.store.part_queue import PartQueue

_DRAIN_SECONDS = 5


@contextlib.asynccontextmanager
async def running_service(
    database: Database,
    reloader: Reloader,
    wanted: Addresses,
    policy: Policy,
    role: Role = "all",
    certificate: Certificate | None = None,
) -> AsyncIterator[Addresses]:
    """Yield the addresses that were bound. On the way out, requests and batches under way are finished."""
    config = reloader.config
    wanted = dataclasses.replace(wanted, tls=bool(certificate), send_token_needed=bool(policy.send))
    tls = certificate.http_context() if certificate else None
    async with contextlib.AsyncExitStack() as stack:
        if database.path:
            stack.enter_context(service_lock(database.path))
            # This is now the only service on the file, so every lease belongs to a dead process.
            PartQueue(database).revoke(time.time())
            revoke_all_leaders(database)
        metrics = Metrics(config.limits.label_sets)
        supervisor = None if role == "receive" else Supervisor(database, config, metrics)
        if supervisor:
            stack.push_async_callback(asyncio.to_thread, supervisor.stop)
        ingest = Ingest(database, config, Plan(config).names)
        stack.push_async_callback(ingest.close)
        gauges = GaugeRefresher(database, lambda: reloader.config, ingest, metrics)

        def reload(new: Config) -> None:
            evaluators = Plan(new).names
            if supervisor:
                supervisor.reload(new)
            ingest.configure_scores(new, evaluators)

        await index_before_start(database)
        periodic_tasks = (
            gauges.run(),
            run_maintenance(database, lambda: reloader.config, metrics),
            reloader.run(reload, metrics),
        )
        for task in periodic_tasks:
            stack.callback(asyncio.create_task(task).cancel)

        def why_not_ready() -> str | None:
            if supervisor and not supervisor.started:
                return "starting"
            if not gauges.store_answers or ingest.store_failing:
                return "the store is failing"
            return "the backlog is full" if ingest.full and role != "evaluate" else None

        async def accept(request: Request) -> Export:
            began = time.monotonic()
            export = await ingest.accept(request)
            metrics.record_export(export, time.monotonic() - began)
            return export

        async def accept_scores(items: Sequence[object]) -> dict[int, str]:
            refused = await ingest.accept_scores(items)
            metrics.record_scores(accepted=len(items) - len(refused), refused=len(refused))
            return refused

        admit = functools.partial(policy.admit_sender, Throttle())
        receiver = accept, metrics.record_refusal, config.limits.request_bytes, admit
        bound = wanted
        pages = web_app(
            database,
            lambda: reloader.config,
            metrics.registry,
            why_not_ready,
            gauges.before_scrape,
            lambda: bound,
            policy,
            accept_scores,
        )
        web_port = await _serve_http(stack, pages, wanted, wanted.web_port, "--web-port", tls)
        if role == "evaluate":
            bound = dataclasses.replace(wanted, web_port=web_port)
            yield bound
            return
        http_port = await _serve_http(stack, http_receiver(*receiver), wanted, wanted.http_port, "--http-port", tls)
        grpc_server = grpc_receiver(*receiver)
        # gRPC does not say why a bind failed, so the port is tried by hand first.
        _listening_socket(wanted, wanted.grpc_port, "--grpc-port").close()
        authority = wanted.authority(wanted.grpc_port)
        if certificate:
            grpc_port = grpc_server.add_secure_port(authority, certificate.grpc_credentials())
        else:
            grpc_port = grpc_server.add_insecure_port(authority)
        await grpc_server.start()
        stack.push_async_callback(grpc_server.stop, _DRAIN_SECONDS)
        bound = dataclasses.replace(wanted, grpc_port=grpc_port, http_port=http_port, web_port=web_port)
        yield bound


async def _serve_http(
    stack: contextlib.AsyncExitStack,
    app: web.Application,
    wanted: Addresses,
    port: int,
    flag: str,
    tls: ssl.SSLContext | None,
) -> int:
    listener = stack.enter_context(_listening_socket(wanted, port, flag))
    runner = web.AppRunner(app, access_log=None, logger=http_log, shutdown_timeout=_DRAIN_SECONDS)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    await web.SockSite(runner, listener, backlog=1024, ssl_context=tls).start()
    return int(listener.getsockname()[1])


def _listening_socket(wanted: Addresses, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in wanted.host else socket.AF_INET
    try:
        return socket.create_server((wanted.host, port), family=family, dualstack_ipv6=wanted.host == "::")
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "the host name is not known"
        advice = f"; choose another with {flag}" if error.errno == errno.EADDRINUSE else ""
        raise InputError(f"cannot listen on {wanted.authority(port)}: {cause.lower()}{advice}") from error
