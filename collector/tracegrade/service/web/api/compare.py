"""`/api/v1/compare`."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from aiohttp import web

from tracegrade.config import Config
from tracegrade.service.web.messages import json_reply, query_of
from tracegrade.store.database import Database
from tracegrade.workflows.compare.run import compare
from tracegrade.workflows.compare.selection import Question


def compare_routes(database: Database, config: Callable[[], Config]) -> list[web.RouteDef]:
    async def show(request: web.Request) -> web.Response:
        now = time.time()
        return json_reply(await asyncio.to_thread(compare, database, config(), query_of(request, Question), now))

    return [web.get("/api/v1/compare", show)]
