"""`/`."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Callable

from aiohttp import web

from tracegrade.config import Config
from tracegrade.service.addresses import Addresses
from tracegrade.service.web.messages import query_of
from tracegrade.service.web.pages.connect_page import as_reached
from tracegrade.service.web.pages.plots import Plot, plot
from tracegrade.service.web.pages.rendering import render
from tracegrade.store.database import Database
from tracegrade.store.regression_records import AgentKey, Measure
from tracegrade.text import UNKNOWN
from tracegrade.workflows.overview.figures import PERIODS, Window, read_overview
from tracegrade.workflows.overview.findings import RecentFindings
from tracegrade.workflows.overview.report import Overview, State
from tracegrade.workflows.overview.selection import OverviewQuery, selected
from tracegrade.workflows.overview.states import is_poor
from tracegrade.workflows.overview.trends import trends_of


def overview_page_routes(
    database: Database, config: Callable[[], Config], findings: RecentFindings, bound: Callable[[], Addresses]
) -> list[web.RouteDef]:
    def page(request: web.Request) -> web.Response:
        query = query_of(request, OverviewQuery)
        whole = read_overview(database, query.window, config().scores, time.time())
        overview = selected(whole, query)
        plots = _plots(database, overview, query.window)
        overview.findings, overview.findings_at = findings.read()
        return render(
            request,
            "overview.html",
            query=query,
            whole=whole,
            overview=overview,
            plots=plots,
            regressions={each.id: each for each in whole.regressions},
            in_state=Counter(state for agent in whole.agents for state in agent.states),
            choices=_choices(whole, query),
            is_poor=is_poor,
            addresses=as_reached(bound(), request),
        )

    async def show(request: web.Request) -> web.Response:
        return await asyncio.to_thread(page, request)

    return [web.get("/", show)]


def _plots(database: Database, overview: Overview, window: Window) -> dict[AgentKey, Plot | None]:
    periods, seconds = PERIODS[window]
    start = overview.since.timestamp()
    span = start, start + (periods - 1) * seconds
    return {
        key: plot(trend.points, Measure.PASS_RATE, span=span if trend.by_period else None)
        for key, trend in trends_of(database, overview).items()
    }


def _choices(whole: Overview, query: OverviewQuery) -> dict[str, list[str]]:
    """Return the values that each filter offers. The one in force is among them, even if no agent has it."""
    labels = {
        name: sorted({getattr(each, name) or UNKNOWN for each in whole.agents} | {getattr(query, name)} - {None})
        for name in ("service", "environment")
    }
    return {**labels, "state": list(State)}
