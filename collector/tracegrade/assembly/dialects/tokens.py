"""Reads a model call's token counts, so that cached tokens are part of the input and reasoning part of the output.

Providers differ: Anthropic and Bedrock count cached tokens beside the input, and Gemini counts reasoning beside the
output. Some instrumentations add them up and some do not.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from tracegrade.assembly.dialects.values import token_count

_READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.cache_read_tokens",
    "gen_ai.usage.cached_input_tokens",
    "gen_ai.usage.input_cached_tokens",
    "gen_ai.usage.input_tokens.cached",
    "gen_ai.usage.details.cache_read_tokens",
    "gen_ai.usage.details.cache_read_input_tokens",
    "gen_ai.usage.details.cached_content_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.cachedInputTokens",
    "ai.usage.inputTokenDetails.cacheReadTokens",
    "cached_content_token_count",
)
_WRITTEN = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "gen_ai.usage.cache_write_tokens",
    "gen_ai.usage.input_tokens.cache_write",
    "gen_ai.usage.details.cache_write_tokens",
    "gen_ai.usage.details.cache_creation_input_tokens",
    "llm.token_count.prompt_details.cache_write",
    "ai.usage.inputTokenDetails.cacheWriteTokens",
)
_REASONING = (
    "gen_ai.usage.reasoning.output_tokens",
    "gen_ai.usage.reasoning_tokens",
    "gen_ai.usage.output_tokens.reasoning",
    "gen_ai.usage.experimental.reasoning_tokens",
    "gen_ai.usage.details.reasoning_tokens",
    "gen_ai.usage.details.thoughts_tokens",
    "llm.usage.reasoning_tokens",
    "llm.token_count.completion_details.reasoning",
    "ai.usage.reasoningTokens",
    "ai.usage.outputTokenDetails.reasoningTokens",
    "thoughts_token_count",
)
_TOTAL = (
    "gen_ai.usage.total_tokens",
    "llm.usage.total_tokens",
    "llm.token_count.total",
    "ai.usage.totalTokens",
    "total_token_count",
)
_PLACES = {key: place for place, keys in enumerate((_READ, _WRITTEN, _REASONING)) for key in keys}
_KEYS = frozenset(_PLACES)


class Tokens(Struct, gc=False):
    """The counts of one call, or of several. None means not reported."""

    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    reasoning: int | None = None

    @property
    def detailed(self) -> bool:
        return bool(self.cache_read or self.cache_write or self.reasoning)

    def add(self, other: Tokens) -> None:
        if other.input is not None:
            self.input = (self.input or 0) + other.input
        if other.output is not None:
            self.output = (self.output or 0) + other.output
        if other.cache_read is not None:
            self.cache_read = (self.cache_read or 0) + other.cache_read
        if other.cache_write is not None:
            self.cache_write = (self.cache_write or 0) + other.cache_write
        if other.reasoning is not None:
            self.reasoning = (self.reasoning or 0) + other.reasoning


def read_tokens(
    sent: int | None,
    received: int | None,
    reported: Mapping[str, Any],
    *,
    cache_apart: bool = False,
    reasoning_apart: bool = False,
) -> Tokens:
    """Complete the input and output counts from the other `reported` ones.

    A part was counted apart if the dialect says so, if it is larger than its whole, or if the total shows it.
    """
    if _KEYS.isdisjoint(reported):
        return Tokens(sent, received)
    parts: list[int | None] = [None, None, None]
    for key in reported.keys() & _KEYS:
        if (count := token_count(reported[key])) is not None:
            parts[_PLACES[key]] = max(count, parts[_PLACES[key]] or 0)
    cached, reasoning = (parts[0] or 0) + (parts[1] or 0), parts[2] or 0
    if cached or reasoning:
        total = next(filter(None, map(token_count, map(reported.get, _TOTAL))), 0)
        rest = total - (sent or 0) - (received or 0)
        both = rest == cached + reasoning
        if sent is not None and (cache_apart or cached > sent or both or rest == cached != reasoning):
            sent += cached
        if received is not None and (reasoning_apart or reasoning > received or both or rest == reasoning):
            received += reasoning
    return Tokens(sent, received, *parts)
