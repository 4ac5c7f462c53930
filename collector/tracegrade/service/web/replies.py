"""JSON replies, and the one place where errors become them."""

from __future__ import annotations

from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError

from tracegrade.errors import InputError
from tracegrade.store.database import StoreUnavailableError
from tracegrade.workflows.invocation_json import encode_json
from tracegrade_evals.validation import describe_errors

Query = TypeVar("Query", bound=BaseModel)


def json_reply(value: object, status: int = 200) -> web.Response:
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
    return web.Response(body=encode_json(value), status=status, content_type="application/json", headers=headers)


def query_of(request: web.Request, model: type[Query]) -> Query:
    """An empty parameter, as a form or a dashboard sends, counts as absent."""
    return model.model_validate({key: value for key, value in request.query.items() if value})


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except InputError as error:
        return json_reply({"error": str(error)}, 400)
    except ValidationError as error:
        return json_reply({"error": describe_errors(error)}, 400)
    except StoreUnavailableError:
        return json_reply({"error": "the store is failing; retry shortly"}, 503)
