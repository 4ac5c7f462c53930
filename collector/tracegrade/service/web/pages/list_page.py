"""`/invocations`: the list, and the ticks that choose invocations for a download."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from aiohttp import web

from tracegrade.errors import InputError
from tracegrade.service.web.messages import BAD_INPUT, form_body, problem_of
from tracegrade.service.web.pages.filter_form import filter_context, filter_of, go_to_pasted_id, typed_filter
from tracegrade.service.web.pages.rendering import link, render
from tracegrade.store.counting import Progress, Total, count, progress
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.record import Record, decode
from tracegrade.store.record_rows import brief_of, stored_with_ids
from tracegrade.store.review_queues import MAX_LENGTH, matching_ids
from tracegrade.store.reviews import Reviews
from tracegrade.store.search import search

_PAGE_SIZE = 50


@dataclass(frozen=True)
class Listing:
    """One page of the list, newest first, with the cursors of the pages on either side."""

    records: list[Record] = field(default_factory=list)
    newer: str | None = None
    older: str | None = None
    total: Total | None = None
    skipped: Total | None = None
    """How many matches are newer than this page."""
    progress: Progress | None = None
    """Set while a search has yet to fill the page."""
    onward: dict[str, str] = field(default_factory=dict)
    """The parameters with which that search goes on, and keeps what it has found."""

    @property
    def ids(self) -> list[str]:
        return [record.invocation.id or "" for record in self.records]


def listing(
    database: Database, wanted: Filter, cursor: str | None, before: str | None, onward: Mapping[str, str] | None = None
) -> Listing:
    """Read the page that follows `cursor`, or the one that precedes `before`, going on from an earlier `onward`."""
    onward, backwards = onward or {}, bool(before)
    ids = re.findall("[0-9a-f]{48}", onward.get("found", ""))[: _PAGE_SIZE - 1]
    records = [brief_of(decode(stored)) for stored in stored_with_ids(database, ids)]
    start = onward.get("resume") or before or cursor
    page = search(database, wanted, _PAGE_SIZE - len(records), start, oldest_first=backwards, brief=True)
    records += page.records
    back = (before or cursor) and (onward.get("first") or page.back_cursor or cursor)
    newer, older = (page.next_cursor, back) if backwards else (back, page.next_cursor)
    found = Listing(records[::-1] if backwards else records, newer, older)
    if page.searched_to and page.next_cursor:
        so_far = "_".join(found.ids[::-1] if backwards else found.ids)
        searched = progress(database, wanted, page.next_cursor, oldest_first=backwards)
        return replace(
            found, progress=searched, onward={"resume": page.next_cursor, "first": back or "", "found": so_far}
        )
    # Counting on either side of the page, and not the whole as well, passes over each row once.
    skipped = count(database, wanted, newer_than=newer) if newer else Total(0)
    rest = count(database, wanted, older_than=older) if older else Total(0)
    return replace(found, skipped=skipped, total=skipped + Total(len(records)) + rest if skipped and rest else None)


def list_page_routes(database: Database) -> list[web.RouteDef]:
    def page(request: web.Request, ticked: Sequence[str] = (), tick: str | None = None) -> web.Response:
        given = typed_filter(database, request.query)
        place = {name: value for name in ("cursor", "before") if (value := request.query.get(name, "").strip())}
        go_to_pasted_id(database, request, given)
        found, problem = Listing(), None
        try:
            wanted = filter_of(given)
            found = listing(database, wanted, place.get("cursor"), place.get("before"), request.query)
            if "before" in place and not (found.records or found.newer):
                found, place = listing(database, wanted, None, None), {}
            if tick == "all":
                ticked = [*ticked, *_all_ids(database, wanted)]
        except BAD_INPUT as error:
            problem = problem_of(error)
        if "trace_id" in given and len(found.records) == 1 and not (found.newer or found.older):
            raise web.HTTPFound(f"/invocations/{found.ids[0]}")
        if tick == "page":
            ticked = [*ticked, *found.ids]
        return render(
            request,
            "invocations.html",
            400 if problem else 200,
            **filter_context(database, request, given, problem),
            place=place,
            onward=link("/invocations", **given, **place, **found.onward) if found.onward else None,
            page=found,
            ticked={} if tick == "none" else dict.fromkeys(ticked),
            may_tick_all=found.total and found.total.count <= MAX_LENGTH,
            reviews=Reviews(database).of(found.ids),
        )

    async def show(request: web.Request) -> web.Response:
        return await asyncio.to_thread(page, request)

    async def show_ticked(request: web.Request) -> web.Response:
        """Show the list with ticks, which are too many for an address. Nothing is stored."""
        fields = await form_body(request)
        return await asyncio.to_thread(page, request, fields.getall("id", []), fields.get("tick"))

    return [web.get("/invocations", show), web.post("/invocations", show_ticked)]


def _all_ids(database: Database, wanted: Filter) -> list[str]:
    ids, more = matching_ids(database, wanted, None)
    if more:
        raise InputError("there are too many invocations to tick at once; narrow the filter")
    return list(ids)
