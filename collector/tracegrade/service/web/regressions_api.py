"""`/api/v1/regressions` and `/api/v1/baselines`."""

from __future__ import annotations

import asyncio

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field

from tracegrade.regression.report import BaselineList, RegressionList, baseline_reports, regression_report
from tracegrade.service.web.replies import json_reply, query_of
from tracegrade.store import score_queue
from tracegrade.store.database import Database
from tracegrade.store.regression_records import Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.text import UNKNOWN

_POLLS, _POLL_SECONDS = 50, 0.1


class _ServiceQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    service: str | None = None


class _ListQuery(_ServiceQuery):
    active: bool | None = None
    limit: int = Field(default=100, ge=1, le=500)


async def accept(database: Database, regression: Regression) -> Regression:
    """Make its level the baseline. The detectors do that, so it is still active if they have not answered soon."""

    def post() -> None:
        with database.writing() as connection:
            score_queue.post(connection, score_queue.Accept(regression.id))

    if regression.active:
        await asyncio.to_thread(post)
    for _ in range(_POLLS):
        if not regression.active:
            break
        await asyncio.sleep(_POLL_SECONDS)
        latest = await asyncio.to_thread(RegressionStore(database).regression, regression.id)
        regression = latest or regression
    return regression


def regression_routes(database: Database) -> list[web.RouteDef]:
    regression_store = RegressionStore(database)

    async def list_regressions(request: web.Request) -> web.Response:
        found = await asyncio.to_thread(regression_store.regressions, **query_of(request, _ListQuery).model_dump())
        return json_reply(RegressionList(list(map(regression_report, found))))

    async def one_regression(request: web.Request) -> web.Response:
        regression = await asyncio.to_thread(regression_store.regression, request.match_info["id"])
        if regression is None:
            return json_reply({"error": "there is no such regression"}, 404)
        if request.method != "POST":
            return json_reply(regression_report(regression))
        regression = await accept(database, regression)
        return json_reply(regression_report(regression), 202 if regression.active else 200)

    async def list_baselines(request: web.Request) -> web.Response:
        service = query_of(request, _ServiceQuery).service
        statuses = await asyncio.to_thread(regression_store.statuses)
        wanted = [each for each in statuses if service in (None, each.agent_key.service or UNKNOWN)]
        return json_reply(BaselineList([report for each in wanted for report in baseline_reports(each)]))

    return [
        web.get("/api/v1/regressions", list_regressions),
        web.get("/api/v1/regressions/{id}", one_regression),
        web.post("/api/v1/regressions/{id}/accept", one_regression),
        web.get("/api/v1/baselines", list_baselines),
    ]
