"""`/api/v1/precision`."""

from __future__ import annotations

import asyncio

import msgspec
from aiohttp import web
from pydantic import BaseModel, ConfigDict

from tracegrade.service.web.messages import json_reply, query_of
from tracegrade.store.database import Database
from tracegrade.store.verdicts import on_reviewed
from tracegrade.text import UNKNOWN
from tracegrade.workflows.reviews.precision import precisions


class _Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    service: str | None = None
    environment: str | None = None
    agent: str | None = None


def precision_routes(database: Database) -> list[web.RouteDef]:
    def reply(query: _Query) -> web.Response:
        wanted = query.model_dump(exclude_none=True).items()
        found = precisions(
            note
            for note in on_reviewed(database)
            if all((getattr(note.agent_key, label) or UNKNOWN) == value for label, value in wanted)
        )
        return json_reply({"precision": [{"evaluator": name, **msgspec.structs.asdict(found[name])} for name in found]})

    async def show(request: web.Request) -> web.Response:
        return await asyncio.to_thread(reply, query_of(request, _Query))

    return [web.get("/api/v1/precision", show)]
