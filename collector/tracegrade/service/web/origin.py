"""Keeps other sites from changing anything through a visitor's browser."""

from __future__ import annotations

from aiohttp import web
from aiohttp.typedefs import Handler

from tracegrade.service.web.replies import json_reply


@web.middleware
async def same_origin_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.method not in ("GET", "HEAD") and _is_foreign(request):
        return json_reply({"error": "a page on another site cannot make this request"}, 403)
    return await handler(request)


def _is_foreign(request: web.Request) -> bool:
    # Browsers send one of these two with every such request, and other clients neither.
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2].lower() != request.host.lower()
