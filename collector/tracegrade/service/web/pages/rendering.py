"""Turns templates into responses, and errors into pages."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from aiohttp import web
from aiohttp.typedefs import Handler

from tracegrade.durations import DAY, HOUR
from tracegrade.regression import wording
from tracegrade.service.web.messages import BAD_INPUT, problem_of
from tracegrade.store.database import StoreUnavailableError
from tracegrade.text import dollars_text, percent_text, seconds_text


@dataclass(frozen=True)
class Visitor:
    """Who is behind the request that is being answered."""

    signed_in: bool
    may_review: bool


VISITOR: ContextVar[Visitor] = ContextVar("visitor")


if TYPE_CHECKING:
    from jinja2 import Environment

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    # Not `no-referrer`, under which browsers send `Origin: null` with our own forms.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STATIC = Path(__file__).with_name("static")


def render(request: web.Request, template: str, status: int = 200, **context: object) -> web.Response:
    page = (
        _environment()
        .get_template(template)
        .render(request=request, visitor=VISITOR.get(Visitor(signed_in=False, may_review=False)), **context)
    )
    # Trace text can hold lone surrogates, which UTF-8 cannot.
    body = page.encode(errors="replace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8", headers=_HEADERS)


def error_page(request: web.Request, status: int, message: str) -> web.Response:
    return render(request, "error.html", status, heading=HTTPStatus(status).phrase, message=message)


@web.middleware
async def errors_as_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.path.startswith(("/api/", "/metrics")):
        return await handler(request)
    try:
        return await handler(request)
    except BAD_INPUT as error:
        return error_page(request, 400, problem_of(error))
    except web.HTTPNotFound:
        return error_page(request, 404, "There is no page at this address.")
    except StoreUnavailableError:
        return error_page(request, 503, "The store cannot be reached. Try again in a moment.")


def static_routes() -> list[web.RouteDef]:
    def route(file: Path) -> web.RouteDef:
        async def send(_: web.Request) -> web.FileResponse:
            # Revalidated each time, so that an upgrade never pairs new pages with an old stylesheet.
            return web.FileResponse(file, headers={"Cache-Control": "no-cache"})

        return web.get(f"/static/{file.name}", send)

    return [route(file) for file in _STATIC.iterdir()]


@cache
def _environment() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(moment=moment, ago=ago, number="{:,}".format, percent=percent_text)
    environment.filters.update(seconds=seconds_text, dollars=dollars_text)
    environment.globals.update(link=link, session_link=session_link, amount=wording.amount, headline=wording.title)
    environment.filters.update(pairs=pairs)
    environment.globals.update(effect=wording.effect, is_few=wording.is_few, accepted_level=wording.accepted_level)
    return environment


def moment(when: datetime | float) -> str:
    when = when if isinstance(when, datetime) else datetime.fromtimestamp(when, UTC)
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def ago(when: datetime | float) -> str:
    seconds = time.time() - (when.timestamp() if isinstance(when, datetime) else when)
    for unit, length, least in (("d", DAY, 2), ("h", HOUR, 2), ("min", 60, 1)):
        if abs(seconds) >= length * least:
            span = f"{abs(seconds) // length:.0f} {unit}"
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now"


def is_own_page(address: str) -> bool:
    # Browsers take `//` and `/\` for the start of another site's address, and skip tabs and line ends.
    return re.fullmatch(r"/(?![/\\])[!-~]*", address) is not None


def link(path: str, /, **query: object) -> str:
    given = urlencode(pairs(query), errors="replace")
    return f"{path}?{given}" if given else path


def session_link(session_id: str, **query: object) -> str:
    # A browser would read these as relative path segments.
    if session_id in (".", ".."):
        return link("/sessions/-", session_id=session_id, **query)
    return link(f"/sessions/{quote(session_id, safe='', errors='replace')}", **query)


def pairs(fields: Mapping[str, object]) -> list[tuple[str, object]]:
    """Return the names and values of a query or form. A list repeats its name, and what is empty is left out."""
    lists = {name: value if isinstance(value, list | tuple) else [value] for name, value in fields.items()}
    return [(name, value) for name, values in lists.items() for value in values if value not in (None, "")]
