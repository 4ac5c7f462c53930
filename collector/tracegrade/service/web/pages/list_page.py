"""`/invocations`."""

from __future__ import annotations

import asyncio

from aiohttp import web
from pydantic import ValidationError

from tracegrade.errors import InputError
from tracegrade.service.web.pages.rendering import render
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.regression_records import BEHAVIOUR, TOOL
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.reviews import Reviews
from tracegrade.store.search import Page, search
from tracegrade.text import UNKNOWN
from tracegrade_evals.validation import describe_errors

_PAGE_SIZE = 50


def list_page_routes(database: Database) -> list[web.RouteDef]:
    def page(request: web.Request) -> web.Response:
        # Kept as typed, so that `since=24h` stays an age in the form and in links.
        given = {name: value for name, value in request.query.items() if value}
        cursor = given.pop("cursor", None)
        found, problem = Page([], None), None
        try:
            found = search(database, Filter.model_validate(given), _PAGE_SIZE, cursor)
        except ValidationError as error:
            problem = describe_errors(error)
        except InputError as error:
            problem = str(error)
        if "trace_id" in given and len(found.records) == 1 and not (cursor or found.next_cursor):
            raise web.HTTPFound(f"/invocations/{found.records[0].invocation.id}")
        return render(
            request,
            "invocations.html",
            400 if problem else 200,
            given=given,
            cursor=cursor,
            problem=problem,
            page=found,
            reviews=Reviews(database).of([each.invocation.id for each in found.records if each.invocation.id]),
            suggestions=_suggestions(database),
        )

    async def show(request: web.Request) -> web.Response:
        return await asyncio.to_thread(page, request)

    return [web.get("/invocations", show)]


def _suggestions(database: Database) -> dict[str, list[str]]:
    """List names for the filter's fields. They come from the monitors, which spares a scan of the invocations."""
    statuses = RegressionStore(database).statuses()
    watched = sorted({watch.name for status in statuses for watch in status.watches})
    labels = {
        name: sorted({getattr(status.agent_key, name) or UNKNOWN for status in statuses})
        for name in ("service", "environment", "agent")
    }
    return {
        **labels,
        "evaluator": [name for name in watched if not name.startswith(BEHAVIOUR)],
        "tool": [name.removeprefix(TOOL) for name in watched if name.startswith(TOOL)],
        "since": ["1h", "24h", "7d"],
    }
