"""The HTTP client of the judges and the commands: blocking requests, bounded in total time and in size.

Requests run on one background event loop per process. Unlike a socket's timeout, which restarts with each byte,
its deadline covers the whole request. Import this package only when a request is made, as aiohttp is slow to load.
"""

import asyncio
import atexit
import os
import ssl
import threading
import time
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import Literal
from urllib.parse import unquote, urlsplit

import aiohttp

__all__ = ["MAX_BODY_BYTES", "HttpError", "HttpResponse", "request"]

MAX_BODY_BYTES = 4 << 20

_MAX_HEADER_BYTES = 64 << 10
# Shorter than the 5 s after which common servers close an idle connection.
_KEEP_ALIVE_SECONDS = 4
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

_Kind = Literal["timeout", "proxy", "dns", "refused", "connect", "certificate", "tls", "protocol"]


class HttpError(Exception):
    """A request that got no complete response. The message never holds the URL, a header or the server's text."""

    def __init__(self, kind: _Kind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True, slots=True)
class HttpResponse:
    """A response of any status. Header names are case-insensitive."""

    status: int
    headers: Mapping[str, str]
    body: bytes
    truncated: bool = False
    """Whether the body was over the size limit, and only its start was read."""

    @property
    def retry_after(self) -> float | None:
        """The seconds that `Retry-After` asks for, as a number or as a date, unless that time has passed."""
        value = self.headers.get("retry-after", "")
        with suppress(ValueError, OverflowError):
            seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(value)) else float(value)
            if seconds >= 0:
                return seconds
        return None


def request(
    url: str,
    body: bytes | None = None,
    *,
    headers: Mapping[str, str],
    timeout: float,
    max_bytes: int = MAX_BODY_BYTES,
    use_proxy: bool = False,
    follow_redirects: bool = False,
) -> HttpResponse:
    """POST the body, or GET if there is none. Raise HttpError unless a response arrives within `timeout` seconds.

    Credentials in the URL are sent as Basic authentication, unless `headers` has an `Authorization`.
    `use_proxy` honours the environment's proxy variables, except for loopback addresses.
    """

    async def send(session: aiohttp.ClientSession) -> HttpResponse:
        address, credentials = _split_credentials(url)
        async with session.request(
            "GET" if body is None else "POST",
            address,
            data=body,
            headers={**credentials, **headers},
            proxy=_proxy_for(address) if use_proxy else None,
            ssl=_tls_context(os.environ.get("SSL_CERT_FILE")),
            allow_redirects=follow_redirects,
            timeout=aiohttp.ClientTimeout(total=timeout, ceil_threshold=float("inf")),
        ) as response:
            content = bytearray()
            while len(content) <= max_bytes and (chunk := await response.content.readany()):
                content += chunk
            return HttpResponse(response.status, response.headers, bytes(content[:max_bytes]), len(content) > max_bytes)

    with _pool_lock:
        pool = _pool(os.getpid())
    pending = asyncio.run_coroutine_threadsafe(send(pool.session), pool.loop)
    try:
        return pending.result()
    except (aiohttp.ClientError, OSError, ValueError) as error:
        failure = _classify(error)
    finally:
        pending.cancel()
    # Raised outside the handler so that aiohttp's exception, which quotes the URL, is not chained to it.
    raise failure


class _ConnectionPool:
    """An aiohttp session, and the thread that runs its event loop until the process exits."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self.loop = asyncio.new_event_loop()
        # A daemon, so that exiting does not wait for a request that hangs.
        threading.Thread(target=self.loop.run_forever, name="http-client", daemon=True).start()
        self.session = asyncio.run_coroutine_threadsafe(self._open(), self.loop).result()
        atexit.register(self._close)

    async def _open(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "tracegrade", "Accept-Encoding": "identity"},
            max_field_size=_MAX_HEADER_BYTES,
        )

    def _close(self) -> None:
        if os.getpid() == self._pid:
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(self.session.close(), self.loop).result(timeout=1)


# One pool per process id, because a forked child inherits the pool but not its thread.
_pool = cache(_ConnectionPool)
_pool_lock = threading.Lock()


@cache
def _tls_context(_authorities_file: str | None) -> ssl.SSLContext:
    """Load the trusted authorities once for each value of SSL_CERT_FILE, which OpenSSL reads by itself."""
    return ssl.create_default_context()


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    proxy = urllib.request.getproxies().get(parts.scheme)
    if not proxy or parts.hostname in _LOOPBACK or urllib.request.proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _split_credentials(url: str) -> tuple[str, dict[str, str]]:
    """Return the URL without its user name and password, and the header that carries them."""
    parts = urlsplit(url)
    if parts.username is None:
        return url, {}
    header = aiohttp.encode_basic_auth(unquote(parts.username), unquote(parts.password or ""))
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), {"Authorization": header}


def _classify(error: Exception) -> HttpError:
    match error:
        case TimeoutError():
            return HttpError("timeout", "timed out")
        case aiohttp.ClientProxyConnectionError() | aiohttp.ClientHttpProxyError():
            return HttpError("proxy", "the proxy failed")
        case aiohttp.ClientConnectorDNSError():
            return HttpError("dns", "its host name is unknown")
        case aiohttp.ClientConnectorCertificateError(certificate_error=ssl.SSLCertVerificationError() as cause):
            return HttpError("certificate", cause.verify_message)
        case aiohttp.ClientConnectorError(os_error=ssl.SSLError() as handshake):
            return HttpError("tls", str(handshake.reason))
        case aiohttp.ClientConnectorError(os_error=ConnectionRefusedError()):
            return HttpError("refused", "connection refused")
        case aiohttp.ClientConnectorError(errno=int(number)):
            return HttpError("connect", os.strerror(number).lower())
        case aiohttp.ClientConnectorError() | ValueError():
            return HttpError("connect", "no connection was made")
    return HttpError("protocol", "the connection broke")
