"""`/sign-in` and `/sign-out`."""

from __future__ import annotations

import time

from aiohttp import web

from tracegrade.errors import InputError
from tracegrade.ingest.otlp.peer import peer_of
from tracegrade.service.access.policy import Policy
from tracegrade.service.access.throttle import Throttle
from tracegrade.service.access.tokens import COOKIE, SESSION_SECONDS, new_session
from tracegrade.service.web.guard import throttled
from tracegrade.service.web.messages import form_body
from tracegrade.service.web.pages.rendering import is_own_page, render

_MAX_FORM_BYTES = 16 << 10


def sign_in_routes(policy: Policy, throttle: Throttle) -> list[web.RouteDef]:
    def form(request: web.Request, refused: bool) -> web.Response:
        kinds = [kind for kind, tokens in (("read", policy.read), ("review", policy.review)) if tokens]
        return render(request, "sign_in.html", 403 if refused else 200, refused=refused, kinds=kinds)

    async def show(request: web.Request) -> web.Response:
        return form(request, refused=False) if policy.web_tokens else _redirect_to_next(request)

    async def sign_in(request: web.Request) -> web.Response:
        if not 0 < (request.content_length or 0) <= _MAX_FORM_BYTES:
            raise InputError("the form must hold a token, and little else")
        token = (await form_body(request)).get("token", "").strip()
        matched = token if policy.permission_of(token) else ""
        if not await throttle.may_answer(peer_of(request), token, matched):
            return throttled(request)
        if not matched:
            return form(request, refused=True)
        reply = _redirect_to_next(request)
        _set_session(request, reply, new_session(token, time.time()), SESSION_SECONDS)
        return reply

    async def sign_out(request: web.Request) -> web.Response:
        reply = _redirect_to_next(request)
        _set_session(request, reply, "", 0)
        return reply

    return [web.get("/sign-in", show), web.post("/sign-in", sign_in), web.post("/sign-out", sign_out)]


def _redirect_to_next(request: web.Request) -> web.Response:
    wanted = request.query.get("next", "")
    return web.Response(status=303, headers={"Location": wanted if is_own_page(wanted) else "/"})


def _set_session(request: web.Request, reply: web.Response, session: str, seconds: int) -> None:
    secure = request.secure or request.headers.get("X-Forwarded-Proto", "").lower().startswith("https")
    # Under Strict, a link in an alert would arrive without the cookie.
    reply.set_cookie(COOKIE, session, max_age=seconds, httponly=True, samesite="Lax", secure=secure)
