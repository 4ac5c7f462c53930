"""`/`."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from aiohttp import web

from tracegrade.regression.trends import TrendPoint, by_arrival, stored_observations
from tracegrade.service.addresses import Addresses
from tracegrade.service.web.overview import PERIODS, AgentOverview, OverviewQuery, Overviews
from tracegrade.service.web.pages.plots import Plot, plot
from tracegrade.service.web.pages.rendering import render
from tracegrade.service.web.replies import query_of
from tracegrade.store.database import Database
from tracegrade.store.regression_records import AgentKey, Measure

_LEAST_PERIODS = 3
_CLOSE_UP_INVOCATIONS, _CLOSE_UP_POINTS, _MOST_CLOSE_UPS = 1200, 20, 3

_Plots = dict[str, Plot | None]


def overview_page_routes(
    database: Database, overviews: Overviews, bound: Callable[[], Addresses]
) -> list[web.RouteDef]:
    def page(request: web.Request) -> web.Response:
        window = query_of(request, OverviewQuery).window
        overview = overviews.read(window)
        periods, seconds = PERIODS[window]
        start = overview.since.timestamp()
        span = start, start + (periods - 1) * seconds
        agents, close_ups = [], 0
        for agent in overview.agents:
            close_up = None
            if close_ups < _MOST_CLOSE_UPS and 0 < _periods_of(agent) < _LEAST_PERIODS:
                close_up = _close_up(database, agent, start)
                close_ups += 1
            agents.append((agent, close_up or _trends(agent, span), bool(close_up)))
        addresses = bound()
        if addresses.host in ("0.0.0.0", "::") and request.url.host:
            addresses = replace(addresses, host=request.url.host)
        return render(request, "overview.html", overview=overview, agents=agents, window=window, addresses=addresses)

    async def show(request: web.Request) -> web.Response:
        return await asyncio.to_thread(page, request)

    return [web.get("/", show)]


def _periods_of(agent: AgentOverview) -> int:
    return max((len(each.trend) for each in agent.evaluators), default=0)


def _trends(agent: AgentOverview, span: tuple[float, float]) -> _Plots:
    plots = {}
    for each in agent.evaluators:
        points = [TrendPoint(period.start.timestamp(), period.pass_rate, period.count) for period in each.trend]
        plots[each.evaluator] = plot(points, Measure.PASS_RATE, span=span, baseline=each.baseline)
    return plots


def _close_up(database: Database, agent: AgentOverview, start: float) -> _Plots | None:
    """An agent that is too new to have a trend by the hour has one over its latest invocations."""
    agent_key = AgentKey(agent.service, agent.environment, agent.agent)
    latest = stored_observations(database, agent_key, start, time.time(), _CLOSE_UP_INVOCATIONS, latest=True)
    plots = {}
    for each in agent.evaluators:
        points = by_arrival(latest, each.evaluator, Measure.PASS_RATE, _CLOSE_UP_POINTS)
        plots[each.evaluator] = plot(points, Measure.PASS_RATE, baseline=each.baseline)
    return plots if latest else None
