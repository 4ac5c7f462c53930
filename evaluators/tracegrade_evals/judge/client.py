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

from pydantic import BaseModel, ConfigDict, Field, field_validator
from tenacity import Retrying, TryAgain, retry_if_exception, retry_never, wait_exponential, wait_random_exponential

from tracegrade_evals.judge.endpoint import JudgeEndpoint, endpoint_for
from tracegrade_evals.judge.errors import JudgeError, StatusError, connection_failure, read_failure
from tracegrade_evals.judge.openai_api import ChatReply, Json, Moderation, read_moderation, read_reply, tokens_used
from tracegrade_evals.judge.usage import JudgeRequest, estimate_tokens, record_request

_FIRST_RETRY_SECONDS = 0.5
_MAX_RETRY_WAIT_SECONDS = 5.0
_MIN_RATE_LIMIT_WAIT_SECONDS = 0.1
_JSON_HEADERS = {"Content-Type": "application/json", "Accept": "application/json"}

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
    timeout_seconds: float = Field(default=60.0, gt=0, le=86_400)
    max_concurrency: int = Field(default=4, ge=1)
    requests_per_minute: float | None = Field(default=None, gt=0)
    retries: int = Field(default=2, ge=0, le=10)
    max_tokens: int | None = Field(default=4096, ge=1)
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

    def ask(self, messages: list[Json], schema: Json | None = None, *, temperature: float | None = None) -> ChatReply:
        """Return the model's reply, or raise JudgeError. Not every endpoint enforces `schema`."""
        prompt = "\n".join(str(message.get("content", "")) for message in messages)
        read = partial(read_reply, prompt=prompt, model=self.model)
        temperature = self.temperature if temperature is None else temperature
        known = request_format = self._endpoint.request_format
        while True:
            body = request_format.request(messages, schema, self.max_tokens, temperature)
            try:
                reply = self._request(
                    "chat/completions", body, prompt, read, partial(request_format.fallback, sent=body)
                )
            except StatusError as error:
                if not (simpler := request_format.fallback(error.server_message, body)):
                    raise
                request_format = simpler
            else:
                # Keep a request format only once it has worked, so that one odd error does not affect later requests.
                if request_format != known:
                    self._endpoint.request_format = request_format
                return reply

    def moderate(self, text: str) -> Moderation:
        """Classify text with the endpoint's `/moderations`, or raise JudgeError."""
        return self._request("moderations", {"input": text}, text, read_moderation, lambda _: None)

    @property
    def _endpoint(self) -> JudgeEndpoint:
        return endpoint_for(self.base_url, self.model)

    def _request(
        self, path: str, body: Json, prompt: str, read: Callable[[Any], _T], fallback: Callable[[str], object]
    ) -> _T:
        """Make a request, waiting for a rate limit if the context asks for that, and report a refused key."""
        breaker, waits = self._endpoint.breaker, _waits_for_rate_limits.get()
        retrying = Retrying(
            retry=retry_if_exception(lambda e: waits and isinstance(e, JudgeError) and e.code == "rate_limited"),
            wait=lambda _: max(breaker.paused_for, _MIN_RATE_LIMIT_WAIT_SECONDS),
            stop=lambda state: not breaker.may_wait(state.upcoming_sleep),
            reraise=True,
        )
        try:
            send: Callable[[], _T] = partial(self._send, path, body, self._key(), prompt, read)
            return retrying(lambda: self._with_retries(send, fallback))
        except JudgeError as error:
            if error.code == "unauthorized":
                breaker.record_refused_key()
            raise

    def _with_retries(self, send: Callable[[], _T], fallback: Callable[[str], object]) -> _T:
        """Retry transient failures, then open the breaker. A failure that has a `fallback` is left to the caller."""
        endpoint, breaker = self._endpoint, self._endpoint.breaker
        # Exponential backoff, of which half is random.
        half = (_FIRST_RETRY_SECONDS / 2, _MAX_RETRY_WAIT_SECONDS / 2)
        for attempt in Retrying(retry=retry_never, wait=wait_exponential(*half) + wait_random_exponential(*half)):
            # The breaker is updated before the slot is freed, so that the next request sees the new state.
            with attempt, endpoint.slot(self.max_concurrency, self.requests_per_minute):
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

    def _send(self, path: str, body: Json, key: str | None, prompt: str, read: Callable[[Any], _T]) -> _T:
        """Make one HTTP request, read its response and meter it."""
        # Imported here to keep aiohttp out of the library's import time.
        from tracegrade_evals import http

        base = urlsplit(self.base_url)
        url = base._replace(path=f"{base.path}/{path}").geturl()
        headers = _JSON_HEADERS | ({"Authorization": f"Bearer {key}"} if key else {})
        # Replace lone surrogates, which truncated text can hold and for which servers reject the whole request.
        payload = json.dumps({"model": self.model, **body}, ensure_ascii=False).encode(errors="replace")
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

    def _key(self) -> str | None:
        if self.api_key_env is None:
            return None
        key = os.environ.get(self.api_key_env, "").strip()
        if re.fullmatch(r"[ -~]+", key):
            return key
        # Do not show a long name in mixed case: it may be a key that was pasted in the wrong place.
        plain = self.api_key_env.isupper() or len(self.api_key_env) < 24
        variable = f"{self.api_key_env}, named by api_key_env," if plain else "named by api_key_env"
        fault = "holds characters that no key has" if key else "is not set"
        raise JudgeError("unauthorized", f"the environment variable {variable} {fault}")
