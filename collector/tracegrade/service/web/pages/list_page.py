"""`/invocations`: the list, and the ticks that choose invocations for a download."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from aiohttp import web
from multidict import MultiDict
from pydantic import ValidationError

from tracegrade.errors import InputError
from tracegrade.service.web.messages import fields_of, form_body
from tracegrade.service.web.pages.rendering import render
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.record import Record
from tracegrade.store.regression_records import BEHAVIOUR, TOOL
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.reviews import Reviews
from tracegrade.store.search import Total, count, recent_versions, search
from tracegrade.text import UNKNOWN
from tracegrade_evals.validation import describe_errors

_PAGE_SIZE = 50
_MAX_TICKED_AT_ONCE = 1000  # As many as a download holds.
_NAMES = ("service", "environment", "agent", "version", "release", "model", "user_id", "session_id", "tool")


@dataclass(frozen=True)
class Listing:
    """One page of the list, newest first, with the cursors of the pages on either side."""

    records: list[Record] = field(default_factory=list)
    newer: str | None = None
    older: str | None = None
    total: Total | None = None
    skipped: Total | None = None
    """How many matches are newer than this page."""
    searched_to: datetime | None = None

    @property
    def ids(self) -> list[str]:
        return [record.invocation.id or "" for record in self.records]


def listing(database: Database, wanted: Filter, cursor: str | None, before: str | None) -> Listing:
    """Read the page that follows `cursor`, or the one that precedes `before`."""
    page = search(database, wanted, _PAGE_SIZE, before or cursor, oldest_first=bool(before))
    if before:
        records, newer, older = page.records[::-1], page.next_cursor, page.back_cursor
    else:
        records, newer, older = page.records, cursor and (page.back_cursor or cursor), page.next_cursor
    if not (newer or older):
        return Listing(records, total=Total(len(records)), skipped=Total(0))
    skipped = count(database, wanted, newer_than=newer) if newer else Total(0)
    return Listing(records, newer, older, count(database, wanted), skipped, page.searched_to)


def typed_filter(database: Database, query: Mapping[str, str]) -> dict[str, Any]:
    """Return the filter's fields as a person meant them, ignoring other parameters.

    They stay text, so that `since=24h` is still an age in the form and in links.
    """
    given = fields_of(MultiDict((name, value.strip()) for name, value in query.items() if name in Filter.model_fields))
    # A link can name a service or a session whose name really has spaces around it.
    exact = {name: query[name] for name in _NAMES if name in given}
    padded = any(value != given[name] for name, value in exact.items())
    if padded and ("service" in exact or "session_id" not in exact):
        given |= exact if search(database, Filter.model_validate(exact), 1).records else {}
    if re.fullmatch(r"\d{4}-\d\d-\d\d", given.get("until", "")):
        given["until"] += "T24:00"
    return given


def list_page_routes(database: Database) -> list[web.RouteDef]:
    def page(request: web.Request, ticked: Sequence[str] = (), tick: str | None = None) -> web.Response:
        given = typed_filter(database, request.query)
        place = {name: value for name in ("cursor", "before") if (value := request.query.get(name, "").strip())}
        found, problem = Listing(), None
        try:
            wanted = Filter.model_validate(given)
            found = listing(database, wanted, place.get("cursor"), place.get("before"))
            if "before" in place and not (found.records or found.newer):
                found, place = listing(database, wanted, None, None), {}
            if tick == "all":
                ticked = [*ticked, *_all_ids(database, wanted)]
        except ValidationError as error:
            problem = describe_errors(error)
        except InputError as error:
            problem = str(error)
        if "trace_id" in given and len(found.records) == 1 and not (found.newer or found.older):
            raise web.HTTPFound(f"/invocations/{found.ids[0]}")
        if tick == "page":
            ticked = [*ticked, *found.ids]
        return render(
            request,
            "invocations.html",
            400 if problem else 200,
            given=given,
            place=place,
            problem=problem,
            page=found,
            ticked={} if tick == "none" else dict.fromkeys(ticked),
            may_tick_all=found.total and found.total.count <= _MAX_TICKED_AT_ONCE,
            reviews=Reviews(database).of(found.ids),
            suggestions=_suggestions(database, given.get("service")),
        )

    async def show(request: web.Request) -> web.Response:
        return await asyncio.to_thread(page, request)

    async def show_ticked(request: web.Request) -> web.Response:
        """Show the list with ticks, which are too many for an address. Nothing is stored."""
        fields = await form_body(request)
        return await asyncio.to_thread(page, request, fields.getall("id", []), fields.get("tick"))

    return [web.get("/invocations", show), web.post("/invocations", show_ticked)]


def _all_ids(database: Database, wanted: Filter) -> list[str]:
    page = search(database, wanted, _MAX_TICKED_AT_ONCE)
    if page.next_cursor:
        raise InputError("there are too many invocations to tick at once; narrow the filter")
    return Listing(page.records).ids


def _suggestions(database: Database, service: str | None) -> dict[str, list[str]]:
    """List names for the filter's fields. Most come from the monitors, which spares a scan of the invocations."""
    statuses = RegressionStore(database).statuses()
    watched = sorted({watch.name for status in statuses for watch in status.watches})
    labels = {
        name: sorted({getattr(status.agent_key, name) or UNKNOWN for status in statuses})
        for name in ("service", "environment", "agent")
    }
    return {
        **labels,
        "version": recent_versions(database, service),
        "evaluator": [name for name in watched if not name.startswith(BEHAVIOUR)],
        "tool": [name.removeprefix(TOOL) for name in watched if name.startswith(TOOL)],
        "since": ["1h", "24h", "7d"],
    }
