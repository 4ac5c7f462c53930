"""Puts the web port's routes together."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from tracegrade.config import Config
from tracegrade.service.access.policy import Policy
from tracegrade.service.access.throttle import Throttle
from tracegrade.service.addresses import Addresses
from tracegrade.service.web.api.agent import agent_routes
from tracegrade.service.web.api.compare import compare_routes
from tracegrade.service.web.api.doctor import doctor_routes
from tracegrade.service.web.api.failures import failure_routes
from tracegrade.service.web.api.invocations import invocation_routes
from tracegrade.service.web.api.mutes import mute_routes
from tracegrade.service.web.api.overview import overview_routes
from tracegrade.service.web.api.precision import precision_routes
from tracegrade.service.web.api.regressions import regression_routes, trend_routes
from tracegrade.service.web.api.scores import AcceptScores, score_routes
from tracegrade.service.web.api.sessions import session_routes
from tracegrade.service.web.export_download import export_routes
from tracegrade.service.web.guard import guard, same_origin_only
from tracegrade.service.web.messages import errors_as_json
from tracegrade.service.web.pages.agent_page import agent_page_routes
from tracegrade.service.web.pages.compare_page import compare_page_routes
from tracegrade.service.web.pages.connect_page import connect_routes
from tracegrade.service.web.pages.failures_page import failures_page_routes
from tracegrade.service.web.pages.invocation_page import invocation_page_routes
from tracegrade.service.web.pages.list_page import list_page_routes
from tracegrade.service.web.pages.mute_pages import mute_page_routes
from tracegrade.service.web.pages.overview_page import overview_page_routes
from tracegrade.service.web.pages.queue_pages import queue_routes
from tracegrade.service.web.pages.regression_pages import regression_page_routes
from tracegrade.service.web.pages.rendering import errors_as_pages, static_routes
from tracegrade.service.web.pages.runbook_page import runbook_routes
from tracegrade.service.web.pages.session_pages import session_page_routes
from tracegrade.service.web.pages.sign_in import sign_in_routes
from tracegrade.service.web.trailing_slash import add_slashed_routes, without_trailing_slash
from tracegrade.store.database import Database
from tracegrade.workflows.overview.findings import RecentFindings


def web_app(
    database: Database,
    config: Callable[[], Config],
    registry: CollectorRegistry,
    why_not_ready: Callable[[], str | None],
    before_scrape: Callable[[], Awaitable[None]],
    bound: Callable[[], Addresses],
    policy: Policy,
    accept_scores: AcceptScores,
) -> web.Application:
    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        cause = why_not_ready()
        return web.Response(text=f"{cause or 'ok'}\n", status=503 if cause else 200)

    async def metrics(request: web.Request) -> web.Response:
        await before_scrape()
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=await asyncio.to_thread(encode, registry), headers={"Content-Type": content_type})

    throttle = Throttle()
    middlewares = without_trailing_slash, same_origin_only, guard(policy, throttle), errors_as_json, errors_as_pages
    app = web.Application(middlewares=middlewares)
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", metrics)])
    app.add_routes(invocation_routes(database))
    app.add_routes(score_routes(accept_scores))
    app.add_routes(doctor_routes(database, config, registry))
    app.add_routes(regression_routes(database))
    app.add_routes(precision_routes(database))
    app.add_routes(trend_routes(database))
    app.add_routes(agent_routes(database))
    app.add_routes(agent_page_routes(database, config))
    findings = RecentFindings(database, registry)
    app.on_cleanup.append(lambda _: asyncio.to_thread(findings.close))
    app.add_routes(overview_routes(database, config, findings))
    app.add_routes(overview_page_routes(database, config, findings, bound))
    app.add_routes(connect_routes(bound))
    app.add_routes(regression_page_routes(database))
    app.add_routes(list_page_routes(database))
    app.add_routes(session_routes(database, config))
    app.add_routes(session_page_routes(database, config))
    app.add_routes(invocation_page_routes(database, config))
    app.add_routes(failure_routes(database))
    app.add_routes(failures_page_routes(database))
    app.add_routes(compare_routes(database, config))
    app.add_routes(compare_page_routes(database, config))
    app.add_routes(queue_routes(database))
    app.add_routes(mute_routes(database, config))
    app.add_routes(mute_page_routes(database, config))
    app.add_routes(export_routes(database, config))
    app.add_routes(runbook_routes())
    app.add_routes(sign_in_routes(policy, throttle))
    app.add_routes(static_routes())
    add_slashed_routes(app)
    return app
