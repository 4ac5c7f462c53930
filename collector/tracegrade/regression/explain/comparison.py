"""Tests whether a change goes with an attribute, by comparing the samples that have it with the rest."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

from tracegrade.regression.explain.samples import (
    RELEASE_ATTRIBUTES,
    TOOL_ATTRIBUTE,
    Attribute,
    Group,
    Sample,
    loss_of,
    z_score,
)
from tracegrade.store.behaviours import COUNTS
from tracegrade.store.regression_records import RATES, Drop, Measure, Suspect

_FALSE_SUSPECT_RATE = 0.02
MIN_GROUP_WEIGHT = 4.0
"""A smaller group's level says nothing."""
_MIN_EXPLAINED = 0.25
_MIN_Z = 2.5
_SMALL_SAMPLE_WEIGHT = 25.0
_PLAUSIBLE_ONSET = 7.35
"""The deviance that bounds a 95% confidence set for a change point (Siegmund, 1988)."""


@dataclass
class _Periods:
    """One group of samples, split at the onset."""

    before: Group = field(default_factory=Group)
    after: Group = field(default_factory=Group)

    @property
    def both(self) -> Group:
        return self.before + self.after

    @property
    def change(self) -> float:
        return self.after.mean - self.before.mean


@dataclass(frozen=True)
class Candidate:
    """An attribute that may explain the change."""

    attribute: Attribute
    evidence: float
    """Ranks the candidates. It is a z statistic, except for a release that the detector has already blamed."""
    explains: float
    """The share of the change that goes with it."""


class GroupComparison:
    """Compares the samples with and without each attribute, before and after the onset."""

    def __init__(self, samples: Sequence[Sample], onset: float, drop: Drop) -> None:
        self._measure = drop.measure
        self._all = _Periods()
        self._having: dict[Attribute, _Periods] = defaultdict(_Periods)
        conversations = defaultdict(set)
        for sample in samples:
            for attribute in sample.attributes if sample.at >= onset else ():
                conversations[attribute].add(sample.session or sample.id)
            for periods in (self._all, *(self._having[attribute] for attribute in sample.attributes)):
                (periods.after if sample.at >= onset else periods.before).add(sample)
        self.has_before = self._all.before.weight >= 3 * MIN_GROUP_WEIGHT
        self._baseline = self._all.before.mean if self.has_before else loss_of(drop.measure, drop.before.value)
        self._change = self._all.after.mean - self._baseline
        self._attributes = sorted(attribute for attribute, own in conversations.items() if len(own) >= MIN_GROUP_WEIGHT)
        varying = sum(self._having[attribute].both.count < len(samples) for attribute in self._attributes)
        # A Bonferroni correction for the number of attributes tested.
        self._critical_z = max(_MIN_Z, NormalDist().inv_cdf(1 - _FALSE_SUSPECT_RATE / max(1, varying)))

    def candidates(self) -> list[Candidate]:
        """Return the attributes that pass their test and explain enough of the change."""
        if self._change <= 1e-9:
            return []
        return [
            candidate
            for attribute in self._attributes
            if (candidate := self._candidate(attribute)) and candidate.explains >= _MIN_EXPLAINED
        ]

    def describe(self, attribute: Attribute, explains: float, own: _Periods | None = None) -> Suspect:
        own = own or self._having[attribute]
        return Suspect(
            attribute=attribute.name,
            value=attribute.value,
            explains=min(1.0, explains),
            share_before=own.before.share_of(self._all.before),
            share_after=own.after.share_of(self._all.after),
            level_with=own.after.level(self._measure),
            level_without=self._rest(own).after.level(self._measure),
        )

    def mix_shift(self) -> Suspect | None:
        """Return the part of the traffic whose growth alone explains the change, while each part held steady."""
        if not self.has_before or self._change <= 1e-9:
            return None
        parts = [(each, self._having[each]) for each in self._attributes if each.name not in RELEASE_ATTRIBUTES]
        risen = defaultdict(list)
        for attribute, own in parts:
            if attribute.name != TOOL_ATTRIBUTE and self._rise_z(own) > 2 and own.both.mean > self._baseline:
                risen[attribute.name].append(attribute)
        for name, attributes in risen.items():
            before = sum((self._having[attribute].before for attribute in attributes), Group())
            after = sum((self._having[attribute].after for attribute in attributes), Group())
            parts.append((Attribute(name, ", ".join(each.value for each in attributes)), _Periods(before, after)))
        found = []
        for attribute, own in parts:
            rest = self._rest(own)
            explains = self._rise(own) * (own.both.mean - rest.both.mean) / self._change
            steady = all(
                part.after.z_above(part.before) < _MIN_Z
                or part.change * part.after.share_of(self._all.after) < _MIN_EXPLAINED * self._change
                for part in (own, rest)
            )
            shifted = self._rise_z(own) > self._critical_z and not (
                attribute.name == TOOL_ATTRIBUTE and self._called_because_of_failures(own)
            )
            if explains >= 0.6 and steady and shifted and own.both.z_above(rest.both) > self._critical_z:
                found.append(self.describe(attribute, explains, own))
        return max(found, key=lambda part: (part.attribute != TOOL_ATTRIBUTE, part.explains), default=None)

    def _candidate(self, attribute: Attribute) -> Candidate | None:
        """Choose and run the test that suits the attribute's history."""
        own, is_tool = self._having[attribute], attribute.name == TOOL_ATTRIBUTE
        if not self.has_before:
            # Skip tools: with no history, one that breaks looks like one that is called when things go wrong.
            return None if is_tool else self._worse_than_the_rest(attribute)
        is_new = own.before.share_of(self._all.before) <= 0.05 * own.after.share_of(self._all.after)
        # A rise in these is no shift in the users' requests: it is a rollout, or the agent taking more steps.
        set_by_agent = attribute.name in RELEASE_ATTRIBUTES or (is_tool and self._measure in COUNTS)
        if (is_new or set_by_agent) and self._rise_z(own) > _MIN_Z:
            return self._replaced_the_rest(attribute) or self._worse_than_the_rest(attribute)
        if is_tool and (
            self._measure is Measure.CALL_RATE or self._rise(own) > self._rise_caused_by_failures(own) / 2 > 0
        ):
            return None
        return self._fell_further(attribute)

    def _replaced_the_rest(self, attribute: Attribute) -> Candidate | None:
        """Test an attribute that now has most of the traffic, which leaves little to compare it with.

        It must separate good samples from bad about as well as the onset does.
        """
        own = self._having[attribute]
        rest = self._rest(own)
        if own.after.share_of(self._all.after) < 0.7 or self._rise(own) < 0.3:
            return None
        evidence = own.both.z_above(rest.both)
        fits = evidence >= 0.9 * self._all.after.z_above(self._all.before) - 0.3
        if not fits and self._measure in RATES and self._all.after.weight < _SMALL_SAMPLE_WEIGHT:
            # Compare likelihoods instead: z overrates an onset that was picked to fit a short run of failures.
            fits = _deviance(own.both, rest.both) - _deviance(self._all.before, self._all.after) < _PLAUSIBLE_ONSET
        if evidence < 1 or not fits:
            return None
        explains = own.after.share_of(self._all.after) * (own.after.mean - rest.both.mean) / self._change
        return Candidate(attribute, evidence, explains)

    def _worse_than_the_rest(self, attribute: Attribute) -> Candidate | None:
        """Test whether it is worse than the other traffic since the onset."""
        own = self._having[attribute]
        rest = self._rest(own)
        if own.after.z_above(rest.after) < self._critical_z - 0.5 * self.has_before:
            return None
        if not self.has_before and rest.after.mean - self._baseline > self._change / 2:
            return None
        explains = own.after.share_of(self._all.after) * (own.after.mean - rest.after.mean) / self._change
        return Candidate(attribute, own.after.z_above(self._all.both - own.after), explains)

    def _fell_further(self, attribute: Attribute) -> Candidate | None:
        """Test whether an attribute that was there before fell further than the rest: a difference in differences."""
        own = self._having[attribute]
        rest = self._rest(own)
        if not own.before.count or min(rest.before.weight, rest.after.weight) < MIN_GROUP_WEIGHT:
            return None
        variance = sum(
            max(whole.variance, (whole.variance + part.variance) / 2) / part.weight
            for whole, parts in (
                (self._all.before, (own.before, rest.before)),
                (self._all.after, (own.after, rest.after)),
            )
            for part in parts
        )
        excess = own.change - rest.change
        if z_score(excess, variance) < self._critical_z or own.after.z_above(own.before) < _MIN_Z:
            return None
        if self._measure not in COUNTS and _fell_in_proportion(own, rest):
            return None
        explains = own.after.share_of(self._all.after) * min(excess, own.change) / self._change
        return Candidate(attribute, own.after.z_above(self._all.both - own.after), explains)

    def _called_because_of_failures(self, own: _Periods) -> bool:
        """Say whether a tool is called more only because more goes wrong, as a handoff to a person is."""
        if self._measure in COUNTS:
            return False
        good = [whole.weight - whole.total for whole in (self._all.before, self._all.after)]
        own_good = [part.weight - part.total for part in (own.before, own.after)]
        return _share_rise_z(own_good[0], good[0], own_good[1], good[1]) < _MIN_Z

    def _rise_caused_by_failures(self, own: _Periods) -> float:
        """Return the rise in a tool's share of traffic that the added failures alone would cause."""
        after = self._all.after
        slope = own.after.share_of(after) * (own.after.mean - after.mean) / max(after.variance, 1e-9)
        return slope * self._change

    def _rest(self, own: _Periods) -> _Periods:
        return _Periods(self._all.before - own.before, self._all.after - own.after)

    def _rise(self, own: _Periods) -> float:
        """Return the change in its share of the traffic."""
        return own.after.share_of(self._all.after) - own.before.share_of(self._all.before)

    def _rise_z(self, own: _Periods) -> float:
        return _share_rise_z(own.before.weight, self._all.before.weight, own.after.weight, self._all.after.weight)


def _share_rise_z(part_before: float, before: float, part_after: float, after: float) -> float:
    """Return the two-proportion z statistic for a rise in a share."""
    if min(before, after) < 1:
        return 0.0
    share = (part_before + part_after) / (before + after)
    return z_score(part_after / after - part_before / before, share * (1 - share) * (1 / before + 1 / after))


def _fell_in_proportion(own: _Periods, rest: _Periods) -> bool:
    """Say whether the rest fell too, by at least half as much in log odds, or had no room to fall.

    A fault in all traffic shows most where failure was already common, which does not make that part its cause.
    """
    if rest.before.mean > 0.98:
        return True
    own_odds, rest_odds = (_log_odds(part.after) - _log_odds(part.before) for part in (own, rest))
    return rest.after.z_above(rest.before) > 2 and rest_odds > own_odds / 2


def _log_odds(group: Group) -> float:
    return math.log((group.total + 0.5) / (group.weight - group.total + 0.5))


def _deviance(*groups: Group) -> float:
    """Return the binomial deviance of a model with one failure rate for each group."""
    parts = [(part, group.weight) for group in groups for part in (group.total, group.weight - group.total)]
    return -2 * sum(part * math.log(part / whole) for part, whole in parts if part > 1e-9)
