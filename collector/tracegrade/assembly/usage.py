"""Adds up an invocation's tokens, and prices each of its model calls by that call's own model."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from tracegrade.assembly.dialects.tokens import Tokens
from tracegrade.assembly.dialects.values import label
from tracegrade.assembly.nodes import Node
from tracegrade.assembly.prices import Prices, rounded, total_cost
from tracegrade.assembly.steps import ModelCall
from tracegrade_evals import ModelUsage, Need, Usage

_RESPONSE_MODEL = ("gen_ai.response.model", "llm.response.model_name", "ai.response.model")
_REQUEST_MODEL = ("gen_ai.request.model", "llm.request.model_name", "llm.request.model", "ai.model.id")
_PROVIDER = ("gen_ai.provider.name", "llm.provider", "ai.model.provider", "gen_ai.system", "llm.system")


class _Bill(Struct, gc=False):
    """The calls to one model so far."""

    tokens: Tokens
    calls: int = 0
    uncounted: int = 0
    cost: float | None = 0.0


def usage_of(steps: list[ModelCall], agent_node: Node | None, prices: Prices, incomplete: set[Need]) -> Usage:
    """Without model calls, the agent's own totals are priced as one call."""
    calls = [(step.nodes, step.failed) for step in steps]
    if not steps:
        if agent_node is None or _tokens([agent_node]) is None:
            return Usage()
        calls = [([agent_node], False)]
    total, unreported, failed_with_price = Tokens(), False, False
    bills: dict[str | None, _Bill] = {}
    for nodes, failed in calls:
        tokens, model = _tokens(nodes), _model(nodes)
        tariff = prices.tariff(model, _first(nodes, _REQUEST_MODEL), _first(nodes, _PROVIDER))
        if tokens is None:
            tokens, unreported = Tokens(), unreported or not failed
        total.add(tokens)
        if failed and not (tokens.input or tokens.output):
            failed_with_price |= tariff is not None
            continue
        bill = bills.get(model) or bills.setdefault(model, _Bill(Tokens()))
        bill.calls += 1
        rates = tariff(tokens.input or 0, nodes[0].span.start) if tariff else None
        # No call has an empty prompt: some instrumentations report zeros for a stream.
        counted = tokens.input and (failed or tokens.output is not None)
        if counted:
            bill.tokens.add(tokens)
        else:
            bill.uncounted += 1
        if rates is None:
            bill.cost = None
        elif counted and bill.cost is not None:
            bill.cost += rates.cost(tokens)
    if unreported and (total.input is not None or total.output is not None):
        incomplete.add(Need.USAGE)
    models = tuple(map(_model_usage, bills, bills.values()))
    cost = 0.0 if failed_with_price and not models else total_cost(models)
    counts = total.input, total.output, total.cache_read, total.cache_write, total.reasoning
    return Usage(len(steps) or None, *counts, cost, models)


def _model_usage(model: str | None, bill: _Bill) -> ModelUsage:
    tokens, cost = bill.tokens, bill.cost and rounded(bill.cost)
    counts = tokens.input or 0, tokens.output or 0, tokens.cache_read or 0, tokens.cache_write or 0
    return ModelUsage(model, bill.calls, bill.uncounted, *counts, cost)


def _tokens(nodes: Sequence[Node]) -> Tokens | None:
    """Return the first record's counts, or those of another that agrees with it and says what was cached."""
    found = first = None
    for node in nodes:
        parsed = node.parsed
        if parsed.input_tokens is None and parsed.output_tokens is None:
            continue
        if found is None or first is None:
            found, first = parsed.tokens(), parsed
        elif not found.detailed and parsed.output_tokens == first.output_tokens and (own := parsed.tokens()).detailed:
            found = own
    return found


def _model(nodes: Sequence[Node]) -> str | None:
    """Prefer the model that answered. A framework may know only the name that it asked for, such as a deployment's."""
    if len(nodes) == 1:
        return nodes[0].parsed.model
    named = [node for node in nodes if node.parsed.model]
    requested = _first(nodes, _REQUEST_MODEL)
    named.sort(key=lambda node: (node.parsed.model == requested, not _first([node], _RESPONSE_MODEL)))
    return named[0].parsed.model if named else None


def _first(nodes: Sequence[Node], keys: Sequence[str]) -> str | None:
    for key in keys:
        for node in nodes:
            if key in node.span.attributes:
                return label(node.span.attributes[key])
    return None
