"""One POST, bounded in time and size."""

import base64
import socket
import ssl
import threading
import urllib.request
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote, urlsplit

import urllib3
from urllib3 import exceptions

from tracegrade_evals.judge.errors import JudgeError

_MAX_REPLY_BYTES = 4 << 20
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes


def post(url: str, body: bytes, key: str | None, seconds: float) -> Response:
    # A socket's timeout starts afresh with each byte and ignores name lookup, so a thread does the waiting.
    exchange = _Exchange(url, body, key, seconds)
    threading.Thread(target=exchange.run, name="judge-request", daemon=True).start()
    try:
        return exchange.response.result(seconds)
    except (TimeoutError, exceptions.ReadTimeoutError):
        failure = JudgeError(
            "timeout", f"the judge did not answer within timeout_seconds ({seconds:g})", transient=True
        )
    except (exceptions.HTTPError, OSError) as error:
        failure = JudgeError("unreachable", f"the judge cannot be reached: {_cause(error)}", transient=True)
    finally:
        exchange.hang_up()
    # Raised out here because the library's exceptions quote the URL and what the server sent.
    raise failure


class _Exchange:
    """A request on a connection of its own, which can be cut without harm to others."""

    def __init__(self, url: str, body: bytes, key: str | None, seconds: float) -> None:
        self._url, credentials = _without_credentials(url)
        self._headers = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "tracegrade"}
        if authorization := f"Bearer {key}" if key else credentials:
            self._headers["Authorization"] = authorization
        self._body = body
        self._seconds = seconds
        self._socket: socket.socket | None = None
        self._abandoned = False
        self.response: Future[Response] = Future()

    def run(self) -> None:
        try:
            self.response.set_result(self._send())
        except Exception as error:
            self.response.set_exception(error)

    def hang_up(self) -> None:
        self._abandoned = True
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _connected(self, connection: socket.socket) -> None:
        self._socket = connection
        if self._abandoned:
            self.hang_up()

    def _send(self) -> Response:
        connected = self._connected
        with _manager(self._url) as manager:
            pool = manager.connection_from_url(self._url)

            class Watched(pool.ConnectionCls):  # type: ignore[name-defined,misc]
                def connect(self) -> None:
                    super().connect()
                    connected(self.sock)

            pool.ConnectionCls = Watched
            with manager.request(
                "POST",
                self._url,
                body=self._body,
                headers=self._headers,
                timeout=self._seconds,
                retries=False,
                redirect=False,
                preload_content=False,
            ) as response:
                body = bytearray()
                for chunk in response.stream():
                    body += chunk
                    if len(body) > _MAX_REPLY_BYTES:
                        raise JudgeError("unparsable", f"the judge's reply is over {_MAX_REPLY_BYTES >> 20} MiB")
                return Response(response.status, response.headers, bytes(body))


def _manager(url: str) -> urllib3.PoolManager:
    parts = urlsplit(url)
    trust = _trust() if parts.scheme == "https" else None
    proxy = urllib.request.getproxies().get(parts.scheme)
    if not proxy or parts.hostname in _LOOPBACK or urllib.request.proxy_bypass(parts.netloc):
        return urllib3.PoolManager(ssl_context=trust)
    proxy, credentials = _without_credentials(proxy if "://" in proxy else f"http://{proxy}")
    headers = {"Proxy-Authorization": credentials} if credentials else None
    return urllib3.ProxyManager(proxy, proxy_headers=headers, ssl_context=trust)


@cache
def _trust() -> ssl.SSLContext:
    return ssl.create_default_context()


def _without_credentials(url: str) -> tuple[str, str | None]:
    """The bare URL, and its credentials as the value of a header."""
    parts = urlsplit(url)
    if parts.username is None:
        return url, None
    pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return bare, f"Basic {base64.b64encode(pair.encode()).decode()}"


def _cause(error: Exception) -> str:
    match error:
        case exceptions.ProxyError():
            return "the proxy failed"
        case exceptions.NameResolutionError():
            return "its host name is unknown"
        case exceptions.SSLError(args=(ssl.SSLCertVerificationError() as failure, *_)):
            return f"its certificate is not trusted ({failure.verify_message}); SSL_CERT_FILE names other authorities"
        case exceptions.SSLError():
            return "TLS failed; check the scheme and port of base_url"
        case exceptions.NewConnectionError(__cause__=OSError(strerror=str(reason))):
            return reason.lower()
        case exceptions.ConnectTimeoutError():
            return "no connection was made"
    return "the connection broke"
