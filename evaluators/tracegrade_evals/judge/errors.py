"""Why a judge gave no verdict. A server's error text may quote the key or the prompt, so it is never repeated."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from tracegrade_evals.http import HttpError, HttpResponse

Code = Literal[
    "unreachable",
    "timeout",
    "rate_limited",
    "server_error",
    "unauthorized",
    "rejected",
    "too_long",
    "truncated",
    "refused",
    "empty",
    "unparsable",
    "budget_spent",
]

_MAX_DELAY_SECONDS = 3600.0
_CONTEXT_OVERFLOW = re.compile(
    r"context[_ ](length|size|window)|prompt is too long|input token count|maximum model length|too many tokens"
    r"|max_model_len|max_tokens must be at least 1, got|tokens \+ `max_new_tokens`",
    re.I,
)
_OVER_RATE_LIMIT_ALONE = re.compile(r"request too large", re.I)
_BAD_KEY = re.compile(r"api[_ ]key[_ ](not valid|invalid|expired)|valid api key", re.I)
_CONTENT_FILTERED = re.compile(r"content_(filter|policy)|invalid_prompt")
_QUOTA_SPENT = re.compile(
    r"insufficient_quota|credit balance|reached your .{0,30}usage limits|billing_hard_limit|key limit exceeded"
    r"|budget_exceeded|budget has been exceeded|ExceededBudget",
    re.I,
)
_HARM_FILTERS = ("hate", "sexual", "violence", "self_harm", "safety", "prohibited_content")


class JudgeError(Exception):
    """The judge gave no verdict. `transient` says whether a later attempt may succeed."""

    quota_spent = False
    """Whether the account's quota or credit is spent, so that no request can succeed until it is renewed."""

    def __init__(self, code: Code, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.transient = transient

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.code, str(self)), vars(self)


class StatusError(JudgeError):
    """An error response, with what the client needs to try again."""

    server_message = ""
    """The server's error text, if it may name an option to change. For matching only, never for display."""
    delay: float | None = None
    """The seconds that the server asked the client to wait."""


class FilterError(JudgeError):
    """The provider's content filter blocked the request or the reply."""

    harms: tuple[str, ...] | None = None
    """The harms that it found, or None if it gave no cause. Empty for other causes, such as a jailbreak."""


def filter_failure(message: str, report: dict[str, Any], cause: str = "") -> FilterError:
    """Explain a block from Azure's `report` of its filters, or from the `cause` in Gemini's finish reason."""
    results = report.get("content_filter_result") or report.get("content_filter_results")
    fired = {cause.strip().lower()} - {""}
    if isinstance(results, dict):
        fired |= {name for name, each in results.items() if isinstance(each, dict) and each.get("filtered")}
    failure = FilterError("refused", message)
    failure.harms = tuple(name for name in _HARM_FILTERS if name in fired) if fired else None
    return failure


def connection_failure(error: HttpError, timeout: float) -> JudgeError:
    """Explain a request that got no response."""
    if error.kind == "timeout":
        return JudgeError("timeout", f"the judge did not answer within timeout_seconds ({timeout:g})", transient=True)
    cause = {
        "certificate": f"its certificate is not trusted ({error}); SSL_CERT_FILE names other authorities",
        "tls": "TLS failed; check the scheme and port of base_url",
    }.get(error.kind, str(error))
    return JudgeError("unreachable", f"the judge cannot be reached: {cause}", transient=True)


def read_failure(response: HttpResponse, document: object) -> JudgeError:
    """Classify an error response. `document` is its body as JSON, or None."""
    status, error = response.status, _error_in(document)
    server_message = _error_text(error) if error else response.body[:2000].decode(errors="replace")
    # Gateways answer 200 at once and put the real status in the body.
    if status == 200:
        status = code if isinstance(code := error.get("code"), int) and 400 <= code < 600 else 502
    code, cause, transient = _classify(status, server_message)
    message = f"the judge answered HTTP {status}: {cause}"
    if code == "refused":
        report = error.get("innererror") or error.get("inner_error")
        return filter_failure(message, report if isinstance(report, dict) else {})
    failure = StatusError(code, message, transient=transient)
    failure.quota_spent = code == "rate_limited" and _is_quota_spent(status, server_message)
    # Some servers report an option that they cannot handle as an internal error.
    if code == "rejected" or status == 500 or (code == "too_long" and _CONTEXT_OVERFLOW.search(server_message)):
        failure.server_message = f"{error.get('param') or ''} {server_message}"
    failure.delay = _requested_delay(response, error)
    return failure


def _classify(status: int, server_message: str) -> tuple[Code, str, bool]:
    """Return the code, the cause in our own words, and whether the failure is transient."""
    if 300 <= status < 400:
        return "rejected", "a redirect, which is not followed; set base_url to the final address", False
    if _is_quota_spent(status, server_message):
        return "rate_limited", "the account's quota or credit is spent", True
    if status == 429 and _OVER_RATE_LIMIT_ALONE.search(server_message):
        return "too_long", "the request alone is over the rate limit; lower context_characters or max_tokens", False
    if status == 429:
        return "rate_limited", "too many requests; requests_per_minute sets a limit", True
    if status in (401, 403) or _BAD_KEY.search(server_message):
        return (
            "unauthorized",
            "the key is missing, wrong or not allowed this model; check api_key_env or headers_env",
            False,
        )
    if status == 413 or _CONTEXT_OVERFLOW.search(server_message):
        return "too_long", "the request overflows the model's context; lower context_characters or max_tokens", False
    if _CONTENT_FILTERED.search(server_message):
        return "refused", "its content filter blocked the request", False
    if status in (404, 405):
        return "rejected", "no such model or path; check model, and base_url, which usually ends in /v1", False
    if status in (408, 409) or (status >= 500 and status != 501):
        return "server_error", "it is failing or overloaded", True
    if re.search(r"\bmodel", server_message, re.I):
        return "rejected", "it does not accept the request for this model; check model", False
    return "rejected", "it does not accept the request; its own log may say why", False


def _is_quota_spent(status: int, server_message: str) -> bool:
    return status == 402 or bool(_QUOTA_SPENT.search(server_message))


def _error_in(document: object) -> dict[str, Any]:
    """Find the error object, in any of the shapes that servers use."""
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


def _error_text(error: dict[str, Any]) -> str:
    return " ".join(str(error[field])[:2000] for field in ("code", "type", "message") if error.get(field))


def _requested_delay(response: HttpResponse, error: dict[str, Any]) -> float | None:
    """Return the first delay stated in OpenAI's header, the standard header or Gemini's error details."""
    stated = [(response.headers.get("retry-after-ms", ""), 0.001), (str(response.retry_after), 1.0)]
    if isinstance(details := error.get("details"), list):
        stated += [(str(each.get("retryDelay")).removesuffix("s"), 1.0) for each in details if isinstance(each, dict)]
    for number, unit in stated:
        with suppress(ValueError):
            if (seconds := float(number) * unit) >= 0:
                return min(seconds, _MAX_DELAY_SECONDS)
    return None
