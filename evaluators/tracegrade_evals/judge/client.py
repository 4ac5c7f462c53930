"""A client for OpenAI-compatible endpoints."""

import json
import os
import random
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator

from tracegrade_evals.judge.dialect import Json
from tracegrade_evals.judge.endpoint import Endpoint, endpoint_for
from tracegrade_evals.judge.errors import JudgeError
from tracegrade_evals.judge.failures import StatusError, read_failure
from tracegrade_evals.judge.metering import Request, estimate_tokens, record
from tracegrade_evals.judge.replies import Moderation, Reply, read_moderation, read_reply, tokens_used

_FIRST_RETRY_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 5.0

_T = TypeVar("_T")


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
        return self._endpoint.paused_for

    def ask(self, messages: list[Json], schema: Json | None = None, *, temperature: float | None = None) -> Reply:
        """Return the model's reply, or raise JudgeError. Not every endpoint holds the model to `schema`."""
        prompt = "\n".join(str(message.get("content", "")) for message in messages)
        read = partial(read_reply, prompt=prompt, model=self.model)
        temperature = self.temperature if temperature is None else temperature
        known = dialect = self._endpoint.dialect
        while True:
            body = dialect.request(messages, schema, self.max_tokens, temperature)
            try:
                reply = self._request("chat/completions", body, prompt, read, partial(dialect.avoiding, sent=body))
            except StatusError as error:
                if not (plainer := dialect.avoiding(error.complaint, body)):
                    raise
                dialect = plainer
            else:
                # Only a change that helped is kept, so that one odd error cannot spoil later requests.
                if dialect != known:
                    self._endpoint.dialect = dialect
                return reply

    def moderate(self, text: str) -> Moderation:
        """Classify text with the endpoint's `/moderations`, or raise JudgeError."""
        return self._request("moderations", {"input": text}, text, read_moderation, lambda _: None)

    @property
    def _endpoint(self) -> Endpoint:
        return endpoint_for(self.base_url, self.model)

    def _request(
        self, path: str, body: Json, prompt: str, read: Callable[[Any], _T], remedy: Callable[[str], object]
    ) -> _T:
        """Send, and send again while that may help and the caller has no `remedy` for the server's complaint."""
        endpoint, key, failures = self._endpoint, self._key(), 0
        while True:
            with endpoint.turn(self.max_concurrency, self.requests_per_minute):
                try:
                    answer = self._attempt(path, body, key, prompt, read)
                except JudgeError as error:
                    complaint, delay = (error.complaint, error.delay) if isinstance(error, StatusError) else ("", None)
                    if not error.transient or remedy(complaint):
                        endpoint.answered()
                        raise
                    failures += 1
                    if failures > self.retries or endpoint.down or (delay or 0) > _LONGEST_WAIT_SECONDS:
                        endpoint.pause(error, delay)
                        raise
                    if delay is not None:
                        endpoint.hold(delay)
                        continue
                else:
                    endpoint.answered()
                    return answer
            time.sleep(min(_FIRST_RETRY_SECONDS * 2 ** (failures - 1), _LONGEST_WAIT_SECONDS) * random.uniform(0.5, 1))

    def _attempt(self, path: str, body: Json, key: str | None, prompt: str, read: Callable[[Any], _T]) -> _T:
        from tracegrade_evals.judge.http import post

        base = urlsplit(self.base_url)
        url = base._replace(path=f"{base.path}/{path}").geturl()
        # Half a surrogate pair, left by a cut in someone's text, makes servers reject the whole request.
        payload = json.dumps({"model": self.model, **body}, ensure_ascii=False).encode(errors="replace")
        outcome, tokens, started = "ok", (0, 0), time.monotonic()
        try:
            response = post(url, payload, key, self.timeout_seconds)
            try:
                document = json.loads(response.body.decode("utf-8-sig", errors="replace"))
            except (ValueError, RecursionError):
                document = None
            if response.status != 200 or (isinstance(document, dict) and document.get("error")):
                raise read_failure(response.status, response.headers, document, response.body)
            tokens = tokens_used(document, prompt)
            return read(document)
        except JudgeError as error:
            outcome = error.code
            # Work that was not waited for, or not read, is billed all the same.
            if outcome in ("timeout", "unparsable") and not any(tokens):
                tokens = estimate_tokens(prompt), 0
            raise
        finally:
            record(Request(outcome, time.monotonic() - started, *tokens))

    def _key(self) -> str | None:
        if self.api_key_env is None:
            return None
        key = os.environ.get(self.api_key_env, "").strip()
        if re.fullmatch(r"[ -~]+", key):
            return key
        # A long name in mixed case may be a key, pasted in the wrong place.
        plain = self.api_key_env.isupper() or len(self.api_key_env) < 24
        variable = f"{self.api_key_env}, named by api_key_env," if plain else "named by api_key_env"
        fault = "holds characters that no key has" if key else "is not set"
        raise JudgeError("unauthorized", f"the environment variable {variable} {fault}")
