"""Adds up a side's rollups by agent, and finds the parts of two sides that are alike."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property

from msgspec.structs import astuple

from tracegrade.store.mute_set import split_version
from tracegrade.store.mutes import StoredMute
from tracegrade.store.regression_records import BEHAVIOUR, LATENCY, STEPS, AgentKey
from tracegrade.store.rollups import Period
from tracegrade.store.sums import GROUPS, NO_FAILURE, Sums, total_of, total_of_groups
from tracegrade.workflows.compare.intervals import Sample, pooled

Stratify = Callable[[AgentKey], Hashable]


class Part:
    """Some rollups of one agent, added up."""

    def __init__(self, periods: Sequence[Period]) -> None:
        self.periods = periods
        self.sums = total_of(each.sums for each in periods)
        self._groups = total_of_groups(each.groups for each in periods)

    def passes(self, name: str) -> Sample:
        own = self.sums.outcomes if name == NO_FAILURE else self.sums.measure(name)
        return Sample(own.count, own.passed, *self._grouped(name))

    def events(self, name: str) -> Sample:
        own = self.sums.measure(name)
        return Sample(own.count, own.total, *self._grouped(name))

    def amounts(self, name: str) -> Sample:
        """Nothing can be assumed of an amount's spread, so an hour or a day that has no groups is one group."""
        counts, totals = map(list, self._grouped(name))
        for each in self.periods:
            if not each.groups:
                own, group = each.sums.measure(name), each.start // each.seconds % GROUPS
                counts[group] += own.count
                totals[group] += own.total
        return Sample(sum(counts), sum(totals), counts, totals)

    def turns(self, chosen: float = 0) -> Sample:
        """Return `chosen` as a share of the turns whose tools and kinds are known."""
        counts = self._grouped(STEPS)[0]
        return Sample(sum(counts), chosen, counts)

    def latencies(self) -> Sample:
        counts = self._grouped(LATENCY)[0]
        return Sample(sum(counts), 0, counts, latencies=self.sums.latencies)

    def _grouped(self, name: str) -> tuple[Sequence[float], Sequence[float]]:
        return self._groups.get(name) or ([0] * GROUPS, [0] * GROUPS)


class Side:
    """The rollups of A or of B."""

    def __init__(self, periods: Sequence[Period]) -> None:
        self.periods = periods
        by_agent = defaultdict(list)
        for each in periods:
            by_agent[each.agent_key].append(each)
        self.parts = {key: Part(own) for key, own in by_agent.items()}

    @cached_property
    def sums(self) -> Sums:
        return total_of(part.sums for part in self.parts.values())

    @cached_property
    def turns(self) -> Sample:
        return pooled([part.events(STEPS) for part in self.parts.values()])

    @cached_property
    def times(self) -> tuple[float, float]:
        """When its first and last turns came, or the bounds of the rollups that do not say."""
        spans = [
            (each.sums.first_at, each.sums.last_at)
            if math.isfinite(each.sums.first_at)
            else (each.start, each.start + each.seconds)
            for each in [each for each in self.periods if each.sums.turns] or self.periods
        ]
        return min(first for first, _ in spans), max(last for _, last in spans)

    @property
    def evaluators(self) -> set[str]:
        return {name for name, own in self.sums.measures.items() if own.count > 0 and not name.startswith(BEHAVIOUR)}

    def samples(self, read: Callable[[Part], Sample], stratify: Stratify) -> dict[Hashable, Sample]:
        found = defaultdict(list)
        for key, part in self.parts.items():
            if (sample := read(part)).count > 0:
                found[stratify(key)].append(sample)
        return {key: own[0] if len(own) == 1 else pooled(own) for key, own in found.items()}

    def without(self, dropped: set[int]) -> Side:
        """Return it without the periods that have these `id`s."""
        kept = [each for each in self.periods if id(each) not in dropped] if dropped else self.periods
        return self if len(kept) == len(self.periods) else Side(kept)


def together(_: AgentKey) -> None:
    """Put all agents in one stratum."""


def stratification(a: Side, b: Side) -> Stratify:
    """Choose what to compare within: each agent in each environment or, as a canary may have its own, each agent."""

    def shared(stratify: Stratify) -> float:
        common = {*map(stratify, a.parts)} & {*map(stratify, b.parts)}
        return max(
            sum(part.sums.turns for key, part in side.parts.items() if stratify(key) in common)
            / max(1, side.sums.turns)
            for side in (a, b)
        )

    def agent(key: AgentKey) -> Hashable:
        return key.service, key.agent

    if not shared(agent):
        return together
    return astuple if shared(astuple) >= shared(agent) / 2 else agent


def graded_otherwise(a: Side, b: Side, mutes: Iterable[StoredMute], kept_seconds: float) -> dict[str, set[int]]:
    """Return, by evaluator, the `id`s of the periods that it graded in a way that the other side never had.

    That is under another version, or without a mute: one corrects the rollups only of traces that are still stored.
    """
    dropped: dict[str, set[int]] = defaultdict(set)
    versions = {(name, split_version(version)[0]) for side in (a, b) for name, version in side.sums.versions}
    began = min(a.times[0], b.times[0])
    reaches = [(each.mute, each.changed_at - kept_seconds * each.applied) for each in mutes]
    for name in a.evaluators & b.evaluators:
        late = [(mute, reach) for mute, reach in reaches if mute.evaluator == name and reach > began]
        if not late and sum(evaluator == name for evaluator, _ in versions) < 2:
            continue
        ways: list[dict[int, set[object]]] = [{}, {}]
        for side, own in zip((a, b), ways, strict=True):
            for each in side.periods:
                if each.sums.measure(name).count > 0:
                    key = each.agent_key
                    first = each.times[0]
                    missed = tuple(m.id for m, reach in late if first < reach and m.covers(key.service, key.agent))
                    used = [split_version(version)[0] for of, version in each.sums.versions if of == name]
                    own[id(each)] = {(version, missed) for version in used or [""]}
        common = set().union(*ways[0].values()) & set().union(*ways[1].values())
        dropped[name] = {period for own in ways for period, used in own.items() if not used <= common}
    return dropped
