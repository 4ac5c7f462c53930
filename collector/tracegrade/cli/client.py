"""Calls a running service's API."""

from __future__ import annotations

import http.client
import urllib.error
import urllib.request
from typing import TypeVar

import msgspec

from tracegrade.errors import InputError

T = TypeVar("T")


def call_api(base_url: str, path: str, kind: type[T], body: object = None) -> T:
    """GET the path, or POST to it if there is a body, and return the reply as that type."""
    if not base_url.startswith(("http://", "https://")):
        raise InputError(f"{base_url} is not an http:// or https:// URL")
    data = None if body is None else msgspec.json.encode(body)
    request = urllib.request.Request(base_url.rstrip("/") + path, data, {"Content-Type": "application/json"})
    wrong_port = f"{base_url} does not answer as tracegrade's web port does (9464 by default)"
    try:
        with urllib.request.urlopen(request, timeout=60) as reply:
            return msgspec.json.decode(reply.read(), type=kind)
    except urllib.error.HTTPError as error:
        try:
            raise InputError(f"{base_url}: {msgspec.json.decode(error.read())['error']}") from None
        except (msgspec.DecodeError, KeyError, TypeError):
            raise InputError(f"{wrong_port}: HTTP {error.code}") from None
    except urllib.error.URLError as error:
        raise InputError(f"cannot reach {base_url}: {error.reason}; is `tracegrade serve` running?") from None
    except (OSError, ValueError, http.client.HTTPException):
        raise InputError(wrong_port) from None
