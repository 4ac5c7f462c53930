"""`/api/v1/invocations`."""

from __future__ import annotations

import asyncio

from aiohttp import web
from pydantic import Field

from tracegrade.invocation_json import history_json, record_json
from tracegrade.pipeline.sessions import Sessions
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations
from tracegrade.store.search import Filter, search
from tracegrade.web.replies import json_reply, query_of


class _ListQuery(Filter):
    limit: int = Field(default=50, ge=1, le=500)
    cursor: str | None = None


def invocation_routes(database: Database) -> list[web.RouteDef]:
    invocations = Invocations(database)

    def page(query: _ListQuery) -> web.Response:
        found = search(database, query, query.limit, query.cursor)
        return json_reply({"invocations": list(map(record_json, found.records)), "next_cursor": found.next_cursor})

    def one(invocation_id: str) -> web.Response:
        record = invocations.get(invocation_id)
        if record is None:
            return json_reply({"error": "there is no such invocation"}, 404)
        return json_reply({**record_json(record), "history": history_json(Sessions(invocations).restore(record))})

    async def list_invocations(request: web.Request) -> web.Response:
        query = query_of(request, _ListQuery)
        return await asyncio.to_thread(page, query)

    async def show_invocation(request: web.Request) -> web.Response:
        return await asyncio.to_thread(one, request.match_info["id"])

    return [web.get("/api/v1/invocations", list_invocations), web.get("/api/v1/invocations/{id}", show_invocation)]
