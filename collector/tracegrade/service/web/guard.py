"""Decides whether a request to the web port is answered: by its origin, its host name and its token.

A route that is not named here needs a token, so a new one is protected by default.
"""

from __future__ import annotations

import time

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from tracegrade.ingest.otlp.peer import peer_of
from tracegrade.service.access.policy import Permission, Policy, is_allowed_host
from tracegrade.service.access.throttle import TOO_MANY, Throttle
from tracegrade.service.access.tokens import COOKIE, READ, REVIEW, SEND, bearer_of, is_among, token_of_session
from tracegrade.service.web.api.scores import SCORES_ROUTE
from tracegrade.service.web.messages import json_reply
from tracegrade.service.web.pages.rendering import VISITOR, Visitor, error_page, link
from tracegrade.service.web.trailing_slash import route_of

_PROBES = ("/healthz", "/readyz")
_API = ("/api/", "/metrics")
_OPEN = ("/sign-in", "/sign-out", "/runbook")
_POSTS_THAT_READ = ("/invocations", "/export", "/export/preview", "/api/v1/export", "/api/v1/doctor")
_FOREIGN_HOST = f"this host name is not allowed; start `tracegrade serve` with --allowed-host NAME, or set {READ}"
_CHALLENGE = 'Bearer realm="tracegrade"'
_KEEP_YOUR_WORK = "in another tab, then reload this one: what you entered is sent again."


def guard(policy: Policy, throttle: Throttle) -> Middleware:
    async def permission_of(request: web.Request, offered: str, matched: str) -> Permission | None:
        """Return what a token or cookie proves, or None if the throttle will not tell."""
        if policy.web_tokens and not await throttle.may_answer(peer_of(request), offered, matched):
            return None
        return policy.permission_of(matched)

    async def from_sender(request: web.Request, handler: Handler, token: str) -> web.StreamResponse:
        """Answer a request that has the send token or the review token, even where others need none."""
        allowed = is_among(token, policy.send) or policy.permission_of(token) is Permission.REVIEW
        if not await throttle.may_answer(peer_of(request), token, token if allowed else ""):
            return throttled(request)
        if allowed:
            return await handler(request)
        reply = json_reply({"error": f"give the send token ({SEND}) or the review token as a bearer token"}, 401)
        reply.headers["WWW-Authenticate"] = _CHALLENGE
        return reply

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        route = route_of(request)
        if route in _PROBES:
            VISITOR.set(Visitor(signed_in=False, may_review=False))
            return await handler(request)
        token, cookie = bearer_of(request.headers.get("Authorization", "")), request.cookies.get(COOKIE, "")
        if route == SCORES_ROUTE and policy.send:
            return await from_sender(request, handler, token)
        bearer = await permission_of(request, token, token if policy.permission_of(token) else "")
        # A cookie is signed with a token, so it can be a guess too.
        session = await permission_of(request, cookie, token_of_session(cookie, policy.web_tokens, time.time()))
        proven = max(bearer or Permission.NONE, session or Permission.NONE)
        permission = max(proven, policy.anonymous)
        VISITOR.set(Visitor(signed_in=bool(session), may_review=permission is Permission.REVIEW))
        if not policy.read and not is_allowed_host(request.host, policy.hosts):
            return json_reply({"error": _FOREIGN_HOST}, 403)
        if permission < (needed := _permission_needed(request.method, route)):
            if bearer is None or session is None:
                return throttled(request)
            return _refusal(request, needed if policy.review else Permission.READ, proven)
        return await handler(request)

    return check


def throttled(request: web.Request) -> web.Response:
    is_api = request.path.startswith(_API)
    reply = json_reply({"error": TOO_MANY}, 429) if is_api else error_page(request, 429, f"{TOO_MANY.capitalize()}.")
    reply.headers["Retry-After"] = "5"
    return reply


def _permission_needed(method: str, route: str) -> Permission:
    if route in _OPEN or route.startswith("/static/"):
        return Permission.NONE
    return Permission.READ if method in ("GET", "HEAD") or route in _POSTS_THAT_READ else Permission.REVIEW


def _refusal(request: web.Request, needed: Permission, proven: Permission) -> web.Response:
    status = 403 if proven else 401
    kind, variable = ("review", REVIEW) if needed is Permission.REVIEW else ("read", READ)
    if request.path.startswith(_API):
        cause = "this token may only read" if proven else "the token is missing or wrong"
        reply = json_reply({"error": f"{cause}; give the {kind} token ({variable}) as a bearer token"}, status)
    elif request.method in ("GET", "HEAD"):
        return web.Response(status=303, headers={"Location": link("/sign-in", next=request.raw_path)})
    else:
        reply = error_page(request, status, f"Nothing was done. Sign in with the {kind} token {_KEEP_YOUR_WORK}")
    if status == 401:
        reply.headers["WWW-Authenticate"] = _CHALLENGE
    return reply


@web.middleware
async def same_origin_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Keep other sites from changing anything through a visitor's browser."""
    if request.method not in ("GET", "HEAD") and _is_foreign(request):
        return json_reply({"error": "a page on another site cannot make this request"}, 403)
    return await handler(request)


def _is_foreign(request: web.Request) -> bool:
    # Browsers send one of these two with every such request, and other clients neither.
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2].lower() != request.host.lower()
