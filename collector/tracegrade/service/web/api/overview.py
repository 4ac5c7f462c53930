"""`/api/v1/overview`."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from aiohttp import web

from tracegrade.config import Config
from tracegrade.service.web.messages import json_reply, query_of
from tracegrade.store.database import Database
from tracegrade.workflows.overview.figures import add_precisions, read_overview
from tracegrade.workflows.overview.findings import RecentFindings
from tracegrade.workflows.overview.selection import OverviewQuery, selected


def overview_routes(database: Database, config: Callable[[], Config], findings: RecentFindings) -> list[web.RouteDef]:
    def reply(query: OverviewQuery) -> web.Response:
        overview = selected(read_overview(database, query.window, config().scores, time.time()), query)
        add_precisions(database, overview.agents)
        overview.findings, overview.findings_at = findings.read()
        return json_reply(overview)

    async def show(request: web.Request) -> web.Response:
        return await asyncio.to_thread(reply, query_of(request, OverviewQuery))

    return [web.get("/api/v1/overview", show)]
