"""Reads error responses. A server's words may quote the key or the prompt, so they are never repeated."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from tracegrade_evals.judge.errors import Code, JudgeError

_LONGEST_DELAY_SECONDS = 3600.0
_OVERFLOW = re.compile(
    r"context[_ ](length|size|window)|prompt is too long|input token count|maximum model length|too many tokens", re.I
)
_BAD_KEY = re.compile(r"api[_ ]key[_ ](not valid|invalid|expired)|valid api key", re.I)
_FILTERED = re.compile(r"content_(filter|policy)|invalid_prompt")
_SPENT = re.compile(r"insufficient_quota|credit balance")


class StatusError(JudgeError):
    """An error response, with what the client needs to try again."""

    complaint = ""
    delay: float | None = None


def read_failure(status: int, headers: Mapping[str, str], document: object, body: bytes) -> StatusError:
    error = _error_in(document)
    complaint = _complaint(error) if error else body[:2000].decode(errors="replace")
    # Gateways answer 200 at once and put the real status in the body.
    if status == 200:
        status = code if isinstance(code := error.get("code"), int) and 400 <= code < 600 else 502
    code, cause, transient = _diagnose(status, complaint)
    failure = StatusError(code, f"the judge answered HTTP {status}: {cause}", transient=transient)
    # Some servers report an option that they cannot handle as their own failure.
    if code == "rejected" or status == 500:
        failure.complaint = f"{error.get('param') or ''} {complaint}"
    failure.delay = _delay(headers, error)
    return failure


def _diagnose(status: int, complaint: str) -> tuple[Code, str, bool]:
    if 300 <= status < 400:
        return "rejected", "a redirect, which is not followed; set base_url to the final address", False
    if status == 402 or _SPENT.search(complaint):
        return "rate_limited", "the account's quota or credit is spent", True
    if status == 429:
        return "rate_limited", "too many requests; requests_per_minute sets a limit", True
    if status in (401, 403) or _BAD_KEY.search(complaint):
        return "unauthorized", "the key is missing, wrong or not allowed this model; check api_key_env", False
    if status == 413 or _OVERFLOW.search(complaint):
        return "too_long", "the request overflows the model's context; lower context_characters or max_tokens", False
    if _FILTERED.search(complaint):
        return "refused", "its content filter blocked the request", False
    if status in (404, 405):
        return "rejected", "no such model or path; check model, and base_url, which usually ends in /v1", False
    if status in (408, 409) or (status >= 500 and status != 501):
        return "server_error", "it is failing or overloaded", True
    if re.search(r"\bmodel", complaint, re.I):
        return "rejected", "it does not accept the request for this model; check model", False
    return "rejected", "it does not accept the request; its own log may say why", False


def _error_in(document: object) -> dict[str, Any]:
    match document:
        case [first, *_]:
            return _error_in(first) if isinstance(first, dict) else {}
        case {"error": dict(error)}:
            return error
        case {"error": str(message)} | {"detail": str(message)}:
            return {"message": message}
        case {"detail": [{"loc": place, "msg": message}, *_]}:
            return {"message": f"{place} {message}"}
        case dict():
            return document
    return {}


def _complaint(error: dict[str, Any]) -> str:
    return " ".join(str(error[field])[:2000] for field in ("code", "type", "message") if error.get(field))


def _delay(headers: Mapping[str, str], error: dict[str, Any]) -> float | None:
    after = headers.get("retry-after", "")
    stated = [(headers.get("retry-after-ms", ""), 0.001), (after, 1.0)]
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(after):
            stated.append((str(mktime_tz(date) - time.time()), 1.0))
    if isinstance(details := error.get("details"), list):
        stated += [(str(each.get("retryDelay")).removesuffix("s"), 1.0) for each in details if isinstance(each, dict)]
    for number, unit in stated:
        with suppress(ValueError):
            if (seconds := float(number) * unit) >= 0:
                return min(seconds, _LONGEST_DELAY_SECONDS)
    return None
