"""`/api/v1/regressions`, `/api/v1/baselines` and `/api/v1/trends`."""

from __future__ import annotations

import asyncio
import time
from typing import Literal

import msgspec
from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field

from tracegrade.durations import DAY, HOUR
from tracegrade.regression.report import (
    BaselineList,
    RegressionList,
    baseline_reports,
    regression_reports,
    utc_datetime,
)
from tracegrade.service.web.messages import json_reply, query_of
from tracegrade.store import score_queue
from tracegrade.store.database import Database
from tracegrade.store.regression_records import BEHAVIOUR, Ending, Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.rollups import Rollup, Rollups
from tracegrade.text import UNKNOWN

_POLLS, _POLL_SECONDS = 50, 0.1


class _ServiceQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    service: str | None = None


class _ListQuery(_ServiceQuery):
    active: bool | None = None
    limit: int = Field(default=100, ge=1, le=500)


async def accept(database: Database, regression: Regression) -> Regression:
    """Ask the monitor to make the regression's level the baseline, and wait a few seconds for it to do so."""
    return await _request(database, regression, score_queue.Accept(regression.id), active=False)


async def undo_accept(database: Database, regression: Regression) -> Regression:
    """Ask the monitor to restore an accepted regression, and wait a few seconds for it to do so."""
    return await _request(database, regression, score_queue.UndoAccept(regression.id), active=True)


def why_not_undoable(database: Database, regression: Regression) -> str | None:
    """Say why an ended regression cannot be restored, if it cannot."""
    if regression.active:
        return None
    if regression.ending is not Ending.ACCEPTED:
        return f"it was not accepted, but ended as {regression.ending}"
    statuses = [each for each in RegressionStore(database).statuses() if each.agent_key == regression.agent_key]
    undoable = {(watch.name, watch.undoable) for status in statuses for watch in status.watches}
    if (regression.evaluator, regression.drop.detected_at) in undoable:
        return None
    return "the baseline from before is no longer kept: another level was accepted or seeded, or the evaluator changed"


async def _request(
    database: Database, regression: Regression, message: score_queue.Message, *, active: bool
) -> Regression:
    """Post the message unless the regression is already as wanted, and return it once it is, or after a while."""

    def post() -> None:
        with database.writing() as connection:
            score_queue.post(connection, message)

    if regression.active != active:
        await asyncio.to_thread(post)
    for _ in range(_POLLS):
        if regression.active == active:
            break
        await asyncio.sleep(_POLL_SECONDS)
        latest = await asyncio.to_thread(RegressionStore(database).regression, regression.id)
        regression = latest or regression
    return regression


def regression_routes(database: Database) -> list[web.RouteDef]:
    regression_store = RegressionStore(database)

    async def list_regressions(request: web.Request) -> web.Response:
        found = await asyncio.to_thread(regression_store.regressions, **query_of(request, _ListQuery).model_dump())
        return json_reply(RegressionList(await asyncio.to_thread(regression_reports, database, found)))

    async def reply(regression: Regression, status: int = 200) -> web.Response:
        [report] = await asyncio.to_thread(regression_reports, database, [regression])
        return json_reply(report, status)

    async def one_regression(request: web.Request) -> web.Response:
        regression = await asyncio.to_thread(regression_store.regression, request.match_info["id"])
        if regression is None:
            return json_reply({"error": "there is no such regression"}, 404)
        if request.method != "POST":
            return await reply(regression)
        if request.path.endswith("/undo-accept"):
            if reason := await asyncio.to_thread(why_not_undoable, database, regression):
                return json_reply({"error": f"this cannot be undone: {reason}"}, 409)
            regression = await undo_accept(database, regression)
            return await reply(regression, 200 if regression.active else 202)
        regression = await accept(database, regression)
        return await reply(regression, 202 if regression.active else 200)

    async def list_baselines(request: web.Request) -> web.Response:
        service = query_of(request, _ServiceQuery).service
        statuses = await asyncio.to_thread(regression_store.statuses)
        wanted = [each for each in statuses if service in (None, each.agent_key.service or UNKNOWN)]
        return json_reply(BaselineList([report for each in wanted for report in baseline_reports(each)]))

    return [
        web.get("/api/v1/regressions", list_regressions),
        web.get("/api/v1/regressions/{id}", one_regression),
        web.post("/api/v1/regressions/{id}/accept", one_regression),
        web.post("/api/v1/regressions/{id}/undo-accept", one_regression),
        web.get("/api/v1/baselines", list_baselines),
    ]


class _TrendQuery(BaseModel):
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

    def trends(query: _TrendQuery) -> web.Response:
        seconds = DAY if query.period == "day" else HOUR
        found = rollups.read(seconds, time.time() - query.days * DAY, query.model_dump(by_alias=True))
        return json_reply({"trends": list(map(_rollup_json, found))})

    async def list_trends(request: web.Request) -> web.Response:
        return await asyncio.to_thread(trends, query_of(request, _TrendQuery))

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
