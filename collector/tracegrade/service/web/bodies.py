"""Reads request bodies, within a bound."""

from __future__ import annotations

from typing import Any
from urllib.parse import parse_qsl

import msgspec
from aiohttp import web
from multidict import MultiDict

from tracegrade.errors import InputError

_JSON_MEGABYTES = 2
_FORM_MEGABYTES = 16  # A form spends up to twelve bytes on a character.
_MOST_FIELDS = 5000


def parse_json(text: str | bytes) -> Any:
    """Unlike the standard library, this refuses NaN and broken Unicode, which could not be stored."""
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
        return MultiDict(parse_qsl(text, keep_blank_values=True, max_num_fields=_MOST_FIELDS))
    except ValueError as error:
        raise InputError(f"the form has more than {_MOST_FIELDS} fields") from error


async def _read(request: web.Request, megabytes: int) -> bytes:
    try:
        return await request.clone(client_max_size=megabytes << 20).read()
    except web.HTTPRequestEntityTooLarge as error:
        raise InputError(f"the request is larger than {megabytes} MiB") from error
