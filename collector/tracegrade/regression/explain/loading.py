"""Reads a sample of one agent's invocations from around a regression's onset, at a bounded cost."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest

from msgspec.structs import replace

from tracegrade.assembly.observation import behaviour_of, observation_of
from tracegrade.regression.dropped_tools import results_of
from tracegrade.regression.explain.samples import TOOL_ATTRIBUTE, Attribute, Sample, behaviour_value, loss_of
from tracegrade.store.agent_invocations import AgentInvocations
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations, session_of
from tracegrade.store.mute_set import split_version
from tracegrade.store.record import Record
from tracegrade.store.regression_records import BEHAVIOUR, NEW_KIND, TOOL, USUAL_TOOLS, Measure, Regression
from tracegrade.store.release import fingerprint, release_of
from tracegrade.store.score_queue import Observation
from tracegrade.store.search_columns import column_text
from tracegrade_evals import Invocation, Trigger

_PERIODS = 8
_MAX_SAMPLES_PER_SIDE = 1200
_TURNS_PREFERRED = 5

TopicOf = Callable[[Observation], int]


def load_samples(
    database: Database, regression: Regression, listed: Sequence[str], topic_of: TopicOf | None = None
) -> list[Sample]:
    """Return samples from before and after the onset, of the kinds of request that fell if only some did.

    `listed` are the attributes that the config names.
    """
    regression = replace(regression, evaluator=regression.evaluator.removeprefix(NEW_KIND))
    drop, invocations = regression.drop, AgentInvocations(database, regression.agent_key)
    # The periods before the onset double in length, to reach past any error in it and still favour the recent past.
    step = max(1.0, drop.detected_at - drop.began_at)
    before = [-math.inf, *(drop.began_at - step * (2**n - 1) for n in reversed(range(_PERIODS)))]
    span = max(0.0, invocations.last_arrival_in_service() - drop.began_at)
    after = [*(drop.began_at + span * n / _PERIODS for n in range(_PERIODS)), math.inf]
    name = regression.evaluator
    scored_by = None if name.startswith(BEHAVIOUR) or name == USUAL_TOOLS else name
    sources = [invocations]
    if drop.measure is Measure.UNFINISHED and regression.agent_key.agent:  # The missing root may have held the name.
        sources.append(AgentInvocations(database, replace(regression.agent_key, agent=None)))
    sides = [
        _choose([row for each in sources for row in each.newest_ids(edges, scored_by)]) for edges in (before, after)
    ]
    # Interleave the two sides, so that both shrink alike when the records are too large to read them all.
    ids = [each for pair in zip_longest(*sides) for each in pair if each]
    records = Invocations(database).sample_with_ids(ids)
    if topic_of and (fell := {kind.id for kind in drop.kinds}):
        records = (each for each in records if topic_of(observation_of(each, (), first=False)) in fell)
    return [sample for record in records if (sample := _sample_of(record, regression, listed))]


def _choose(candidates: list[tuple[str, int | None]]) -> list[str]:
    """Pick ids at random, taking a conversation's further turns last so that a long one cannot fill the sample."""
    random.Random(0).shuffle(candidates)
    turns: Counter[int | None] = Counter()
    preferred: list[str] = []
    rest: list[str] = []
    for invocation_id, session in candidates:
        turns[session] += session is not None
        (preferred if turns[session] <= _TURNS_PREFERRED else rest).append(invocation_id)
    return (preferred + rest)[:_MAX_SAMPLES_PER_SIDE]


def _sample_of(record: Record, regression: Regression, listed: Sequence[str]) -> Sample | None:
    invocation, measure, name = record.invocation, regression.drop.measure, regression.evaluator
    if invocation.partial and measure is not Measure.UNFINISHED:
        return None
    if measure is Measure.COST and record.prices != regression.evaluator_version:
        return None
    behaviour, result = behaviour_of(invocation), None
    value: float | None
    if name.startswith(BEHAVIOUR):
        value = behaviour_value(observation_of(record, (), first=True), name, measure)
    else:
        sampled = (r for r in results_of(record) if r.evaluator == name and r.trigger is Trigger.SAMPLE)
        version = regression.evaluator_version and split_version(regression.evaluator_version)[0]
        result = next((r for r in sampled if version in (None, r.version or "")), None)
        if result is None or result.score is None:
            return None
        value = result.passed if measure is Measure.PASS_RATE else result.score
    if value is None:
        return None
    called = () if name == USUAL_TOOLS else behaviour.tools  # There the tools are the effect, and no cause.
    tools = [Attribute(TOOL_ATTRIBUTE, tool) for tool in called if tool and TOOL + tool != name]
    return Sample(
        id=invocation.id or "",
        at=record.received_at,
        loss=loss_of(measure, value),
        attributes=frozenset([*tools, *_attributes(invocation, listed)]),
        session=session_of(invocation),
        release=column_text(release_of(invocation)),
        failed=bool(result and result.failed),
        code=result.code if result else None,
        reason=result.reason if result else None,
    )


def _attributes(invocation: Invocation, listed: Sequence[str]) -> Iterator[Attribute]:
    instructions = invocation.instructions
    values = [
        ("version", invocation.version),
        ("model", invocation.model),
        ("instructions", instructions and fingerprint(instructions)),
        *((name, invocation.attributes.get(name)) for name in listed),
    ]
    for name, value in values:
        if value not in (None, ""):
            yield Attribute(name, column_text(str(value).lower() if isinstance(value, bool) else str(value)) or "")
