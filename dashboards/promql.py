"""Pieces of queries. Counters are summed over replicas; gauges mirror one store, so they take the maximum."""

from __future__ import annotations

AGENT_LABELS = "service, environment, agent"
WATCH_LABELS = f"{AGENT_LABELS}, evaluator"
WINDOW = "$window"
RANGE = "$__range"
SCORED = 'outcome=~"pass|fail"'
CHOSEN_EVALUATORS = 'evaluator=~"$evaluator"'


def chosen(metric: str, *matchers: str) -> str:
    """Select a metric for the chosen services, environments and agents."""
    every = ('service=~"$service"', 'environment=~"$environment"', 'agent=~"$agent"', *matchers)
    return f"tracegrade_{metric}{{{', '.join(every)}}}"


def total(expression: str, by: str = "") -> str:
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def stored(gauge: str, by: str = "") -> str:
    return f"max by ({by}) ({gauge})" if by else f"max({gauge})"


def growth(counter: str, by: str = "", over: str = WINDOW) -> str:
    return total(f"increase({counter}[{over}])", by)


def count(counter: str, by: str = "", over: str = RANGE) -> str:
    return f"round({amount(counter, by, over)})"


def amount(counter: str, by: str = "", over: str = RANGE) -> str:
    """Like `growth`, with the first value of a new series, which `increase` misses: a rare failure may have no other.

    A series is new only if its replica was being scraped at the start, or its whole past would count.
    """
    first = f"min_over_time({counter}[{over}]) unless {counter} offset {over}"
    scraped = f"tracegrade_build_info offset {over}"
    grown = f"increase({counter}[{over}])"
    return total(f"{grown} + ({first} and on (job, instance) {scraped}) or {grown}", by)


def per_minute(counter: str, by: str = "") -> str:
    return f"60 * {total(f'rate({counter}[$__rate_interval])', by)}"


def ratio(part: str, whole: str) -> str:
    """A quiet window gives a gap, and not NaN."""
    return f"{part} / ({whole} > 0)"


def pass_rate(metric: str, by: str, over: str = WINDOW) -> str:
    passed, scored = (chosen(metric, CHOSEN_EVALUATORS, outcome) for outcome in ('outcome="pass"', SCORED))
    return ratio(growth(passed, by, over), growth(scored, by, over))


def mean(histogram: str, by: str, *matchers: str) -> str:
    return ratio(growth(chosen(f"{histogram}_sum", *matchers), by), growth(chosen(f"{histogram}_count", *matchers), by))


def quantile(share: float, buckets: str, by: str = "") -> str:
    return f"histogram_quantile({share}, {growth(buckets, f'{by}, le' if by else 'le')})"


def no_failure(by: str, *matchers: str, over: str = RANGE) -> str:
    """The share of the graded invocations that failed nothing."""
    failed, graded = (amount(chosen(f"release_{name}_total", *matchers), by, over) for name in ("failed", "graded"))
    return f"clamp_min(1 - {ratio(failed, graded)}, 0)"


def cost_per_invocation(by: str, *matchers: str, over: str = RANGE) -> str:
    """Where no invocation has a cost, there is no value."""
    cost, priced = (amount(chosen(f"release_{name}_total", *matchers), by, over) for name in ("cost_usd", "priced"))
    return ratio(cost, priced)


def duration(share: float, by: str, *matchers: str, over: str = RANGE) -> str:
    buckets = amount(chosen("release_duration_seconds_bucket", *matchers), f"{by}, le" if by else "le", over)
    return f"histogram_quantile({share}, {buckets}) >= 0"
