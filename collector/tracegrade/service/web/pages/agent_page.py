"""`/agent`."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from aiohttp import web

from tracegrade.config import Config
from tracegrade.durations import DAY
from tracegrade.service.web.api.agent import AgentQuery, read_agent
from tracegrade.service.web.messages import query_of
from tracegrade.service.web.pages.rendering import error_page, render
from tracegrade.service.web.pages.time_axis import TimeAxis
from tracegrade.store.database import Database
from tracegrade.text import OVERFLOW


def agent_page_routes(database: Database, config: Callable[[], Config]) -> list[web.RouteDef]:
    def page(request: web.Request) -> web.Response:
        query = query_of(request, AgentQuery)
        if not (report := read_agent(database, query)):
            return error_page(request, 404, f"T{query.missing[1:]}. The overview lists those that there are.")
        steps = [(point.since, point.until) for point in report.trend]
        releases = [(each.release, each.first_at) for each in report.releases if each.release and each.previous]
        kept_days = config().retention.days_for(failed=False)
        return render(
            request,
            "agent.html",
            report=report,
            query=query,
            axis=TimeAxis(steps, releases, evenly=report.trend_by_run) if steps else None,
            kept_days=kept_days if steps and steps[0][0].timestamp() < time.time() - kept_days * DAY else None,
            overflow=OVERFLOW,
        )

    async def show(request: web.Request) -> web.Response:
        return await asyncio.to_thread(page, request)

    return [web.get("/agent", show)]
