"""Calls a running service's API."""

from __future__ import annotations

import http.client
import ssl
import urllib.error
import urllib.request
from typing import TypeVar

import msgspec

from tracegrade.cli.options import authorization
from tracegrade.cli.sending.tls_trouble import tls_trouble
from tracegrade.errors import InputError
from tracegrade.service.access.tokens import READ, REVIEW

T = TypeVar("T")


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the token to an address that the user never gave."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def call_api(base_url: str, path: str, kind: type[T], body: object = None, *, reviewing: bool = False) -> T:
    """GET the path, or POST to it if there is a body, and return the reply as that type."""
    if "@" in base_url:
        raise InputError(f"the URL takes no user name or password; put the token in {READ}")
    if not base_url.startswith(("http://", "https://")):
        raise InputError(f"{base_url} is not an http:// or https:// URL")
    data = None if body is None else msgspec.json.encode(body)
    token = authorization(REVIEW, READ) if reviewing else authorization(READ, REVIEW)
    opener = urllib.request.build_opener(*([_NoRedirects] if token else []))
    request = urllib.request.Request(base_url.rstrip("/") + path, data, {"Content-Type": "application/json", **token})
    wrong_port = f"{base_url} does not answer as tracegrade's web port does (9464 by default)"
    try:
        with opener.open(request, timeout=60) as reply:
            return msgspec.json.decode(reply.read(), type=kind)
    except urllib.error.HTTPError as error:
        if 300 <= error.code < 400:
            raise InputError(f"{base_url} redirects, and a token follows no redirect; give the final URL") from None
        try:
            raise InputError(f"{base_url}: {msgspec.json.decode(error.read())['error']}") from None
        except (msgspec.DecodeError, KeyError, TypeError):
            raise InputError(f"{wrong_port}: HTTP {error.code}") from None
    except urllib.error.URLError as error:
        if isinstance(error.reason, ssl.SSLError):
            raise InputError(f"cannot reach {base_url}: {tls_trouble(error.reason)}") from None
        raise InputError(f"cannot reach {base_url}: {error.reason}; is `tracegrade serve` running?") from None
    except (OSError, ValueError, http.client.HTTPException):
        raise InputError(wrong_port + ("; it may need https://" if base_url.startswith("http:") else "")) from None
