"""`/sessions`, the list of conversations, and `/sessions/ID`, one of them turn by turn."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable

from aiohttp import web

from tracegrade.config import Config
from tracegrade.service.web.api.sessions import ANY_ID, NO_SUCH_CONVERSATION, session_id_of
from tracegrade.service.web.messages import BAD_INPUT, problem_of
from tracegrade.service.web.pages.filter_form import filter_context, filter_of, go_to_pasted_id, typed_filter
from tracegrade.service.web.pages.rendering import error_page, link, render
from tracegrade.store.conditions import session_keys_for
from tracegrade.store.conversations import Found, conversations, find_conversations
from tracegrade.store.counting import progress
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.reviews import Reviews
from tracegrade.store.search import search

_PAGE_SIZE = 50


def session_page_routes(database: Database, config: Callable[[], Config]) -> list[web.RouteDef]:
    def page(request: web.Request) -> web.Response:
        given, cursor = typed_filter(database, request.query), request.query.get("cursor")
        go_to_pasted_id(database, request, given)
        # An unfinished search keeps its matches so far in the URL.
        keys = [int(each) for each in re.findall(r"-?[0-9]{1,19}", request.query.get("found", ""))[: _PAGE_SIZE - 1]]
        keys = [key for key in keys if abs(key) < 2**63]
        found, problem, searched, onward = Found([], None), None, None, None
        try:
            wanted = filter_of(given)
            found = find_conversations(database, wanted, _PAGE_SIZE - len(keys), request.query.get("resume") or cursor)
            keys += found.keys
            if found.unfinished and found.next_cursor:
                searched, so_far = progress(database, wanted, found.next_cursor), "_".join(map(str, keys))
                onward = link("/sessions", **given, cursor=cursor, resume=found.next_cursor, found=so_far)
        except BAD_INPUT as error:
            problem = problem_of(error)
        return render(
            request,
            "sessions.html",
            400 if problem else 200,
            **filter_context(database, request, given, problem),
            conversations=conversations(database, keys, config().scores),
            cursor=cursor,
            older=found.next_cursor,
            progress=searched,
            onward=onward,
        )

    def one(request: web.Request) -> web.Response:
        session_id, service = session_id_of(request), request.query.get("service") or None
        found = conversations(database, session_keys_for(database, session_id, service), config().scores)
        if not found:
            return error_page(request, 404, f"{NO_SUCH_CONVERSATION.capitalize()}.")
        wanted = Filter(session_id=session_id, service=service)
        turns = search(database, wanted, _PAGE_SIZE, request.query.get("cursor"), oldest_first=True, brief=True)
        return render(
            request,
            "session.html",
            session_id=session_id,
            service=service,
            conversations=sorted(found, key=lambda each: each.start),
            turns=turns,
            reviews=Reviews(database).of([record.invocation.id or "" for record in turns.records]),
        )

    async def show_list(request: web.Request) -> web.Response:
        return await asyncio.to_thread(page, request)

    async def show_one(request: web.Request) -> web.Response:
        return await asyncio.to_thread(one, request)

    return [web.get("/sessions", show_list), web.get(f"/sessions/{ANY_ID}", show_one)]
