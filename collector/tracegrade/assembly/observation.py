"""Reduces a graded invocation to the observation that regression detection reads."""

from __future__ import annotations

from collections.abc import Iterable

from tracegrade.assembly.request_words import request_of
from tracegrade.durations import DAY
from tracegrade.store.invocations import session_of
from tracegrade.store.record import Record
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.release import release_of
from tracegrade.store.schema import key_of
from tracegrade.store.score_queue import Behaviour, Observation, Scored
from tracegrade.store.search_columns import column_text
from tracegrade_evals import Invocation, Need, Result, Trigger

# Senders choose the times, and one absurd value would stay in a sum for good.
_MAX_SECONDS = 30 * DAY


def agent_key_of(invocation: Invocation) -> AgentKey:
    return AgentKey.of(
        column_text(invocation.service), column_text(invocation.environment), column_text(invocation.agent)
    )


def seconds_of(invocation: Invocation) -> float | None:
    """Return how long it took, unless its times are missing or absurd."""
    if not (invocation.started_at and invocation.ended_at):
        return None
    seconds = (invocation.ended_at - invocation.started_at).total_seconds()
    return seconds if 0 <= seconds <= _MAX_SECONDS else None


def behaviour_of(invocation: Invocation, was_unfinished: int = 0, prices: str | None = None) -> Behaviour:
    usage, calls = invocation.usage, invocation.tool_calls
    tokens = None if invocation.lacks(Need.USAGE) else (usage.input_tokens or 0) + (usage.output_tokens or 0)
    tools = tuple({column_text(call.name) or "": None for call in (*invocation.calls_before_pause, *calls)})
    return Behaviour(
        tools,
        (usage.model_calls or 0) + len(calls),
        tokens,
        seconds=seconds_of(invocation),
        was_unfinished=was_unfinished,
        cost=usage.cost_usd,
        prices=prices,
    )


def observation_of(record: Record, results: Iterable[Result], *, first: bool, was_unfinished: int = 0) -> Observation:
    """Skips and errors are left out, as they are not scores, and so are escalations, which are biased."""
    invocation = record.invocation
    scores = [
        Scored(r.evaluator, r.version or "", r.score, r.passed)
        for r in results
        if r.score is not None and r.trigger is not Trigger.ESCALATION
    ]
    # A waiting turn is counted once, when it resumes.
    behaviour = behaviour_of(invocation, was_unfinished, record.prices) if first and not invocation.waiting else None
    return Observation(
        record.filed_at,
        agent_key_of(invocation),
        session_of(invocation),
        column_text(release_of(invocation)),
        tuple(scores),
        None if invocation.partial else behaviour,
        unfinished=behaviour.tools if behaviour and invocation.partial else None,
        request=request_of(invocation),
        user=_digest(invocation.service, invocation.user_id) if invocation.user_id else None,
        repeat=_repeat_of(invocation),
        backfill=record.backfill_at is not None,
        id=invocation.id,
        model=column_text(invocation.model),
    )


def _repeat_of(invocation: Invocation) -> int | None:
    """The conversation's opening is part of a request, as a "yes" in two conversations is not the same one."""
    if not invocation.user_text:
        return None
    opening = (invocation.history[0] if invocation.history else invocation).user_text
    return _digest(invocation.service, invocation.user_id, opening, invocation.user_text)


def _digest(*texts: str | None) -> int:
    return key_of("\0".join([text or "" for text in texts]).encode(errors="replace"))
