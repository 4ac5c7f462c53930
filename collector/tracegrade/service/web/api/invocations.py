"""`/api/v1/invocations`: the list, one invocation with its difference from a test case, and its review."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aiohttp import web
from pydantic import Field

from tracegrade.assembly.sessions import Sessions
from tracegrade.assembly.stored_turns import FOR_READING
from tracegrade.service.web.api.long_search import paging_json, seconds_for
from tracegrade.service.web.messages import json_body, json_reply, query_of
from tracegrade.service.web.review_input import ReviewInput, would_lose
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import Invocations
from tracegrade.store.record import Record
from tracegrade.store.reviews import Reviews
from tracegrade.store.search import search
from tracegrade.workflows.invocation_json import Json, history_json, record_json, reference_json, review_json
from tracegrade.workflows.reviews.saving import marks_on, save_review
from tracegrade_evals import Invocation, Need, Reference
from tracegrade_evals.reference import align_calls, compared_calls


@dataclass(frozen=True)
class CallDifference:
    """One row of the comparison of expected and actual tool calls."""

    kind: str
    name: str
    expected_args: object
    actual_args: object
    index: int | None
    """Where the call that was made stands in the invocation's `tool_calls`."""


@dataclass(frozen=True)
class Difference:
    """How an invocation differs from the test case that it matched."""

    same_response: bool | None
    """None when either side has no answer to compare."""
    args_compared: bool
    """Arguments that were not recorded are not thereby wrong, so calls are then paired by name."""
    tool_calls: list[CallDifference]


def difference_from(reference: Reference, invocation: Invocation) -> Difference:
    calls = compared_calls(invocation, reference)
    ignore_args = Need.TOOL_ARGS in invocation.incomplete or any(call.args is None for call in calls.actual)
    rows = [
        CallDifference(
            kind,
            call.name,
            expected and (expected.args or {}),
            actual and actual.args,
            None if position is None else calls.positions[position],
        )
        for kind, expected, actual, position in align_calls(calls.expected, calls.actual, ignore_args=ignore_args)
        if (call := expected or actual)
    ]
    wanted, given = reference.final_response, invocation.final_response
    return Difference(
        None if wanted is None or given is None else wanted.strip() == given.strip(), not ignore_args, rows
    )


class ListQuery(Filter):
    """A filter, and the page that is wanted."""

    limit: int = Field(default=50, ge=1, le=500)
    cursor: str | None = None


def invocation_routes(database: Database) -> list[web.RouteDef]:
    invocations, reviews = Invocations(database), Reviews(database)

    def with_reviews(records: Sequence[Record]) -> list[Json]:
        found = reviews.of([each.invocation.id or "" for each in records])
        return [
            {**record_json(each), "review": review_json(found.get(each.invocation.id or ""), each.standing_marks)}
            for each in records
        ]

    def page(query: ListQuery) -> web.Response:
        found = search(database, query, query.limit, query.cursor, seconds=seconds_for(database, query, query.cursor))
        paging = paging_json(database, query, found.next_cursor, bool(found.searched_to))
        return json_reply({"invocations": with_reviews(found.records), **paging})

    def one(record: Record) -> web.Response:
        reference = record.reference
        return json_reply(
            {
                **with_reviews([record])[0],
                "history": history_json(Sessions(invocations, FOR_READING).restore(record)),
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
        query = query_of(request, ListQuery)
        return await asyncio.to_thread(page, query)

    async def show_invocation(request: web.Request) -> web.Response:
        return await about(request, one)

    async def put_review(request: web.Request) -> web.Response:
        sent = ReviewInput.model_validate(await json_body(request))

        def save(record: Record) -> web.Response:
            invocation_id, review = record.invocation.id or "", sent.review()
            stored = reviews.of([invocation_id]).get(invocation_id)
            verdicts = sent.verdicts or {}
            marks, same_marks = marks_on(record, verdicts), verdicts == record.standing_marks
            if stored and sent.reviewed_at and would_lose(stored, sent.reviewed_at, review, same_marks=same_marks):
                return json_reply({"error": "the review has changed since; read it again, or omit reviewed_at"}, 409)
            save_review(database, invocation_id, review, marks)
            return json_reply(review_json(review, verdicts))

        return await about(request, save)

    async def delete_review(request: web.Request) -> web.Response:
        def delete(record: Record) -> web.Response:
            save_review(database, record.invocation.id or "", None, {})
            return web.Response(status=204)

        return await about(request, delete)

    return [
        web.get("/api/v1/invocations", list_invocations),
        web.get("/api/v1/invocations/{id}", show_invocation),
        web.put("/api/v1/invocations/{id}/review", put_review),
        web.delete("/api/v1/invocations/{id}/review", delete_review),
    ]
