"""Chooses a model's price: from `prices:` in the config, or else from the bundled table."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache

from tracegrade.assembly.dialects.tokens import Tokens
from tracegrade.assembly.price_table import Rates, Tariff, listed_tariff, load_table, shorter_names
from tracegrade.config.model import Price
from tracegrade_evals import ModelUsage, Usage

_CACHED_MODELS = 1024


class Prices:
    """The prices of one config. Each model is looked up once."""

    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = {name.lower(): _rates_of(price) for name, price in own.items()}
        self.tariff = lru_cache(_CACHED_MODELS)(self._tariff)

    @cached_property
    def version(self) -> str:
        """Changes when any price may have. Costs under different versions are not comparable."""
        stated = repr((load_table()[1], sorted(self._own.items())))
        return hashlib.blake2b(stated.encode(), digest_size=4).hexdigest()

    def applied_to(self, usage: Usage) -> Usage:
        """Return a stored usage with the config's own prices in place of those that it was stored with."""
        models = tuple(map(self._repriced, usage.models))
        return usage if models == usage.models else replace(usage, models=models, cost_usd=total_cost(models))

    def _repriced(self, used: ModelUsage) -> ModelUsage:
        if not (rates := self._own_rates(used.model)):
            return used
        tokens = Tokens(used.input_tokens, used.output_tokens, used.cached_input_tokens, used.cache_write_tokens)
        return replace(used, cost_usd=rounded(rates.cost(tokens)))

    def _tariff(self, model: str | None, requested: str | None, provider: str | None) -> Tariff | None:
        """The table is not asked for the `requested` name, as a gateway or a deployment may serve any model by it."""
        if rates := self._own_rates(model) or self._own_rates(requested):
            return lambda _tokens, _at: rates
        return listed_tariff(model, provider) if model else None

    def _own_rates(self, model: str | None) -> Rates | None:
        return next(filter(None, map(self._own.get, shorter_names(model or ""))), None) if self._own else None


def total_cost(models: tuple[ModelUsage, ...]) -> float | None:
    """Return the sum, or None if a part of it is not known."""
    total = 0.0
    for used in models:
        if used.cost_usd is None or used.uncounted_calls:
            return None
        total += used.cost_usd
    return rounded(total) if models else None


def rounded(dollars: float) -> float:
    """Drop the noise of binary fractions, which JSON would show."""
    return round(dollars * 1e12) / 1e12


def _rates_of(price: Price) -> Rates:
    read, written = (price.input if each is None else each for each in (price.cached_input, price.cache_write))
    return Rates(price.input, price.output, read, written, price.output)
