"""`/api/v1/mutes`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from aiohttp import web

from tracegrade.config import Config
from tracegrade.config.mutes import Mute
from tracegrade.service.web.messages import json_body, json_reply, query_of
from tracegrade.store.database import Database
from tracegrade.workflows.mutes import add_mute, lift_mute, mute_reports, preview


def mute_routes(database: Database, config: Callable[[], Config]) -> list[web.RouteDef]:
    async def list_mutes(_: web.Request) -> web.Response:
        return json_reply({"mutes": await asyncio.to_thread(mute_reports, database)})

    async def show_preview(request: web.Request) -> web.Response:
        return json_reply(await asyncio.to_thread(preview, database, config(), query_of(request, Mute)))

    async def add(request: web.Request) -> web.Response:
        mute = Mute.model_validate(await json_body(request))
        await asyncio.to_thread(add_mute, database, config(), mute)
        reports = await asyncio.to_thread(mute_reports, database)
        return json_reply(next((each for each in reports if each.id == mute.id), None))

    async def lift(request: web.Request) -> web.Response:
        if await asyncio.to_thread(lift_mute, database, request.match_info["id"]):
            return web.Response(status=204)
        return json_reply({"error": "there is no such mute"}, 404)

    return [
        web.get("/api/v1/mutes", list_mutes),
        web.get("/api/v1/mutes/preview", show_preview),
        web.post("/api/v1/mutes", add),
        web.delete("/api/v1/mutes/{id}", lift),
    ]
