"""`/api/v1/sessions`: the conversations with their outcomes, and one of them by its id."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from aiohttp import web

from tracegrade.config import Config
from tracegrade.service.web.api.invocations import ListQuery
from tracegrade.service.web.api.long_search import paging_json, seconds_for
from tracegrade.service.web.messages import json_reply, query_of
from tracegrade.store.conditions import session_keys_for
from tracegrade.store.conversations import Conversation, conversations, find_conversations
from tracegrade.store.database import Database
from tracegrade.store.search import search
from tracegrade.workflows.invocation_json import Json, record_json, timestamp

ANY_ID = r"{id:[\s\S]*[^/]}"  # A slash that ends an id must be encoded, as a plain one only ends the path.
NO_SUCH_CONVERSATION = "there is no such conversation; it may have expired, or may not be graded yet"


def session_id_of(request: web.Request) -> str:
    """Return the id in the path. The parameter wins, as a path cannot hold an id such as `..`."""
    return request.query.get("session_id") or request.match_info["id"]


def session_routes(database: Database, config: Callable[[], Config]) -> list[web.RouteDef]:
    def page(query: ListQuery) -> web.Response:
        seconds = seconds_for(database, query, query.cursor)
        found = find_conversations(database, query, query.limit, query.cursor, seconds)
        listed = [_json(each) for each in conversations(database, found.keys, config().scores)]
        return json_reply({"sessions": listed, **paging_json(database, query, found.next_cursor, found.unfinished)})

    def one(query: ListQuery, session_id: str) -> web.Response:
        found = conversations(database, session_keys_for(database, session_id, query.service), config().scores)
        if not found:
            return json_reply({"error": NO_SUCH_CONVERSATION}, 404)
        wanted = query.model_copy(update={"session_id": session_id})
        turns = search(database, wanted, query.limit, query.cursor, oldest_first=True)
        listed = {"sessions": list(map(_json, found)), "invocations": list(map(record_json, turns.records))}
        return json_reply({**listed, "next_cursor": turns.next_cursor})

    async def list_sessions(request: web.Request) -> web.Response:
        return await asyncio.to_thread(page, query_of(request, ListQuery))

    async def show_session(request: web.Request) -> web.Response:
        return await asyncio.to_thread(one, query_of(request, ListQuery), session_id_of(request))

    return [web.get("/api/v1/sessions", list_sessions), web.get(f"/api/v1/sessions/{ANY_ID}", show_session)]


def _json(conversation: Conversation) -> Json:
    return {**vars(conversation), "start": timestamp(conversation.start), "end": timestamp(conversation.end)}
