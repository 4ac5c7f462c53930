"""One OTLP/HTTP address. The SDK's exporter will not do: it takes only its own spans, and hides partial successes."""

from __future__ import annotations

import http.client
import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from tracegrade.errors import InputError

_TIMEOUT_SECONDS = 30
_MOST_REPLY_BYTES = 4 << 20
_PROTOBUF = "application/x-protobuf"


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: bytes
    is_protobuf: bool
    retry_after: str | None


class Endpoint:
    """Follows no redirect and uses no proxy, so that traces and headers go only where the user said."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[\0- ]", url):
                raise ValueError
            self._host, self._port = parts.hostname.encode("idna").decode(), parts.port
        except ValueError:
            raise InputError("--endpoint must be a URL such as http://127.0.0.1:4318") from None
        if parts.username or parts.query:
            raise InputError("--endpoint takes no user name or query; pass credentials with --header")
        self._kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        self._base = quote(re.sub(r"(/v1/(traces|logs))?/*$", "", parts.path), safe="/%")
        self._headers = headers
        self.url = f"{parts.scheme}://{parts.netloc}{self._base}"

    def post(self, path: str, gzipped: bytes) -> Reply:
        return self._ask("POST", path, gzipped, {"Content-Type": _PROTOBUF, "Content-Encoding": "gzip"})

    def get(self, path: str) -> Reply:
        return self._ask("GET", path, None, {})

    def _ask(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> Reply:
        port = self._port or self._kind.default_port
        with closing(self._kind(self._host, port, timeout=_TIMEOUT_SECONDS)) as connection:
            connection.request(method, self._base + path, body, {**self._headers, **headers})
            reply = connection.getresponse()
            is_protobuf = "protobuf" in reply.getheader("Content-Type", "")
            return Reply(reply.status, reply.read(_MOST_REPLY_BYTES), is_protobuf, reply.getheader("Retry-After"))
