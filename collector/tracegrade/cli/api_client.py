"""Calls a running service's API, and explains a failure in terms of the command's options."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

import msgspec

from tracegrade.cli.options import authorization
from tracegrade.errors import InputError
from tracegrade.service.access.tokens import READ, REVIEW
from tracegrade_evals.http import HttpError, request

T = TypeVar("T")

_TIMEOUT_SECONDS = 60
_MAX_RESPONSE_BYTES = 256 << 20


def call_api(base_url: str, path: str, kind: type[T], body: object = None, *, reviewing: bool = False) -> T:
    """GET the path, or POST to it if there is a body, and return the JSON response as that type."""
    token = authorization(REVIEW, READ) if reviewing else authorization(READ, REVIEW)
    content = fetch(base_url, path, token, None if body is None else msgspec.json.encode(body))
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, ValueError):
        raise _wrong_port(base_url) from None


def fetch(base_url: str, path: str, token: Mapping[str, str], body: bytes | None = None) -> bytes:
    """Return the body of a successful response from the web port, or raise InputError."""
    if "@" in base_url:
        raise InputError(f"the URL takes no user name or password; put the token in {READ}")
    if not base_url.startswith(("http://", "https://")):
        raise InputError(f"{base_url} is not an http:// or https:// URL")
    try:
        response = request(
            base_url.rstrip("/") + path,
            body,
            headers={"Content-Type": "application/json", **token},
            timeout=_TIMEOUT_SECONDS,
            max_bytes=_MAX_RESPONSE_BYTES,
            use_proxy=True,
            # A redirect would carry the token to an address that the user never gave.
            follow_redirects=not token,
        )
    except HttpError as error:
        if error.kind == "protocol":
            raise _wrong_port(base_url) from None
        advice = "" if error.kind in ("certificate", "tls") else "; is `tracegrade serve` running?"
        raise InputError(f"cannot reach {base_url}: {describe_failure(error)}{advice}") from None
    if response.truncated:
        raise InputError(f"the response from {base_url} is over {_MAX_RESPONSE_BYTES >> 20} MiB")
    if response.status < 300:
        return response.body
    if response.status < 400:
        raise InputError(f"{base_url} redirects, and a token follows no redirect; give the final URL")
    try:
        message = msgspec.json.decode(response.body)["error"]
    except (msgspec.DecodeError, ValueError, KeyError, TypeError):
        raise _wrong_port(base_url, response.status) from None
    raise InputError(f"{base_url}: {message}")


def describe_failure(error: HttpError) -> str:
    """Say why a request to the service failed and, for TLS, how to fix it."""
    if error.kind == "certificate":
        return f"its certificate is not trusted ({str(error).rstrip('.')}). For a private authority, set SSL_CERT_FILE."
    if error.kind == "tls":
        return f"the TLS handshake failed ({error}). If the service has no --tls-cert, use http://."
    return str(error)


def _wrong_port(base_url: str, status: int | None = None) -> InputError:
    detail = f": HTTP {status}" if status else "; it may need https://" if base_url.startswith("http:") else ""
    return InputError(f"{base_url} does not answer as tracegrade's web port does (9464 by default){detail}")
