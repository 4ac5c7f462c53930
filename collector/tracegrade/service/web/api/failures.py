"""`/api/v1/failures`."""

from __future__ import annotations

import asyncio

from aiohttp import web
from pydantic import Field

from tracegrade.service.web.messages import json_reply, query_of
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.workflows.failures import top_failures


class _Query(Filter):
    limit: int = Field(default=100, ge=1, le=500, exclude=True)


def failure_routes(database: Database) -> list[web.RouteDef]:
    async def show(request: web.Request) -> web.Response:
        query = query_of(request, _Query)
        return json_reply(await asyncio.to_thread(top_failures, database, query, query.limit))

    return [web.get("/api/v1/failures", show)]
