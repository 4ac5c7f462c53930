"""Answers `/path/` as `/path`. It does not redirect, as many clients would not follow, or would lose their body."""

from __future__ import annotations

from aiohttp import web
from aiohttp.typedefs import Handler


def add_slashed_routes(app: web.Application) -> None:
    """Give each route a second address that ends in a slash. Call it after the last route is added."""
    for route in list(app.router.routes()):
        if route.resource and route.resource.canonical != "/":
            app.router.add_route(route.method, f"{route.resource.canonical}/", route.handler)


def route_of(request: web.Request) -> str:
    """Return the pattern that the request matched, which is the same for both addresses, or "" if there is none."""
    resource = request.match_info.route.resource
    return resource.canonical.removesuffix("/") or "/" if resource else ""


@web.middleware
async def without_trailing_slash(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Remove the slash, so that later middlewares and handlers see one path."""
    path = request.rel_url.raw_path
    if route_of(request) not in ("", "/") and path.endswith("/"):
        request = request.clone(rel_url=request.rel_url.with_path(path[:-1], encoded=True, keep_query=True))
    return await handler(request)
