"""A comparison, as the API returns it."""

from __future__ import annotations

from datetime import datetime
from enum import StrEnum

import msgspec


class Verdict(StrEnum):
    """What an interval says of B."""

    WORSE = "worse"
    BETTER = "better"
    NO_WORSE = "no_worse"
    """Any change for the worse is within the margin."""
    UNCHANGED = "unchanged"
    """Every turn of both had the same amount."""
    NOT_YET_KNOWN = "not_yet_known"
    HIGHER = "higher"
    """This and the next are for steps and tools, where neither way is better."""
    LOWER = "lower"
    NOT_COMPARED = "not_compared"


class Difference(msgspec.Struct, kw_only=True):
    """B less A, with its interval. That of a quantile may lack an end."""

    difference: float | None = None
    low: float | None = None
    high: float | None = None


class Change(Difference, kw_only=True):
    """The difference in one row, and what follows from it."""

    like_for_like: Difference | None = None
    """Within each agent and version of the evaluator. Where it is set, the verdict is its own."""
    verdict: Verdict = Verdict.NOT_COMPARED
    decides: bool = False
    """Whether it can make the whole comparison worse."""
    note: str | None = None


class Passes(msgspec.Struct):
    """One side's scores."""

    count: int
    failed: int
    pass_rate: float | None
    mean: float | None = None


class PassRates(Change, kw_only=True):
    """The row of the turns with no failure."""

    a: Passes
    b: Passes


class EvaluatorRow(PassRates, kw_only=True):
    """The row of an evaluator or an outside score."""

    evaluator: str


class Amount(msgspec.Struct):
    """The turns for which something is known, its total, and its mean or share."""

    count: int
    total: float
    mean: float | None


class Amounts(Change, kw_only=True):
    """The row of a kind of behaviour."""

    a: Amount
    b: Amount


class ToolRow(Amounts, kw_only=True):
    """The row of the turns that call a tool."""

    tool: str


class Quantiles(msgspec.Struct):
    """One side's latency, in seconds."""

    p50: float | None
    p95: float | None


class Latency(msgspec.Struct):
    """The two rows of latency."""

    a: Quantiles
    b: Quantiles
    p50: Change
    p95: Change


class FailureRow(msgspec.Struct, kw_only=True):
    """A kind of failure that only one side has."""

    evaluator: str
    code: str | None
    tool: str | None
    a: int
    b: int
    expected: float
    """How many turns of the other side would have had it, at the same rate."""
    status: str
    """`new`, `gone`, or `too_few` if the other side could well have missed it."""


class TrafficDifference(msgspec.Struct):
    """A way in which the two saw different traffic."""

    what: str
    """`agents`, `environments`, `kinds` or `time`."""
    message: str


class SideReport(msgspec.Struct, kw_only=True):
    """What one side is, and how much traffic it had."""

    name: str
    turns: int
    since: datetime | None
    """This and the next are the bounds that were used."""
    until: datetime | None
    first_at: datetime
    last_at: datetime


class Comparison(msgspec.Struct, kw_only=True):
    """B against A."""

    by: str
    a: SideReport
    b: SideReport
    verdict: Verdict
    summary: str
    traffic: list[TrafficDifference]
    notes: list[str]
    no_failure: PassRates
    evaluators: list[EvaluatorRow]
    unfinished: Amounts
    latency: Latency
    steps: Amounts
    tokens: Amounts
    cost: Amounts
    tools: list[ToolRow]
    failures: list[FailureRow]
