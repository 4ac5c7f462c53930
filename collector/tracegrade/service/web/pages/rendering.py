"""Turns templates into responses, and refusals into pages."""

from __future__ import annotations

from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from tracegrade.errors import InputError
from tracegrade.regression import wording
from tracegrade.service.web.pages import formats
from tracegrade.service.web.visitor import VISITOR, Visitor
from tracegrade.store.database import StoreUnavailableError
from tracegrade_evals.validation import describe_errors

if TYPE_CHECKING:
    from jinja2 import Environment

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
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
    except InputError as error:
        return error_page(request, 400, str(error))
    except ValidationError as error:
        return error_page(request, 400, describe_errors(error))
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
    environment.filters.update(moment=formats.moment, ago=formats.ago, number="{:,}".format, percent=formats.percent)
    environment.globals.update(link=formats.link, amount=wording.amount, headline=wording.headline)
    return environment
