"""A client for OpenAI-compatible endpoints."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator
from tenacity import Retrying, TryAgain, retry_if_exception, retry_never, wait_exponential, wait_random_exponential

from tracegrade_evals.judge.endpoint import JudgeEndpoint, endpoint_for
from tracegrade_evals.judge.errors import JudgeError, StatusError, connection_failure, read_failure
from tracegrade_evals.judge.openai_api import (
    ChatReply,
    Json,
    Moderation,
    RequestFormat,
    ThinkingCutError,
    may_be_cut,
    prompt_cut,
    prompt_tokens,
    read_moderation,
    read_reply,
    tokens_used,
)
from tracegrade_evals.judge.usage import JudgeRequest, estimate_tokens, record_request, reserve_tokens

_FIRST_RETRY_SECONDS = 0.5
_MAX_RETRY_WAIT_SECONDS = 5.0
_MIN_RATE_LIMIT_WAIT_SECONDS = 0.1
_JSON_HEADERS = {"Content-Type": "application/json", "Accept": "application/json"}
_MAX_TOKENS = 4096
_MAX_TOKENS_WITH_THINKING = 16_384
# Allows for the tokens that a server's chat template adds to a prompt.
_TEMPLATE_TOKENS = 500
_PROBE_PADDING = "\n" + "- 0 " * 8
_PROBE_TOKENS = 16
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OWN_FIELDS = {
    "model",
    "messages",
    "max_tokens",
    "max_completion_tokens",
    "temperature",
    "response_format",
    "stream",
    "n",
}

_T = TypeVar("_T")

_waits_for_rate_limits = ContextVar("waits_for_rate_limits", default=False)


@contextmanager
def waiting_for_rate_limits() -> Iterator[None]:
    """Make requests in this context wait up to two minutes for a rate limit to lift, instead of failing at once.

    For commands, which have no queue to put work back into. An endpoint that is down is not waited for.
    """
    token = _waits_for_rate_limits.set(True)
    try:
        yield
    finally:
        _waits_for_rate_limits.reset(token)


class Judge(BaseModel):
    """A model behind an OpenAI-compatible endpoint. Safe to use from many threads.

    Within a process, judges with the same `base_url` and `model` share their limits and pauses.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False, defer_build=True
    )

    base_url: str
    model: str = Field(min_length=1)
    api_key_env: str | None = None
    headers_env: dict[str, str] = Field(default_factory=dict, repr=False)
    """Further headers, each with the name of the environment variable that holds its value."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict, repr=False)
    """Further fields for each chat request, such as `reasoning_effort`."""
    timeout_seconds: float = Field(default=60.0, gt=0, le=86_400)
    max_concurrency: int = Field(default=4, ge=1)
    requests_per_minute: float | None = Field(default=None, gt=0)
    retries: int = Field(default=2, ge=0, le=10)
    max_tokens: int | None = Field(default=_MAX_TOKENS, ge=1)
    temperature: float | None = Field(default=0.0, ge=0, le=2)
    context_characters: int = Field(default=24_000, ge=1000)

    @field_validator("base_url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or re.search(r"[\s#]", url):
            raise ValueError("must be an http or https URL, such as http://127.0.0.1:11434/v1")
        return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions")).geturl()

    @field_validator("api_key_env")
    @classmethod
    def _check_variable(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("must be the name of an environment variable, not the key itself")
        return name

    @field_validator("headers_env")
    @classmethod
    def _check_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        if not all(_HEADER_NAME.fullmatch(header) and name.isidentifier() for header, name in headers.items()):
            raise ValueError("must map each header's name to the name of an environment variable, not to its value")
        return headers

    @field_validator("extra_body")
    @classmethod
    def _check_fields(cls, fields: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(fields.keys() & _OWN_FIELDS):
            raise ValueError(f"cannot set {taken[0]}, which the judge's other settings decide")
        return fields

    def __hash__(self) -> int:
        return hash((self.base_url, self.model))

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        for name, value in super().__repr_args__():
            yield name, re.sub(r"(?<=//)[^/?]*@|\?.*", "", value) if name == "base_url" else value

    @property
    def paused_for(self) -> float:
        """Seconds until the endpoint is tried again. Until then, requests fail at once."""
        return self._endpoint.breaker.paused_for

    @property
    def available(self) -> bool:
        """Whether a queue should start more work: not during a pause, nor for 30 s after the key was refused."""
        return self._endpoint.breaker.available

    @property
    def quota_spent(self) -> bool:
        """Whether the endpoint last failed because the account's quota or credit is spent."""
        return self._endpoint.breaker.quota_spent

    def ask(self, messages: list[Json], schema: Json | None = None, *, temperature: float | None = None) -> ChatReply:
        """Return the model's reply, or raise JudgeError. Not every endpoint enforces `schema`."""
        prompt = "\n".join(str(message.get("content", "")) for message in messages)

        def read(document: Any) -> tuple[ChatReply, int]:
            return read_reply(document, prompt, self.model), prompt_tokens(document)

        temperature = self.temperature if temperature is None else temperature
        try:
            reply, tokens_read = self._chat(messages, self.max_tokens, read, schema, temperature, prompt)
        except ThinkingCutError:
            if "max_tokens" in self.model_fields_set:
                raise
            reply, tokens_read = self._chat(messages, _MAX_TOKENS_WITH_THINKING, read, schema, temperature, prompt)
        if may_be_cut(prompt, tokens_read) and self._count_with_padding(messages, schema, prompt) == tokens_read:
            raise prompt_cut(tokens_read)
        return reply

    def moderate(self, text: str) -> Moderation:
        """Classify text with the endpoint's `/moderations`, or raise JudgeError."""
        return self._request("moderations", {"input": text}, text, read_moderation, lambda _: None)

    @property
    def _endpoint(self) -> JudgeEndpoint:
        return endpoint_for(self.base_url, self.model)

    def _chat(
        self,
        messages: list[Json],
        limit: int | None,
        read: Callable[[Any], _T],
        schema: Json | None,
        temperature: float | None,
        prompt: str,
    ) -> _T:
        """Make a chat request, changing the options that the endpoint rejects until it accepts them."""
        known = request_format = self._endpoint.request_format
        sent_limit = limit
        while True:
            body = request_format.request(messages, schema, sent_limit, temperature) | self.extra_body
            fallback = partial(request_format.fallback, sent=body)
            try:
                answer = self._request("chat/completions", body, prompt, read, fallback, limit or _MAX_TOKENS)
            except StatusError as error:
                if error.code != "too_long":
                    request_format = self._simpler_format(request_format, error, body)
                elif learnt := request_format.after_overflow(error.server_message, body):
                    # Without a limit the reply gets the rest of the context, which is less than the limit.
                    request_format, sent_limit = learnt, None
                else:
                    raise
            except JudgeError as error:
                fills_context = limit and (not sent_limit or limit >= (request_format.context_tokens or limit + 1))
                if error.code == "truncated" and fills_context:
                    raise JudgeError(
                        "too_long", "the reply overflows the model's context; lower context_characters"
                    ) from None
                raise
            else:
                # Keep a request format only once it has worked, so that one odd error does not affect later requests.
                if request_format != known:
                    self._endpoint.request_format = request_format
                return answer

    def _simpler_format(self, rejected: RequestFormat, error: StatusError, sent: Json) -> RequestFormat:
        """Return the format to try after an error, or raise if there is none."""
        if simpler := rejected.fallback(error.server_message, sent):
            return simpler
        if error.code == "rejected" and (named := [each for each in self.extra_body if each in error.server_message]):
            raise JudgeError("rejected", f"the judge does not accept {named[0]} as extra_body gives it") from None
        raise error

    def _count_with_padding(self, messages: list[Json], schema: Json | None, prompt: str) -> int:
        """Return how many tokens the server reads of a slightly longer prompt. One that cuts it reads no more."""
        padded = [*messages[:-1], {**messages[-1], "content": f"{messages[-1].get('content')}{_PROBE_PADDING}"}]
        try:
            return self._chat(padded, _PROBE_TOKENS, prompt_tokens, schema, self.temperature, prompt)
        except StatusError as error:
            if error.transient:
                raise
            return 0

    def _request(
        self,
        path: str,
        body: Json,
        prompt: str,
        read: Callable[[Any], _T],
        fallback: Callable[[str], object],
        max_reply_tokens: int = 0,
    ) -> _T:
        """Make a request, waiting for a rate limit if the context asks for that, and report a refused key."""
        breaker, waits = self._endpoint.breaker, _waits_for_rate_limits.get()
        retrying = Retrying(
            retry=retry_if_exception(lambda e: waits and isinstance(e, JudgeError) and e.code == "rate_limited"),
            wait=lambda _: max(breaker.paused_for, _MIN_RATE_LIMIT_WAIT_SECONDS),
            stop=lambda state: not breaker.may_wait(state.upcoming_sleep),
            reraise=True,
        )
        # Replace lone surrogates, which truncated text can hold and for which servers reject the whole request.
        payload = json.dumps({"model": self.model, **body}, ensure_ascii=False).encode(errors="replace")
        # No token is shorter than a byte.
        max_cost = len(payload) + _TEMPLATE_TOKENS + max_reply_tokens
        try:
            send: Callable[[], _T] = partial(self._send, path, payload, self._headers(), prompt, read)
            return retrying(lambda: self._with_retries(send, fallback, max_cost))
        except JudgeError as error:
            if error.code == "unauthorized":
                breaker.record_refused_key()
            raise

    def _with_retries(self, send: Callable[[], _T], fallback: Callable[[str], object], max_cost: int) -> _T:
        """Retry transient failures, then open the breaker. A failure that has a `fallback` is left to the caller."""
        endpoint, breaker = self._endpoint, self._endpoint.breaker
        # Exponential backoff, of which half is random.
        half = (_FIRST_RETRY_SECONDS / 2, _MAX_RETRY_WAIT_SECONDS / 2)
        for attempt in Retrying(retry=retry_never, wait=wait_exponential(*half) + wait_random_exponential(*half)):
            # The breaker is updated before the slot is freed, so that the next request sees the new state.
            with attempt, endpoint.slot(self.max_concurrency, self.requests_per_minute):
                reserve_tokens(max_cost)
                try:
                    answer = send()
                except JudgeError as error:
                    text, delay = (error.server_message, error.delay) if isinstance(error, StatusError) else ("", None)
                    if not error.transient or fallback(text):
                        breaker.close()
                        raise
                    exhausted = attempt.retry_state.attempt_number > self.retries
                    if exhausted or not breaker.closed or (delay or 0) > _MAX_RETRY_WAIT_SECONDS:
                        breaker.open(error, delay)
                        raise
                    endpoint.delay_requests(delay or 0)
                    raise TryAgain from None
                breaker.close()
        return answer

    def _send(self, path: str, payload: bytes, headers: dict[str, str], prompt: str, read: Callable[[Any], _T]) -> _T:
        """Make one HTTP request, read its response and meter it."""
        # Imported here to keep aiohttp out of the library's import time.
        from tracegrade_evals import http

        base = urlsplit(self.base_url)
        url = base._replace(path=f"{base.path}/{path}").geturl()
        outcome, tokens, started = "ok", (0, 0), time.monotonic()
        try:
            try:
                response = http.request(url, payload, headers=headers, timeout=self.timeout_seconds, use_proxy=True)
            except http.HttpError as error:
                raise connection_failure(error, self.timeout_seconds) from None
            if response.truncated:
                raise JudgeError("unparsable", f"the judge's reply is over {http.MAX_BODY_BYTES >> 20} MiB")
            try:
                document = json.loads(response.body)
            except (ValueError, RecursionError):
                document = None
            if response.status != 200 or (isinstance(document, dict) and document.get("error")):
                raise read_failure(response, document)
            tokens = tokens_used(document, prompt)
            return read(document)
        except JudgeError as error:
            outcome = error.code
            # The provider bills for the prompt even if the reply came too late or could not be read.
            if outcome in ("timeout", "unparsable") and not any(tokens):
                tokens = estimate_tokens(prompt), 0
            raise
        finally:
            record_request(JudgeRequest(outcome, time.monotonic() - started, *tokens))

    def _headers(self) -> dict[str, str]:
        headers = dict(_JSON_HEADERS)
        if self.api_key_env:
            headers["Authorization"] = f"Bearer {_secret(self.api_key_env, 'api_key_env')}"
        extra = {header: _secret(name, "headers_env") for header, name in self.headers_env.items()}
        replaced = {header.lower() for header in extra}
        return {header: value for header, value in headers.items() if header.lower() not in replaced} | extra


def _secret(name: str, setting: str) -> str:
    """Return the value of the environment variable that a setting names."""
    value = os.environ.get(name, "").strip()
    if re.fullmatch(r"[ -~]+", value):
        return value
    # Do not show a long name in mixed case: it may be a key that was pasted in the wrong place.
    variable = f"{name}, named by {setting}," if name.isupper() or len(name) < 24 else f"named by {setting}"
    fault = "holds characters that no key has" if value else "is not set"
    raise JudgeError("unauthorized", f"the environment variable {variable} {fault}")
