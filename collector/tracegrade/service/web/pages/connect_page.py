"""`/connect`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from aiohttp import web

from tracegrade.service.addresses import Addresses
from tracegrade.service.web.pages.rendering import render


def connect_routes(bound: Callable[[], Addresses]) -> list[web.RouteDef]:
    async def connect(request: web.Request) -> web.Response:
        return render(request, "connect.html", addresses=as_reached(bound(), request))

    return [web.get("/connect", connect)]


def as_reached(addresses: Addresses, request: web.Request) -> Addresses:
    """Name a service that listens on every address by the host at which this visitor reached it."""
    if addresses.host in ("0.0.0.0", "::") and request.url.host:
        return replace(addresses, host=request.url.host)
    return addresses
