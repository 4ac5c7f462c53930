"""Holds a turn to limits on calls, tokens and time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from tracegrade_evals.evaluator import PASS, Evaluator, skip_for
from tracegrade_evals.faults import with_faults
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.result import MAX_EVIDENCE, Evidence, Score, Skip

_NO_CALLS = skip_for(Need.TOOL_CALLS)
_NO_USAGE = skip_for(Need.USAGE)
_NO_MODEL_CALLS = Skip("the telemetry lacks some or all of the model calls", code="missing_usage")
_NO_TIMES = Skip("the telemetry lacks the turn's start or end", code="missing_times")


class _Measure(NamedTuple):
    """How much of one resource a turn used, and its limit."""

    limit: float | None
    used: float
    unit: str
    code: str
    gap: Skip | None
    """Why more may have been used than was recorded."""


class Budget(Evaluator):
    """Fails when a turn uses more tool calls, model calls, tokens or time than its limits allow."""

    uses_tool_settings = False
    codes = ("too_many_tool_calls", "too_many_model_calls", "too_many_tokens", "too_slow")

    max_tool_calls: int | None = Field(default=None, ge=0)
    """Delegations and sub-agents' calls count."""
    max_model_calls: int | None = Field(default=None, ge=0)
    """Sub-agents' calls count."""
    max_tokens: int | None = Field(default=None, ge=0)
    """Input and output together, over all model calls."""
    max_input_tokens: int | None = Field(default=None, ge=0)
    """Over all model calls."""
    max_output_tokens: int | None = Field(default=None, ge=0)
    """Over all model calls."""
    max_seconds: float | None = Field(default=None, gt=0)
    """From the start of the turn to its end."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        limits = [option for option in Budget.model_fields if option.startswith("max_")]
        if all(getattr(self, option) is None for option in limits):
            raise ValueError(f"the budget has no limit; give at least one of {', '.join(limits)}")
        return self

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score | Skip:
        gap = None
        overruns: list[tuple[float, str, str]] = []
        for limit, used, unit, code, unrecorded in self._measures(invocation):
            if limit is None:
                continue
            gap = gap or unrecorded
            # What was recorded is a lower bound, so a gap cannot undo an overrun.
            if used > limit:
                overruns.append((limit / used, code, f"{used:,.12g} {unit}, over the limit of {limit:,.12g}"))
        if not overruns:
            return gap or PASS
        overruns.sort()
        score, code, _ = overruns[0]
        extra = range(0 if self.max_tool_calls is None else len(invocation.tool_calls))[self.max_tool_calls :]
        evidence = tuple(Evidence("tool_call", index=index) for index in extra[:MAX_EVIDENCE])
        whole = Score(score, "the turn took " + "; ".join(text for *_, text in overruns), code=code, evidence=evidence)
        return with_faults(whole, (Score(part, f"the turn took {text}", code=kind) for part, kind, text in overruns))

    def _measures(self, turn: Invocation) -> Iterator[_Measure]:
        gap = _NO_CALLS if turn.lacks(Need.TOOL_CALLS) else None
        yield _Measure(self.max_tool_calls, len(turn.tool_calls), "tool calls", "too_many_tool_calls", gap)
        usage = turn.usage
        gap = _NO_MODEL_CALLS if turn.partial or not usage.model_calls else None
        yield _Measure(self.max_model_calls, usage.model_calls or 0, "model calls", "too_many_model_calls", gap)
        for limit, counts, unit in (
            (self.max_tokens, (usage.input_tokens, usage.output_tokens), "tokens"),
            (self.max_input_tokens, (usage.input_tokens,), "input tokens"),
            (self.max_output_tokens, (usage.output_tokens,), "output tokens"),
        ):
            if limit is not None:
                gap = _NO_USAGE if turn.partial or Need.USAGE in turn.incomplete or None in counts else None
                yield _Measure(limit, sum(filter(None, counts)), unit, "too_many_tokens", gap)
        seconds = (turn.ended_at - turn.started_at).total_seconds() if turn.started_at and turn.ended_at else None
        gap = _NO_TIMES if turn.partial or seconds is None else None
        yield _Measure(self.max_seconds, seconds or 0, "seconds", "too_slow", gap)
