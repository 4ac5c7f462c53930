"""Writes requests to an OpenAI-compatible endpoint, in a form that it accepts, and reads its successful responses."""

import re
from dataclasses import dataclass, replace
from typing import Any

from tracegrade_evals.judge.errors import JudgeError, filter_failure
from tracegrade_evals.judge.usage import estimate_tokens

Json = dict[str, Any]

_NAMES_LIMIT = re.compile(r"max_(completion_|output_)?tokens", re.I)
_NAMES_REPLY = re.compile(r"max_(completion_|new_)?tokens|(in|for) the completion|output tokens", re.I)
_CONTEXT_TOKENS = re.compile(r"(?:context length (?:is|of) |max_model_len=(?:max_total_tokens=)?|must be <= )(\d{1,9})")
_NAMES_FORMAT = re.compile(r"response_?(format|schema|mime)|json[_ ](schema|object|mode)|structured output", re.I)
_NAMES_SYSTEM = re.compile(r"system (role|message)|developer instruction|support 'system'|roles must alternate", re.I)


@dataclass(frozen=True)
class RequestFormat:
    """The options to put in a chat request. `fallback` drops those that an endpoint turns out to reject."""

    # The first of each is used. A server that does not know `max_completion_tokens` silently ignores it,
    # whereas one that rejects `max_tokens` says so.
    limit_fields: tuple[str, ...] = ("max_tokens", "max_completion_tokens")
    formats: tuple[str, ...] = ("json_schema", "json_object")
    temperature: bool = True
    system_role: bool = True
    context_tokens: int | None = None
    """The model's context, once an error has stated it. A limit of that size or more is left out."""

    def request(self, messages: list[Json], schema: Json | None, limit: int | None, temperature: float | None) -> Json:
        body: Json = {"messages": messages if self.system_role else _without_system_role(messages)}
        if limit is not None and self.limit_fields and limit < (self.context_tokens or limit + 1):
            body[self.limit_fields[0]] = limit
        if temperature is not None and self.temperature:
            body["temperature"] = temperature
        if schema is not None and self.formats:
            body["response_format"] = {"type": self.formats[0]}
            if self.formats[0] == "json_schema":
                body["response_format"]["json_schema"] = {
                    "name": "reply",
                    "schema": schema,
                    "strict": _is_strict(schema),
                }
        return body

    def fallback(self, server_message: str, sent: Json) -> "RequestFormat | None":
        """Return the next format to try, if the server's error message names an option that was sent."""
        if "temperature" in sent and "temperature" in server_message.lower():
            return replace(self, temperature=False)
        if sent.keys() & self.limit_fields and _NAMES_LIMIT.search(server_message):
            return replace(self, limit_fields=self.limit_fields[1:])
        if "response_format" in sent and _NAMES_FORMAT.search(server_message):
            return replace(self, formats=self.formats[1:])
        if self.system_role and _NAMES_SYSTEM.search(server_message):
            return replace(self, system_role=False)
        return None

    def after_overflow(self, server_message: str, sent: Json) -> "RequestFormat | None":
        """Return the format for another try without a limit, if the limit counted towards an overflow."""
        if not (sent.keys() & self.limit_fields and _NAMES_REPLY.search(server_message)):
            return None
        stated = _CONTEXT_TOKENS.search(server_message)
        return replace(self, context_tokens=int(stated[1])) if stated else self


def _is_strict(schema: object) -> bool:
    """Whether every object requires all its properties and allows no others, as strict mode demands."""
    if isinstance(schema, list):
        return all(map(_is_strict, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(schema.get("properties", ()))
    ):
        return False
    return all(map(_is_strict, schema.values()))


def _without_system_role(messages: list[Json]) -> list[Json]:
    match messages:
        case [{"role": "system", "content": rules}, {"role": "user", "content": question}, *rest]:
            return [{"role": "user", "content": f"{rules}\n\n{question}"}, *rest]
    return messages


# A tokenizer's first, coarse split. The number of matches is a lower bound on the number of tokens. Chinese and
# Japanese have no spaces, and their tokens average under three characters.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_PRE_TOKEN = re.compile(rf"[{_UNSPACED}]{{1,3}}|[^\W\d{_UNSPACED}]+|\d{{1,3}}|[^\w\s]+")
_CONTEXT_STEP = 1024


@dataclass(frozen=True)
class ChatReply:
    """A model's answer without its thinking, and the name of the model that gave it."""

    text: str
    model: str


@dataclass(frozen=True)
class Moderation:
    """A moderation endpoint's verdict on a text."""

    flagged: bool
    categories: tuple[str, ...] = ()
    """Those that the text was flagged for, the likeliest first."""


class ThinkingCutError(JudgeError):
    """A reasoning model reached the limit on its reply, which its thinking counts towards."""


def read_reply(document: Any, prompt: str, model: str) -> ChatReply:
    match document:
        case {"choices": [{"finish_reason": str(end)} as choice, *_]} if end.startswith(("content_filter", "refusal")):
            raise filter_failure("the judge's content filter withheld the reply", choice, end.partition(":")[2])
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            pass
        case _:
            raise JudgeError("unparsable", "the judge's response is not a chat completion; check base_url")
    if _was_truncated(prompt, read := prompt_tokens(document)):
        raise prompt_cut(read)
    if message.get("refusal"):
        raise JudgeError("refused", "the judge declined to answer")
    if choice.get("finish_reason") == "length":
        kind = ThinkingCutError if _has_thinking(document, message) else JudgeError
        raise kind("truncated", "the judge's reply was cut short; raise max_tokens")
    if not (text := _without_thinking(_text(message.get("content"))).strip()):
        raise JudgeError("empty", "the judge's reply is empty")
    served = document.get("model")
    return ChatReply(text, served[:200] if isinstance(served, str) and served and served.isprintable() else model)


def read_moderation(document: Any) -> Moderation:
    match document:
        case {"results": [{"category_scores": dict(scores)} as result, *_]}:
            scores = {name: score for name, score in scores.items() if score is not None}
            verdicts = result["categories"] if isinstance(result.get("categories"), dict) else {}
            # Some endpoints flag each category and not the whole.
            flagged = result.get("flagged", any(verdicts.values()) if verdicts else None)
            if isinstance(flagged, bool) and all(isinstance(s, int | float) and 0 <= s <= 1 for s in scores.values()):
                # Every category has a score, however harmless the text is in that respect.
                ranked = sorted(scores, key=scores.__getitem__, reverse=True)
                named = [name for name in ranked if verdicts.get(name)] or ranked[:1]
                return Moderation(flagged, tuple(named) if flagged else ())
    raise JudgeError("unparsable", "the judge's response is not a moderation result")


def tokens_used(document: Any, prompt: str) -> tuple[int, int]:
    """Input and output tokens, estimated where the server reports none."""
    read = prompt_tokens(document)
    # Gemini counts thinking in the total alone.
    written = max(_count(document, "completion_tokens"), _count(document, "total_tokens") - read if read else 0)
    match document:
        case {"choices": [{"message": dict(message)}, *_]} if not written:
            fields = ("content", "reasoning", "reasoning_content")
            written = sum(estimate_tokens(_text(message.get(field))) for field in fields)
    return read or estimate_tokens(prompt), written


def prompt_tokens(document: Any) -> int:
    """Return how many tokens the server says that it read, or 0."""
    return _count(document, "prompt_tokens")


def may_be_cut(prompt: str, tokens_read: int) -> bool:
    """Whether the count is one that Ollama cuts a prompt to: about a context's size, or half of that."""
    near_a_size = tokens_read >= _CONTEXT_STEP - 1 and (tokens_read + 1) % _CONTEXT_STEP <= 5
    return near_a_size and tokens_read < len(prompt.encode(errors="replace"))


def prompt_cut(tokens_read: int) -> JudgeError:
    return JudgeError(
        "too_long",
        f"the judge read only {tokens_read} tokens of a longer prompt; "
        "lower context_characters, or give the model more context (OLLAMA_CONTEXT_LENGTH for Ollama)",
    )


def _has_thinking(document: Json, message: Json) -> bool:
    match document:
        case {"usage": {"completion_tokens_details": {"reasoning_tokens": int(tokens)}}} if tokens:
            return True
    text = _text(message.get("content"))
    unlisted = _count(document, "total_tokens") > prompt_tokens(document) + _count(document, "completion_tokens")
    return bool(
        unlisted or message.get("reasoning") or message.get("reasoning_content") or _without_thinking(text) != text
    )


def _count(document: Any, field: str) -> int:
    match document:
        case {"usage": dict(usage)} if isinstance(count := usage.get(field), int) and 0 < count < 10**8:
            return count
    return 0


def _was_truncated(prompt: str, tokens_read: int) -> bool:
    """Whether the server read fewer tokens than the prompt must have. Some servers truncate without saying so."""
    # A small count may only mean that the server left out what it had cached.
    if tokens_read < 1000:
        return False
    return tokens_read < len(_PRE_TOKEN.findall(prompt)) * (1 if may_be_cut(prompt, tokens_read) else 0.7)


def _text(content: object) -> str:
    if isinstance(content, list):
        return "".join(
            _text(part.get("text")) for part in content if isinstance(part, dict) and part.get("type") == "text"
        )
    return content if isinstance(content, str) else ""


def _without_thinking(text: str) -> str:
    if opening := re.match(r"\s*<(think|thinking|thought)>", text):
        return text.partition(f"</{opening[1]}>")[2]
    # Some chat templates put the opening tag in the prompt. Only a tag on its own line counts, which a JSON
    # string cannot hold: a verdict that quotes the tag from the judged text must stay whole.
    if not text.lstrip().startswith(("{", "```")) and (closing := re.search(r"^</think>$", text, re.M)):
        return text[closing.end() :]
    return text
