"""`/api/v1/overview`."""

from __future__ import annotations

import asyncio

from aiohttp import web

from tracegrade.service.web.overview import OverviewQuery, Overviews
from tracegrade.service.web.replies import json_reply, query_of


def overview_routes(overviews: Overviews) -> list[web.RouteDef]:
    async def overview(request: web.Request) -> web.Response:
        return json_reply(await asyncio.to_thread(overviews.read, query_of(request, OverviewQuery).window))

    return [web.get("/api/v1/overview", overview)]
