"""`/`."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from aiohttp import web

from tracegrade.regression.trends import TrendPoint, by_arrival, stored_observations
from tracegrade.service.addresses import Addresses
from tracegrade.service.web.messages import query_of
from tracegrade.service.web.overview import PERIODS, AgentOverview, OverviewQuery, Overviews
from tracegrade.service.web.pages.plots import Plot, plot
from tracegrade.service.web.pages.rendering import render
from tracegrade.store.database import Database
from tracegrade.store.regression_records import AgentKey, Measure

_MIN_PERIODS = 3
_RECENT_INVOCATIONS, _RECENT_POINTS, _MAX_RECENT_PLOTS = 1200, 20, 3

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
        agents, recent_plots = [], 0
        for agent in overview.agents:
            recent = None
            if recent_plots < _MAX_RECENT_PLOTS and 0 < _periods_of(agent) < _MIN_PERIODS:
                recent = _recent_plots(database, agent, start)
                recent_plots += 1
            agents.append((agent, recent or _trends(agent, span), bool(recent)))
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


def _recent_plots(database: Database, agent: AgentOverview, start: float) -> _Plots | None:
    """Plot the latest invocations of an agent that is too new to have a trend by the hour."""
    agent_key = AgentKey(agent.service, agent.environment, agent.agent)
    latest = stored_observations(database, agent_key, start, time.time(), _RECENT_INVOCATIONS, latest=True)
    plots = {}
    for each in agent.evaluators:
        points = by_arrival(latest, each.evaluator, Measure.PASS_RATE, _RECENT_POINTS)
        plots[each.evaluator] = plot(points, Measure.PASS_RATE, baseline=each.baseline)
    return plots if latest else None
