"""Finds a model's rates in the table that comes with genai-prices. Its updater is never used.

The library takes a hundred times longer to price a call than this needs, so its prices are turned into plain rates
once. A test compares the two for every model.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from tracegrade.assembly.dialects.tokens import Tokens
from tracegrade.assembly.nodes import to_datetime

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider

_SNAPSHOT = re.compile(r"[-@](?:20\d\d-?\d\d-?\d\d|latest)$")
_BEDROCK_ID = re.compile(r"(?:[a-z-]+\.)?(?:anthropic|amazon|meta|mistral|cohere|deepseek|openai|qwen)\.")
# These run open models on the team's own machines, where the maker's price does not apply.
_SELF_HOSTED = re.compile(r"ollama|vllm|lm_?studio|llama[._]?cpp|llamafile")


class Rates(Struct, frozen=True, gc=False):
    """US dollars per million tokens. The input and output rates are for the tokens that have no rate of their own."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    reasoning: float
    per_call: float = 0.0
    """In US dollars."""

    def cost(self, tokens: Tokens) -> float:
        read, written, reasoning = tokens.cache_read or 0, tokens.cache_write or 0, tokens.reasoning or 0
        sent = ((tokens.input or 0) - read - written) * self.input + read * self.cache_read + written * self.cache_write
        received = ((tokens.output or 0) - reasoning) * self.output + reasoning * self.reasoning
        return (sent + received) / 1e6 + self.per_call


Tariff = Callable[[int, int], Rates | None]
"""Gives a model's rates for a call's input tokens and its time in nanoseconds."""


@cache
def load_table() -> tuple[list[Provider], str]:
    """Return the providers and the table's version. It takes about 60 ms, so `serve` calls it before it forks."""
    from genai_prices import __version__, data

    return data.providers, __version__


def shorter_names(model: str) -> Iterator[str]:
    """Yield the name, then what is left without each provider's prefix and without a snapshot's date."""
    parts = model.lower().split("/")
    for start in range(len(parts)):
        yield (name := "/".join(parts[start:]))
        if (undated := _SNAPSHOT.sub("", name)) != name:
            yield undated


def listed_tariff(model: str, provider: str | None) -> Tariff | None:
    """Look under the provider that the span names, then under those in the name's prefixes, then under its maker."""
    from genai_prices.data_snapshot import find_provider_by_id

    providers, provider = load_table()[0], (provider or "").lower()
    prefixes = model.lower().split("/")[:-1]
    if any(map(_SELF_HOSTED.match, (provider, *prefixes))):
        return None
    names = list(shorter_names(model))
    stated = (provider.partition(".")[0], provider, *prefixes, "aws" if _BEDROCK_ID.match(names[-1]) else "")
    sellers = [find_provider_by_id(providers, each) for each in stated if each]
    makers = [each for name in names for each in providers if each.model_match and each.model_match.is_match(name)]
    for seller in filter(None, (*sellers, *makers)):
        for name in names:
            if found := seller.find_model(name, all_providers=providers):
                return tariff_of(found)
    return None


def tariff_of(model: ModelInfo) -> Tariff:
    dated = isinstance(model.prices, list)
    every = [each.prices for each in model.prices] if isinstance(model.prices, list) else [model.prices]
    tiers = {id(prices): _tiers(prices, free="free" in model.id) for prices in every}
    first = tiers[id(every[0])]

    def rates(input_tokens: int, at: int) -> Rates | None:
        moment = to_datetime(at) if dated else None
        for start, found in tiers[id(model.get_prices(moment))] if moment else first:
            if input_tokens > start:
                return found
        return None

    return rates


def _tiers(prices: ModelPrice, *, free: bool) -> list[tuple[int, Rates]]:
    """Return the rates above each number of input tokens, largest first. A model not sold by the token has none."""
    if prices.input_mtok is None and prices.output_mtok is None and not free:
        return []
    starts = {tier.start for price in vars(prices).values() for tier in getattr(price, "tiers", ())}
    return [(start, _rates_above(prices, start)) for start in sorted({-1, *starts}, reverse=True)]


def _rates_above(prices: ModelPrice, start: int) -> Rates:
    def rate(price: Any, otherwise: float = 0.0) -> float:
        if hasattr(price, "tiers"):
            price = next((tier.price for tier in reversed(price.tiers) if tier.start <= start), price.base)
        return otherwise if price is None else float(price)

    sent, received = rate(prices.input_mtok), rate(prices.output_mtok)
    return Rates(
        sent,
        received,
        rate(prices.cache_read_mtok, sent),
        rate(prices.cache_write_mtok, sent),
        rate(prices.output_reasoning_mtok, received),
        rate(prices.requests_kcount) / 1000,
    )
