"""Reads request bodies and queries within bounds, writes JSON replies, and turns errors into them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from multidict import MultiDict
from pydantic import BaseModel, ValidationError

from tracegrade.errors import InputError
from tracegrade.store.database import StoreUnavailableError
from tracegrade.workflows.invocation_json import encode_json
from tracegrade_evals.validation import describe_errors

BAD_INPUT = InputError, ValidationError
_JSON_MEGABYTES = 2
_FORM_MEGABYTES = 16  # A form spends up to twelve bytes on a character.
_MAX_FIELDS = 5000


def parse_json(text: str | bytes) -> Any:
    """Parse JSON, refusing NaN and broken Unicode, which could not be stored."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"not valid JSON: {str(error).removeprefix('JSON is malformed: ')}") from error
    except RecursionError as error:
        raise InputError("the JSON is nested too deeply") from error


async def json_body(request: web.Request) -> Any:
    return parse_json(await _read(request, _JSON_MEGABYTES))


async def form_body(request: web.Request) -> MultiDict[str]:
    if request.body_exists and request.content_type != "application/x-www-form-urlencoded":
        raise InputError("the form must be sent as application/x-www-form-urlencoded")
    text = (await _read(request, _FORM_MEGABYTES)).decode(errors="replace")
    try:
        return MultiDict(parse_qsl(text, keep_blank_values=True, max_num_fields=_MAX_FIELDS))
    except ValueError as error:
        raise InputError(f"the form has more than {_MAX_FIELDS} fields") from error


async def _read(request: web.Request, megabytes: int) -> bytes:
    try:
        return await request.clone(client_max_size=megabytes << 20).read()
    except web.HTTPRequestEntityTooLarge as error:
        raise InputError(f"the request is larger than {megabytes} MiB") from error


Query = TypeVar("Query", bound=BaseModel)


def json_reply(value: object, status: int = 200) -> web.Response:
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
    return web.Response(body=encode_json(value), status=status, content_type="application/json", headers=headers)


def query_of(request: web.Request, model: type[Query]) -> Query:
    """Validate the query. An empty parameter, as a form or a dashboard sends, counts as absent."""
    return model.model_validate(fields_of(request.query))


def fields_of(given: Mapping[str, str]) -> dict[str, Any]:
    """Return the fields of a query or form that are not empty. `attribute` may be repeated, and so is a list."""
    fields: dict[str, Any] = {name: value for name, value in given.items() if value}
    if "attribute" in fields:
        fields["attribute"] = list({value: None for name, value in given.items() if name == "attribute" and value})
    return fields


def problem_of(error: InputError | ValidationError) -> str:
    """Return what to tell the sender of a request that raised `BAD_INPUT`."""
    return describe_errors(error) if isinstance(error, ValidationError) else str(error)


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except BAD_INPUT as error:
        return json_reply({"error": problem_of(error)}, 400)
    except StoreUnavailableError:
        return json_reply({"error": "the store is failing; retry shortly"}, 503)
