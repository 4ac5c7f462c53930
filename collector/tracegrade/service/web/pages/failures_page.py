"""`/failures`: the largest groups of failures."""

from __future__ import annotations

import asyncio
from functools import partial

from aiohttp import web

from tracegrade.service.web.messages import BAD_INPUT, problem_of
from tracegrade.service.web.pages.filter_form import filter_of, typed_filter
from tracegrade.service.web.pages.rendering import render
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.text import counted
from tracegrade.workflows.failures import OF_THE_GROUP, FailureReport, mute_for, top_failures

_MAX_GROUPS = 50


def failures_page_routes(database: Database) -> list[web.RouteDef]:
    def page(request: web.Request) -> web.Response:
        given = typed_filter(database, request.query)
        wanted, report, problem = Filter(), FailureReport(), None
        try:
            wanted = filter_of(given)
            report = top_failures(database, wanted, _MAX_GROUPS)
        except BAD_INPUT as error:
            problem = problem_of(error)
        counted_filter = given | ({"since": report.since.isoformat()} if report.since else {})
        return render(
            request,
            "failures.html",
            400 if problem else 200,
            given=given,
            problem=problem,
            report=report,
            counted_filter=counted_filter,
            scope={name: value for name, value in counted_filter.items() if name not in OF_THE_GROUP},
            mute_for=partial(mute_for, wanted=wanted),
            counted=counted,
        )

    async def show(request: web.Request) -> web.Response:
        return await asyncio.to_thread(page, request)

    return [web.get("/failures", show)]
