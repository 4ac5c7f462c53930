"""What the detectors are told of one invocation. It waits in the store, so fields may only be added, at the end."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec

from tracegrade.assembly.release import release_of
from tracegrade.store.invocations import column_text, session_of
from tracegrade.text import UNKNOWN
from tracegrade_evals import Invocation, Need, Result, Trigger


class Subject(msgspec.Struct, frozen=True, array_like=True, gc=False):
    service: str | None
    environment: str | None
    agent: str | None


class Scored(msgspec.Struct, array_like=True, gc=False):
    evaluator: str
    version: str
    """Scores of different versions are not comparable."""
    score: float
    passed: bool


class Behaviour(msgspec.Struct, array_like=True, gc=False):
    tools: tuple[str, ...]
    """The distinct tools called."""
    steps: int
    """Model calls and tool calls."""
    tokens: int | None


class Observation(msgspec.Struct, array_like=True, gc=False):
    at: float
    """When it arrived. Observations come roughly in this order."""
    subject: Subject
    session: int | None
    """Equal for the turns of one conversation."""
    release: str | None
    scores: tuple[Scored, ...]
    behaviour: Behaviour | None = None
    """None when this only adds scores to an invocation that was observed before."""


def subject_of(invocation: Invocation) -> Subject:
    return Subject(_known(invocation.service), _known(invocation.environment), _known(invocation.agent))


def behaviour_of(invocation: Invocation) -> Behaviour:
    usage, calls = invocation.usage, invocation.tool_calls
    tokens = None if invocation.lacks(Need.USAGE) else (usage.input_tokens or 0) + (usage.output_tokens or 0)
    tools = tuple({column_text(call.name) or "": None for call in calls})
    return Behaviour(tools, (usage.model_calls or 0) + len(calls), tokens)


def observation_of(invocation: Invocation, at: float, results: Iterable[Result], *, first: bool) -> Observation:
    """Skips and errors are left out, as they are not scores, and so are escalations, which are biased."""
    scores = [
        Scored(r.evaluator, r.version or "", r.score, r.passed)
        for r in results
        if r.score is not None and r.trigger is not Trigger.ESCALATION
    ]
    return Observation(
        at,
        subject_of(invocation),
        session_of(invocation),
        column_text(release_of(invocation)),
        tuple(scores),
        behaviour_of(invocation) if first else None,
    )


def _known(label: str | None) -> str | None:
    """Metrics cannot tell an absent value from the word that stands for it."""
    return None if label in ("", UNKNOWN) else column_text(label)
