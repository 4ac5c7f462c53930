"""`/api/v1/trends`."""

from __future__ import annotations

import asyncio
import time
from typing import Literal

import msgspec
from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field

from tracegrade.regression.report import utc_datetime
from tracegrade.service.web.replies import json_reply, query_of
from tracegrade.store.database import Database
from tracegrade.store.regression_records import BEHAVIOUR
from tracegrade.store.rollups import DAY, HOUR, Rollup, Rollups


class _Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    service: str | None = None
    environment: str | None = None
    agent: str | None = None
    release: str | None = None
    evaluator: str | None = Field(default=None, serialization_alias="name")
    period: Literal["day", "hour"] = Field(default="day", exclude=True)
    days: int = Field(default=30, ge=1, le=400, exclude=True)


def trend_routes(database: Database) -> list[web.RouteDef]:
    rollups = Rollups(database)

    def trends(query: _Query) -> web.Response:
        seconds = DAY if query.period == "day" else HOUR
        found = rollups.read(seconds, time.time() - query.days * DAY, query.model_dump(by_alias=True))
        return json_reply({"trends": list(map(_rollup_json, found))})

    async def list_trends(request: web.Request) -> web.Response:
        return await asyncio.to_thread(trends, query_of(request, _Query))

    return [web.get("/api/v1/trends", list_trends)]


def _rollup_json(rollup: Rollup) -> dict[str, object]:
    return {
        "start": utc_datetime(rollup.start),
        **msgspec.structs.asdict(rollup.agent_key),
        "release": rollup.release,
        "evaluator": rollup.name,
        "count": rollup.count,
        "pass_rate": None if rollup.name.startswith(BEHAVIOUR) else rollup.passed / rollup.count,
        "mean": rollup.total / rollup.count,
    }
