"""`/invocations/ID`: one invocation, its timeline and its review."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from aiohttp import web

from tracegrade.assembly.observation import agent_key_of
from tracegrade.assembly.sessions import Sessions
from tracegrade.assembly.stored_turns import FOR_READING
from tracegrade.config import Config
from tracegrade.service.web.api.invocations import difference_from
from tracegrade.service.web.messages import form_body
from tracegrade.service.web.pages.earlier_turns import conversation_of
from tracegrade.service.web.pages.excerpts import Excerpts, anchor
from tracegrade.service.web.pages.mute_pages import mute_link
from tracegrade.service.web.pages.queue_pages import in_queue, place_of
from tracegrade.service.web.pages.rendering import error_page, render
from tracegrade.service.web.pages.review_form import ReviewForm
from tracegrade.service.web.review_input import would_lose
from tracegrade.store.database import Database, StoreUnavailableError
from tracegrade.store.invocations import Invocations, session_of
from tracegrade.store.record import Record, verdict_key
from tracegrade.store.release import release_of
from tracegrade.store.reviews import Reviews
from tracegrade.store.user_ids import user_in
from tracegrade.store.verdicts import on_reviewed
from tracegrade.workflows.export.plan import outlook
from tracegrade.workflows.reviews.precision import precisions
from tracegrade.workflows.reviews.saving import save_review
from tracegrade_evals import Invocation, Outcome, ToolCall

_MAX_DEPTH = 4
_MIN_BAR_WIDTH = 0.8


@dataclass(frozen=True)
class TimelineRow:
    """One tool call, placed in time and depth."""

    call: ToolCall
    depth: int
    duration: str | None
    bar: tuple[float, float] | None
    """Its left edge and width, in percent of the whole."""


def timeline(invocation: Invocation) -> list[TimelineRow]:
    spans: list[Invocation | ToolCall] = [invocation, *invocation.tool_calls]
    moments = [moment for span in spans for moment in (span.started_at, span.ended_at) if moment]
    first, last = min(moments, default=None), max(moments, default=None)
    depths: dict[str | None, int] = {}
    rows = []
    for call in invocation.tool_calls:
        depth = 0 if call.parent_call_id is None else depths.get(call.parent_call_id, 0) + 1
        depths[call.id] = depth
        bar = None
        if first and last and first < last and call.started_at and call.ended_at:
            width = max(100 * ((call.ended_at - call.started_at) / (last - first)), _MIN_BAR_WIDTH)
            bar = round(min(100 * ((call.started_at - first) / (last - first)), 100 - width), 2), round(width, 2)
        rows.append(TimelineRow(call, min(depth, _MAX_DEPTH), duration(call.started_at, call.ended_at), bar))
    return rows


def duration(start: datetime | None, end: datetime | None) -> str | None:
    if not (start and end) or end < start:
        return None
    seconds = (end - start).total_seconds()
    if seconds < 0.001:
        return "<1 ms"
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"


_WORST_FIRST = (Outcome.FAIL, Outcome.ERROR, Outcome.PASS, Outcome.SKIPPED)
_SESSION_TURNS = 1000
_ABSENT = "There is no such invocation. If its trace has only just arrived, try again in a few seconds."


def invocation_page_routes(database: Database, config: Callable[[], Config]) -> list[web.RouteDef]:
    invocations, reviews = Invocations(database), Reviews(database)

    def page(request: web.Request, record: Record, form: ReviewForm | None = None, status: int = 200) -> web.Response:
        invocation = Sessions(invocations, FOR_READING).restore(record)
        review = reviews.of([invocation.id or ""]).get(invocation.id or "")
        form = form or ReviewForm.prefilled(invocation, review, record.marks)
        place = place_of(database, request)
        previous, following = neighbours(invocation)
        agent_key = agent_key_of(invocation)
        conversation = conversation_of(database, invocation)
        return render(
            request,
            "invocation.html",
            status=status,
            record=record,
            release=release_of(record.invocation),
            user_id=user_in(record.invocation),
            failure_codes=lambda result: sorted({k.code for k in record.kinds_in(result) if k.code}),
            invocation=invocation,
            results=sorted(record.results, key=lambda result: _WORST_FIRST.index(result.as_graded.outcome)),
            excerpts=Excerpts(record.as_graded, request.query.get("whole"), conversation.earlier),
            conversation=conversation,
            anchor=anchor,
            timeline=timeline(invocation),
            duration=duration(invocation.started_at, invocation.ended_at),
            difference=record.reference and difference_from(record.reference, invocation),
            previous=previous,
            following=following,
            trace_url=(template := config().trace_url) and _trace_link(template, invocation),
            review=review,
            outlook=outlook(database, record, config().export.keep),
            marks=record.standing_marks,
            verdict_key=verdict_key,
            mute_link=mute_link,
            precisions=precisions(note for note in on_reviewed(database) if note.agent_key == agent_key),
            form=form,
            place=place,
            in_queue=partial(in_queue, request),
            queued=place is not None and place.invocation_id in (invocation.id, *record.former_ids),
        )

    def neighbours(invocation: Invocation) -> tuple[str | None, str | None]:
        key = session_of(invocation)
        ids = [] if key is None else [turn.id for turn in invocations.in_sessions([key], _SESSION_TURNS).get(key, [])]
        if invocation.id not in ids:
            return None, None
        at = ids.index(invocation.id)
        return ids[at - 1] if at else None, ids[at + 1] if at + 1 < len(ids) else None

    def show(request: web.Request) -> web.Response:
        record = invocations.get(request.match_info["id"])
        if record:
            return page(request, record)
        place = place_of(database, request)
        return render(request, "queue_gap.html", 404, place=place) if place else error_page(request, 404, _ABSENT)

    def submit(request: web.Request, fields: Mapping[str, str]) -> web.Response:
        record = invocations.get(request.match_info["id"])
        if record is None:
            return error_page(request, 404, _ABSENT)
        invocation_id, form = record.invocation.id or "", ReviewForm.submitted(fields)
        stored, action = reviews.of([invocation_id]).get(invocation_id), fields.get("action")
        marks = {} if action == "delete" else form.marks_for(record)
        review = None if action == "delete" else form.review(record.invocation, stored)
        if form.problems:
            return page(request, record, form, 400)
        if stored and would_lose(stored, form.reviewed_at, review, same_marks=marks == record.marks):
            form.warn_of(stored)
            return page(request, record, form, 409)
        try:
            place = place_of(database, request)
            save_review(database, invocation_id, review, marks)
        except StoreUnavailableError:
            form.problems["label"] = "The store could not save this. Try again in a moment."
            return page(request, record, form, 503)
        # `saved` tells the next page's script to drop its copy of what was typed.
        if place and action in ("good", "bad", "next"):
            return web.Response(status=303, headers={"Location": place.address(1, saved=invocation_id)})
        here = in_queue(request, invocation_id, saved=invocation_id)
        return web.Response(status=303, headers={"Location": f"{here}#review"})

    async def get(request: web.Request) -> web.Response:
        return await asyncio.to_thread(show, request)

    async def post(request: web.Request) -> web.Response:
        return await asyncio.to_thread(submit, request, await form_body(request))

    return [web.get("/invocations/{id}", get), web.post("/invocations/{id}", post)]


def _trace_link(template: str, invocation: Invocation) -> str:
    # Not `format`: Grafana's addresses hold JSON, with braces of its own.
    return template.replace("{trace_id}", invocation.trace_id or "").replace("{span_id}", invocation.span_id or "")
