"""The figures of some of one agent's turns, as its page and `/api/v1/agent` give them."""

from __future__ import annotations

import msgspec

from tracegrade.store.regression_records import COST, TOKENS
from tracegrade.store.sums import Sum, Sums
from tracegrade.workflows.overview.report import Rate, State
from tracegrade.workflows.overview.states import level_of


class Figures(msgspec.Struct, kw_only=True):
    """None stands for a figure that is not known."""

    turns: int
    graded: int
    """The turns that are known to have a failure or to have none."""
    failed: int
    no_failure_rate: float | None
    p50_seconds: float | None
    p95_seconds: float | None
    tokens_per_turn: float | None
    priced: int
    """The turns whose cost is known. The next two are of those alone."""
    cost_usd: float | None
    cost_per_turn_usd: float | None


def figures_of(sums: Sums) -> Figures:
    cost = sums.measure(COST)
    return Figures(
        turns=sums.turns,
        graded=sums.outcomes.count,
        failed=sums.outcomes.failed,
        no_failure_rate=sums.outcomes.pass_rate,
        p50_seconds=sums.latency(0.5),
        p95_seconds=sums.latency(0.95),
        tokens_per_turn=sums.measure(TOKENS).mean,
        priced=cost.count,
        cost_usd=cost.total if cost.count else None,
        cost_per_turn_usd=cost.mean,
    )


def level_in(counted: Sum) -> State | None:
    """Say how low a pass rate is, as the overview does."""
    return level_of(Rate(count=counted.count, failed=counted.failed, pass_rate=counted.pass_rate, trend=[]))
