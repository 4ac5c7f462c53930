"""Applies a set of mutes to results, and names the version that scores have under it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from tracegrade.config.mutes import Mute
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.score_queue import Observation
from tracegrade_evals import Aggregate, Invocation, Result, Trigger
from tracegrade_evals.faults import faults_of

_SEPARATOR = "+muted:"


def split_version(version: str) -> tuple[str, set[str]]:
    """Return the evaluator's own version, and the ids of the mutes that a score was given under."""
    own, _, ids = version.partition(_SEPARATOR)
    return own, set(ids.split(",")) if ids else set()


class MuteSet:
    """Some mutes, with the aggregates that muted results may be part of.

    A mute changes what an evaluator's scores mean. So the detectors see a new version, and convert their baselines.
    """

    def __init__(self, mutes: Sequence[Mute], aggregates: Mapping[str, Aggregate]) -> None:
        self.mutes, self._aggregates = mutes, aggregates
        self._by_evaluator: dict[str, list[Mute]] = defaultdict(list)
        for mute in mutes:
            self._by_evaluator[mute.evaluator].append(mute)
        self._suffixes: dict[tuple[AgentKey, str], str] = {}

    def muted(self, invocation: Invocation, results: Iterable[Result]) -> dict[str, str]:
        """Return a mute's id for each muted failure, by evaluator. That includes an aggregate that only they fail."""
        found: dict[str, str] = {}
        parts: list[Result] = []
        for result in sorted(results, key=lambda each: each.evaluator in self._aggregates) if self.mutes else ():
            name, graded = result.evaluator, result.as_graded
            if graded.failed and (mute_id := self._own(invocation, graded) or self._through_parts(name, parts, found)):
                found[name] = mute_id
            if result.trigger is not Trigger.ESCALATION:
                parts.append(graded.dismiss(mute=found.get(name)))
        return found

    def applied(self, invocation: Invocation, results: Sequence[Result]) -> list[Result]:
        """Return the results as the detectors read them: with these mutes, and no marks."""
        muted = self.muted(invocation, results)
        return [each.dismiss(mute=muted.get(each.evaluator)) for each in results]

    def version(self, agent_key: AgentKey, evaluator: str, own: str) -> str:
        if (agent_key, evaluator) not in self._suffixes:
            ids = ",".join(sorted(self._ids(agent_key, evaluator)))
            self._suffixes[agent_key, evaluator] = ids and _SEPARATOR + ids
        return own + self._suffixes[agent_key, evaluator]

    def versioned(self, observation: Observation) -> Observation:
        """Return the observation with each score under its version with these mutes."""
        if not self.mutes:
            return observation
        key = observation.agent_key
        scores = [replace(each, version=self.version(key, each.evaluator, each.version)) for each in observation.scores]
        return replace(observation, scores=tuple(scores))

    def _own(self, invocation: Invocation, failure: Result) -> str | None:
        """Return the mute of the first fault, if each of the failure's faults has one."""
        mutes = self._by_evaluator.get(failure.evaluator, ())
        ids = [
            next((mute.id for mute in mutes if mute.matches_fault(invocation, fault)), None)
            for fault in faults_of(failure)
        ]
        return ids[0] if all(ids) else None

    def _through_parts(self, name: str, parts: Sequence[Result], found: Mapping[str, str]) -> str | None:
        aggregate = self._aggregates.get(name)
        mute_id = next((found[part] for part in aggregate.weights if part in found), None) if aggregate else None
        return mute_id if aggregate and mute_id and aggregate.combine(parts).passed else None

    def _ids(self, agent_key: AgentKey, evaluator: str) -> set[str]:
        own = self._by_evaluator.get(evaluator, ())
        parts = self._aggregates[evaluator].weights if evaluator in self._aggregates else ()
        ids = {mute.id for mute in own if mute.covers(agent_key.service, agent_key.agent)}
        return ids.union(*(self._ids(agent_key, part) for part in parts))
