"""`/mutes`, and `/mutes/new`, which shows what a mute would match before it can be added."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from aiohttp import web

from tracegrade.config import Config
from tracegrade.config.mutes import Mute, tools_at_fault
from tracegrade.service.web.messages import BAD_INPUT, form_body, problem_of
from tracegrade.service.web.pages.rendering import link, render
from tracegrade.store.database import Database
from tracegrade.text import UNKNOWN
from tracegrade.workflows.mutes import add_mute, lift_mute, mute_reports, preview
from tracegrade_evals import Invocation, Result
from tracegrade_evals.faults import faults_of


def mute_link(invocation: Invocation, failure: Result) -> str:
    """Link to the narrowest mute of a failure's kind. The reviewer may widen it."""
    fault = faults_of(failure)[0]
    tools = tools_at_fault(invocation, fault)
    return link(
        "/mutes/new",
        evaluator=failure.evaluator,
        code=fault.code,
        tool=tools.pop() if len(tools) == 1 else None,
        service=invocation.service or UNKNOWN,
        agent=invocation.agent,
    )


def mute_page_routes(database: Database, config: Callable[[], Config]) -> list[web.RouteDef]:
    def listing(request: web.Request) -> web.Response:
        return render(request, "mutes.html", mutes=mute_reports(database))

    def draft(request: web.Request) -> web.Response:
        given = {name: value for name in Mute.model_fields if (value := request.query.get(name))}
        found = problem = None
        try:
            found = preview(database, config(), Mute.model_validate(given)) if given else None
        except BAD_INPUT as error:
            problem = problem_of(error)
        return render(request, "new_mute.html", 400 if problem else 200, given=given, preview=found, problem=problem)

    async def list_mutes(request: web.Request) -> web.Response:
        return await asyncio.to_thread(listing, request)

    async def new(request: web.Request) -> web.Response:
        return await asyncio.to_thread(draft, request)

    async def add(request: web.Request) -> web.Response:
        mute = Mute.model_validate({name: value for name, value in (await form_body(request)).items() if value})
        await asyncio.to_thread(add_mute, database, config(), mute)
        raise web.HTTPSeeOther("/mutes")

    async def lift(request: web.Request) -> web.Response:
        await asyncio.to_thread(lift_mute, database, request.match_info["id"])
        raise web.HTTPSeeOther("/mutes")

    return [
        web.get("/mutes", list_mutes),
        web.get("/mutes/new", new),
        web.post("/mutes", add),
        web.post("/mutes/{id}/lift", lift),
    ]
