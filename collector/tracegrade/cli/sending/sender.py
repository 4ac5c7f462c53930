"""Delivers batches as the OTLP specification asks, and explains a port that takes none."""

from __future__ import annotations

import gzip
import ssl
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import BadStatusLine, HTTPException

from google.protobuf.message import DecodeError
from google.rpc import status_pb2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tracegrade.cli.sending.batches import Batch
from tracegrade.cli.sending.endpoint import Endpoint, Reply
from tracegrade.cli.sending.tls_trouble import tls_trouble
from tracegrade.errors import InputError
from tracegrade.ingest.files.notes import Notes
from tracegrade.ingest.otlp.chunks import Signal
from tracegrade.service.access.tokens import SEND
from tracegrade.text import printable

_RETRYABLE = (429, 502, 503, 504)
_PATIENCE_SECONDS = 120
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 10
_USE_HTTP_PORT = "Use the OTLP/HTTP port, which is 4318 by default."


class UndeliveredError(Exception):
    """The service was there, but refused a batch or stopped answering."""


class Sender:
    def __init__(self, endpoint: Endpoint, notes: Notes, sleep: Callable[[float], None] = time.sleep) -> None:
        self._endpoint, self._notes, self._sleep = endpoint, notes, sleep
        self.accepted: Counter[Signal] = Counter()
        self.rejected: Counter[Signal] = Counter()

    def check(self) -> None:
        """Send an empty request, so that a wrong address fails at once and is not retried."""
        url = self._endpoint.url
        try:
            reply = self._endpoint.post("/v1/traces", gzip.compress(b""))
        except ConnectionRefusedError:
            raise InputError(f"nothing is listening at {url}. Start `tracegrade serve`, or set --endpoint.") from None
        except (BadStatusLine, ConnectionError):
            guess = "it may be the gRPC port" + (", or need https://" if url.startswith("http:") else "")
            raise InputError(f"{url} does not speak HTTP/1.1; {guess}. {_USE_HTTP_PORT}") from None
        except ssl.SSLError as error:
            raise InputError(f"cannot reach {url}: {tls_trouble(error)}") from None
        except (OSError, HTTPException) as error:
            raise InputError(f"cannot reach {url}: {error}") from None
        if reply.status in (401, 403, 404, 405) and self._is_web_port():
            raise InputError(f"{url} looks like the web port, which takes no traces. {_USE_HTTP_PORT}")
        if reply.status in (401, 403):
            raise InputError(f"{url} answered {_described(reply)}. Set {SEND}, or pass credentials with --header.")
        if reply.status in (404, 405) or 300 <= reply.status < 400:
            raise InputError(f"{url}/v1/traces answered {_described(reply)}. {_USE_HTTP_PORT}")

    def send(self, batch: Batch) -> None:
        reply = self._post(batch)
        count = len(batch.items)
        if reply.status == 413 and count > 1:
            for half in batch.halves():
                self.send(half)
            return
        if reply.status == 413:
            rejected, message = 1, _described(reply)
        elif 200 <= reply.status < 300:
            rejected, message = _partial_success(reply)
        else:
            raise UndeliveredError(f"{self._endpoint.url}/v1/{batch.signal} answered {_described(reply)}")
        rejected = max(0, min(rejected, count))
        self.accepted[batch.signal] += count - rejected
        self.rejected[batch.signal] += rejected
        if rejected:
            self._notes.add("rejections", f"The service rejected {rejected:,} of {count:,}: {message}", rejected)
        elif message:
            self._notes.add("remarks", f"The service warns: {message}")

    def _post(self, batch: Batch) -> Reply:
        body = gzip.compress(batch.encode(), compresslevel=3)
        spent, backoff = 0.0, _FIRST_WAIT
        while True:
            began, asked = time.monotonic(), 0.0
            try:
                reply = self._endpoint.post(f"/v1/{batch.signal}", body)
                if reply.status not in _RETRYABLE:
                    return reply
                trouble, asked = _described(reply), _seconds(reply.retry_after)
            except (OSError, HTTPException) as error:
                trouble = printable(str(error)[:200])
            wait = max(asked, _FIRST_WAIT) if asked else backoff
            spent += time.monotonic() - began + wait
            if spent > _PATIENCE_SECONDS:
                raise UndeliveredError(
                    f"{self._endpoint.url} will take nothing within {_PATIENCE_SECONDS} s: {trouble}"
                )
            self._sleep(wait)
            backoff = min(backoff * 2, _LONGEST_WAIT)

    def _is_web_port(self) -> bool:
        with suppress(OSError, HTTPException):
            # A refusal names the variable for the read token, so it is recognised too.
            return b"tracegrade_" in self._endpoint.get("/metrics").body.lower()
        return False


def _seconds(retry_after: str | None) -> float:
    """The header holds a number of seconds or a date."""
    try:
        text = (retry_after or "").strip()
        return float(text) if text.isdigit() else max(0, parsedate_to_datetime(text).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0


def _partial_success(reply: Reply) -> tuple[int, str]:
    """The answer to logs has the same fields as the answer to spans."""
    with suppress(DecodeError):
        partial = ExportTraceServiceResponse.FromString(reply.body if reply.is_protobuf else b"").partial_success
        return partial.rejected_spans, partial.error_message[:300]
    return 0, ""


def _described(reply: Reply) -> str:
    with suppress(DecodeError):
        if reply.is_protobuf and (message := status_pb2.Status.FromString(reply.body).message):
            return f"HTTP {reply.status} ({printable(message[:300])})"
    return f"HTTP {reply.status}"
