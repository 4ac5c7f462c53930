"""Delivers batches over OTLP/HTTP, with the specification's retries, and diagnoses a wrong address.

The SDK's exporter is not used, because it takes only its own spans and hides partial successes.
"""

from __future__ import annotations

import gzip
import re
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.parse import quote, urlsplit

from google.protobuf.message import DecodeError
from google.rpc import status_pb2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from tracegrade.cli.api_client import describe_failure
from tracegrade.cli.sending.batches import Batch
from tracegrade.errors import InputError
from tracegrade.ingest.files.notes import Notes
from tracegrade.ingest.otlp.chunks import Signal
from tracegrade.service.access.tokens import SEND
from tracegrade.text import printable
from tracegrade_evals.http import HttpError, HttpResponse, request

_RETRYABLE = (429, 502, 503, 504)
_REQUEST_TIMEOUT_SECONDS = 60
_MAX_RETRY_SECONDS = 120
_MIN_WAIT_SECONDS = 0.5
_BACKOFF = wait_exponential(multiplier=_MIN_WAIT_SECONDS, max=10)
_PROTOBUF_HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}
_USE_HTTP_PORT = "Use the OTLP/HTTP port, which is 4318 by default."


class UndeliveredError(Exception):
    """The service was there, but refused a batch or stopped answering."""


class _RetryableError(Exception):
    """A failed attempt that the specification allows to be repeated."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Endpoint:
    """An OTLP/HTTP address. It follows no redirect and uses no proxy, so traces and headers go nowhere else."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            valid = parts.scheme in ("http", "https") and (parts.hostname or "").encode("idna") and parts.port != 0
        except ValueError:
            valid = False
        if not valid or re.search(r"[\0- ]", url):
            raise InputError("--endpoint must be a URL such as http://127.0.0.1:4318")
        if parts.username is not None or parts.query:
            raise InputError("--endpoint takes no user name or query; pass credentials with --header")
        base_path = quote(re.sub(r"(/v1/(traces|logs))?/*$", "", parts.path), safe="/%")
        self.url = f"{parts.scheme}://{parts.netloc}{base_path}"
        self._headers = headers

    def post(self, path: str, gzipped: bytes) -> HttpResponse:
        headers = {**self._headers, **_PROTOBUF_HEADERS}
        return request(self.url + path, gzipped, headers=headers, timeout=_REQUEST_TIMEOUT_SECONDS)

    def get(self, path: str) -> HttpResponse:
        return request(self.url + path, headers=self._headers, timeout=_REQUEST_TIMEOUT_SECONDS)


class Sender:
    """Sends batches to an endpoint, and counts the spans and log records that it accepts and rejects."""

    def __init__(self, endpoint: Endpoint, notes: Notes, sleep: Callable[[float], None] = time.sleep) -> None:
        self._endpoint, self._notes, self._sleep = endpoint, notes, sleep
        self.accepted: Counter[Signal] = Counter()
        self.rejected: Counter[Signal] = Counter()

    def check(self) -> None:
        """Send an empty request, so that a wrong address fails at once and is not retried."""
        url = self._endpoint.url
        try:
            response = self._endpoint.post("/v1/traces", gzip.compress(b""))
        except HttpError as error:
            message = f"cannot reach {url}: {describe_failure(error)}"
            if error.kind == "refused":
                message = f"nothing is listening at {url}. Start `tracegrade serve`, or set --endpoint."
            elif error.kind == "protocol":
                guess = "it may be the gRPC port" + (", or need https://" if url.startswith("http:") else "")
                message = f"{url} does not speak HTTP/1.1; {guess}. {_USE_HTTP_PORT}"
            raise InputError(message) from None
        if response.status in (401, 403, 404, 405) and self._is_web_port():
            raise InputError(f"{url} looks like the web port, which takes no traces. {_USE_HTTP_PORT}")
        if response.status in (401, 403):
            raise InputError(f"{url} answered {_status_text(response)}. Set {SEND}, or pass credentials with --header.")
        if response.status in (404, 405) or 300 <= response.status < 400:
            raise InputError(f"{url}/v1/traces answered {_status_text(response)}. {_USE_HTTP_PORT}")

    def send(self, batch: Batch) -> None:
        """Deliver the batch, halving it while it is too large, or raise UndeliveredError."""
        response = self._post(batch)
        count = len(batch.items)
        if response.status == 413 and count > 1:
            for half in batch.halves():
                self.send(half)
            return
        if response.status == 413:
            rejected, message = 1, _status_text(response)
        elif 200 <= response.status < 300:
            rejected, message = _partial_success(response)
        else:
            raise UndeliveredError(f"{self._endpoint.url}/v1/{batch.signal} answered {_status_text(response)}")
        rejected = max(0, min(rejected, count))
        self.accepted[batch.signal] += count - rejected
        self.rejected[batch.signal] += rejected
        if rejected:
            self._notes.add("rejections", f"The service rejected {rejected:,} of {count:,}: {message}", rejected)
        elif message:
            self._notes.add("remarks", f"The service warns: {message}")

    def _post(self, batch: Batch) -> HttpResponse:
        retrying = Retrying(
            sleep=self._sleep,
            retry=retry_if_exception_type(_RetryableError),
            wait=_retry_delay,
            stop=_out_of_time,
            reraise=True,
        )
        try:
            return retrying(self._post_once, f"/v1/{batch.signal}", gzip.compress(batch.encode(), compresslevel=3))
        except _RetryableError as error:
            url = self._endpoint.url
            raise UndeliveredError(f"{url} will take nothing within {_MAX_RETRY_SECONDS} s: {error}") from None

    def _post_once(self, path: str, body: bytes) -> HttpResponse:
        try:
            response = self._endpoint.post(path, body)
        except HttpError as error:
            raise _RetryableError(describe_failure(error)) from None
        if response.status in _RETRYABLE:
            raise _RetryableError(_status_text(response), response.retry_after)
        return response

    def _is_web_port(self) -> bool:
        with suppress(HttpError):
            # A refusal names the variable for the read token, so it is recognised too.
            return b"tracegrade_" in self._endpoint.get("/metrics").body.lower()
        return False


def _retry_delay(state: RetryCallState) -> float:
    """Wait as long as the server asked, or else back off exponentially."""
    error = state.outcome and state.outcome.exception()
    if isinstance(error, _RetryableError) and error.retry_after:
        return max(error.retry_after, _MIN_WAIT_SECONDS)
    return _BACKOFF(state)


def _out_of_time(state: RetryCallState) -> bool:
    """Whether the next attempt would start after the limit on a batch's retries."""
    return max(state.seconds_since_start or 0, state.idle_for) + state.upcoming_sleep > _MAX_RETRY_SECONDS


def _protobuf_body(response: HttpResponse) -> bytes:
    return response.body if "protobuf" in response.headers.get("Content-Type", "") else b""


def _partial_success(response: HttpResponse) -> tuple[int, str]:
    """Return the number of rejected items, and why. The responses to logs and to spans have the same fields."""
    with suppress(DecodeError):
        partial = ExportTraceServiceResponse.FromString(_protobuf_body(response)).partial_success
        return partial.rejected_spans, partial.error_message[:300]
    return 0, ""


def _status_text(response: HttpResponse) -> str:
    with suppress(DecodeError):
        if message := status_pb2.Status.FromString(_protobuf_body(response)).message:
            return f"HTTP {response.status} ({printable(message[:300])})"
    return f"HTTP {response.status}"
