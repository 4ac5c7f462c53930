"""`/api/v1/scores`: takes users' feedback and other scores from outside."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence

from aiohttp import web

from tracegrade.errors import InputError
from tracegrade.ingest.otlp.errors import OverloadedError
from tracegrade.service.web.messages import json_body, json_reply

SCORES_ROUTE = "/api/v1/scores"
_MAX_ITEMS = 10_000

AcceptScores = Callable[[Sequence[object]], Awaitable[dict[int, str]]]
"""Commits the good items, and returns why each other was refused, by its index."""


def score_routes(accept: AcceptScores) -> list[web.RouteDef]:
    async def post_scores(request: web.Request) -> web.Response:
        body = await json_body(request)
        if not isinstance(body, dict) or not isinstance(items := body.get("scores"), list):
            raise InputError('the body must be {"scores": [...]}')
        if len(items) > _MAX_ITEMS:
            raise InputError(f"a request may hold up to {_MAX_ITEMS:,} scores")
        try:
            refused = await accept(items)
        except OverloadedError as error:
            return json_reply({"error": str(error)}, 503)
        reply = {
            "accepted": len(items) - len(refused),
            "refused": [{"index": index, "error": cause} for index, cause in refused.items()],
        }
        if items and len(refused) == len(items):
            return json_reply({"error": refused[0], **reply}, 400)
        return json_reply(reply)

    return [web.post(SCORES_ROUTE, post_scores)]
