"""`/review`, which opens a review queue on any filter, and the place in a queue that a page's address names."""

from __future__ import annotations

import asyncio
import re
from collections import Counter
from dataclasses import dataclass

from aiohttp import web

from tracegrade.service.web.pages.filter_form import filter_of, typed_filter
from tracegrade.service.web.pages.rendering import error_page, is_own_page, link, render
from tracegrade.store.counting import Total
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations
from tracegrade.store.review_queues import ReviewQueue, ReviewQueues, matching_ids
from tracegrade.store.reviews import Reviews

_PLACE = re.compile(r"([0-9a-f]{16})-([0-9]{1,6})")


@dataclass(frozen=True)
class Place:
    """A position in a review queue, counted from 1. The position after the last is the queue's summary."""

    key: str
    queue: ReviewQueue
    number: int

    @property
    def invocation_id(self) -> str | None:
        return self.queue.ids[self.number - 1] if self.number <= len(self.queue.ids) else None

    @property
    def total(self) -> Total:
        return Total(len(self.queue.ids), exact=self.queue.next_cursor is None)

    def address(self, step: int = 0, **query: str) -> str:
        place = Place(self.key, self.queue, self.number + step)
        path = f"/invocations/{place.invocation_id}" if place.invocation_id else "/review/summary"
        return link(path, queue=f"{place.key}-{place.number}", **query)


def place_of(database: Database, request: web.Request) -> Place | None:
    """Read the `queue` parameter. Returns None if there is none, or if its queue has expired."""
    named = _PLACE.fullmatch(request.query.get("queue", ""))
    queue = ReviewQueues(database).get(named[1]) if named else None
    return Place(named[1], queue, min(max(int(named[2]), 1), len(queue.ids) + 1)) if named and queue else None


def in_queue(request: web.Request, invocation_id: str, **query: str) -> str:
    """Return an invocation's address, with the place in the queue that the request came from."""
    return link(f"/invocations/{invocation_id}", queue=request.query.get("queue"), **query)


def queue_routes(database: Database) -> list[web.RouteDef]:
    def start(request: web.Request) -> web.Response:
        given, query = request.query, typed_filter(database, request.query)
        wanted, first = filter_of(query), given.get("start")
        ids, next_cursor = matching_ids(database, wanted, given.get("cursor"))
        if first and first not in ids and given.get("after") and Invocations(database).get(first):
            # The list's page lies beyond what one queue holds, so this one begins there.
            older, next_cursor = matching_ids(database, wanted, given["after"])
            ids = older if first in older else (first, *older)
        back = given["back"] if is_own_page(given.get("back", "")) else link("/invocations", **query)
        queue = ReviewQueue(ids, query, back, next_cursor)
        number = ids.index(first) + 1 if first in ids else 1
        place = Place(ReviewQueues(database).add(queue), queue, number)
        return web.Response(status=303, headers={"Location": place.address()})

    def summary(request: web.Request) -> web.Response:
        found = place_of(database, request)
        if found is None:
            return error_page(request, 404, "This review queue has expired. Its saved reviews are kept.")
        ids = found.queue.ids
        reviews = Reviews(database).of(ids)
        return render(
            request,
            "queue_summary.html",
            place=Place(found.key, found.queue, len(ids) + 1),
            labels=Counter(review.label for review in reviews.values()),
            skipped=[Place(found.key, found.queue, at) for at, each in enumerate(ids, 1) if each not in reviews],
        )

    async def start_queue(request: web.Request) -> web.Response:
        return await asyncio.to_thread(start, request)

    async def show_summary(request: web.Request) -> web.Response:
        return await asyncio.to_thread(summary, request)

    return [web.get("/review", start_queue), web.get("/review/summary", show_summary)]
