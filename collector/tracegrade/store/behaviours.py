"""The measures of behaviour that every agent has. Detection, rollups, explanations and plots all read this table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tracegrade.store.regression_records import COST, LATENCY, STEPS, TOKENS, UNFINISHED, Measure
from tracegrade.store.score_queue import Observation
from tracegrade.text import dollars_text


@dataclass(frozen=True, kw_only=True)
class BehaviourMeasure:
    """How one number is read from each invocation, and which change in it is a regression."""

    watch: str
    subject: str
    """What a headline calls it."""
    read: Callable[[Observation], float | None]
    rises: bool = True
    """Whether the regression is a rise."""
    log_unit: float | None = 1.0
    """An amount has a heavy tail, so it is compared as the logarithm of one plus this many units. None for a rate."""
    link: Callable[[float], dict[str, object]] | None = None
    """Given the baseline, returns the filter for the invocations behind a regression. None in it clears a field."""
    factor: float = 1.3
    """How many times larger or smaller a typical amount must get. A rate has `regressions.min_drop` instead."""
    text: Callable[[float], str] | None = None
    """Formats a value with its unit, unless it is a plain count or a rate."""


def _field(name: str) -> Callable[[Observation], float | None]:
    return lambda observation: getattr(observation.behaviour, name, None)


def _unfinished(observation: Observation) -> float | None:
    if observation.unfinished is not None:
        return 1.0
    return 0.0 if observation.behaviour and not observation.behaviour.was_unfinished else None


BEHAVIOURS = {
    Measure.STEPS: BehaviourMeasure(watch=STEPS, subject="Steps per invocation", read=_field("steps")),
    Measure.FEWER_STEPS: BehaviourMeasure(
        watch=STEPS, subject="Steps per invocation", read=_field("steps"), rises=False
    ),
    Measure.TOKENS: BehaviourMeasure(watch=TOKENS, subject="Tokens per invocation", read=_field("tokens")),
    Measure.LATENCY: BehaviourMeasure(
        watch=LATENCY,
        subject="Time per invocation",
        read=_field("seconds"),
        log_unit=0.1,
        factor=1.5,
        text="{:,.1f} s".format,
        link=lambda usual: {"min_seconds": round(1.5 * usual, 2)},
    ),
    Measure.COST: BehaviourMeasure(
        watch=COST,
        subject="Cost per invocation",
        read=_field("cost"),
        log_unit=1e-5,
        text=dollars_text,
        link=lambda usual: {"min_cost": f"{1.3 * usual:.2g}"},
    ),
    # The link has no agent, as the missing root may have held its name.
    Measure.UNFINISHED: BehaviourMeasure(
        watch=UNFINISHED,
        subject="Unfinished turns",
        read=_unfinished,
        log_unit=None,
        link=lambda _: {"partial": "true", "agent": None},
    ),
}
COUNTS = {measure: row.log_unit for measure, row in BEHAVIOURS.items() if row.log_unit}
"""The measures that are amounts, each with its unit."""


def rises(measure: Measure) -> bool:
    """Say whether a regression in any measure is a rise."""
    return measure in BEHAVIOURS and BEHAVIOURS[measure].rises
