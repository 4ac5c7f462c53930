"""`/api/v1/invocations`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence

from aiohttp import web
from pydantic import Field

from tracegrade.assembly.sessions import Sessions
from tracegrade.service.web.bodies import json_body
from tracegrade.service.web.reference_difference import difference_from
from tracegrade.service.web.replies import json_reply, query_of
from tracegrade.service.web.review_input import ReviewInput, would_lose
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations
from tracegrade.store.record import Record
from tracegrade.store.reviews import Reviews
from tracegrade.store.search import Filter, search
from tracegrade.workflows.invocation_json import Json, history_json, record_json, reference_json, review_json


class _ListQuery(Filter):
    limit: int = Field(default=50, ge=1, le=500)
    cursor: str | None = None


def invocation_routes(database: Database) -> list[web.RouteDef]:
    invocations, reviews = Invocations(database), Reviews(database)

    def with_reviews(records: Sequence[Record]) -> list[Json]:
        listed = list(map(record_json, records))
        found = reviews.of([each["id"] for each in listed])
        return [{**each, "review": review_json(found.get(each["id"]))} for each in listed]

    def page(query: _ListQuery) -> web.Response:
        found = search(database, query, query.limit, query.cursor)
        return json_reply({"invocations": with_reviews(found.records), "next_cursor": found.next_cursor})

    def one(record: Record) -> web.Response:
        reference = record.reference
        return json_reply(
            {
                **with_reviews([record])[0],
                "history": history_json(Sessions(invocations).restore(record)),
                "reference": reference and reference_json(reference),
                "difference": reference and difference_from(reference, record.invocation),
            }
        )

    async def about(request: web.Request, answer: Callable[[Record], web.Response]) -> web.Response:
        record = await asyncio.to_thread(invocations.get, request.match_info["id"])
        if record is None:
            return json_reply({"error": "there is no such invocation"}, 404)
        return await asyncio.to_thread(answer, record)

    async def list_invocations(request: web.Request) -> web.Response:
        query = query_of(request, _ListQuery)
        return await asyncio.to_thread(page, query)

    async def show_invocation(request: web.Request) -> web.Response:
        return await about(request, one)

    async def put_review(request: web.Request) -> web.Response:
        sent = ReviewInput.model_validate(await json_body(request))

        def save(record: Record) -> web.Response:
            invocation_id, review = record.invocation.id or "", sent.review()
            stored = reviews.of([invocation_id]).get(invocation_id)
            if stored and sent.reviewed_at and would_lose(stored, sent.reviewed_at, review):
                return json_reply({"error": "the review has changed since; read it again, or omit reviewed_at"}, 409)
            reviews.save(invocation_id, review)
            return json_reply(review_json(review))

        return await about(request, save)

    async def delete_review(request: web.Request) -> web.Response:
        def delete(record: Record) -> web.Response:
            reviews.delete(record.invocation.id or "")
            return web.Response(status=204)

        return await about(request, delete)

    return [
        web.get("/api/v1/invocations", list_invocations),
        web.get("/api/v1/invocations/{id}", show_invocation),
        web.put("/api/v1/invocations/{id}/review", put_review),
        web.delete("/api/v1/invocations/{id}/review", delete_review),
    ]
