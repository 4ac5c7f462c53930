"""Tests whether a change goes with a trait, by comparing the cases that have it with the rest."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

from tracegrade.regression.explain.cases import (
    RELEASE_ATTRIBUTES,
    TOOL_ATTRIBUTE,
    Case,
    Group,
    Trait,
    harm_of,
    in_errors,
)
from tracegrade.store.regression_records import COUNTS, RATES, Drop, Measure, Suspect

_FALSE_SUSPECT_RATE = 0.02
ENOUGH = 4.0
"""The weight below which a group's level says nothing."""
_LEAST_EXPLAINED = 0.25
_CLEAR = 2.5
"""Standard errors."""
_FEW = 25.0
_PLAUSIBLE_ONSET = 7.35
"""The deviance that bounds a 95% confidence set for a change point (Siegmund, 1988)."""


@dataclass
class _Periods:
    before: Group = field(default_factory=Group)
    after: Group = field(default_factory=Group)

    @property
    def both(self) -> Group:
        return self.before + self.after

    @property
    def change(self) -> float:
        return self.after.mean - self.before.mean


@dataclass(frozen=True)
class Lead:
    trait: Trait
    evidence: float
    explains: float


class Contrasts:
    """For each trait, the cases with and without it, before and after the onset."""

    def __init__(self, cases: Sequence[Case], onset: float, drop: Drop) -> None:
        self._measure = drop.measure
        self._all = _Periods()
        self._having: dict[Trait, _Periods] = defaultdict(_Periods)
        conversations = defaultdict(set)
        for case in cases:
            for trait in case.traits if case.at >= onset else ():
                conversations[trait].add(case.session or case.id)
            for periods in (self._all, *(self._having[trait] for trait in case.traits)):
                (periods.after if case.at >= onset else periods.before).add(case)
        self.has_before = self._all.before.weight >= 3 * ENOUGH
        self._baseline = self._all.before.mean if self.has_before else harm_of(drop.measure, drop.before.value)
        self._change = self._all.after.mean - self._baseline
        self._traits = sorted(trait for trait, own in conversations.items() if len(own) >= ENOUGH)
        varying = sum(self._having[trait].both.count < len(cases) for trait in self._traits)
        self._bar = max(_CLEAR, NormalDist().inv_cdf(1 - _FALSE_SUSPECT_RATE / max(1, varying)))

    def leads(self) -> list[Lead]:
        if self._change <= 1e-9:
            return []
        return [lead for trait in self._traits if (lead := self._lead(trait)) and lead.explains >= _LEAST_EXPLAINED]

    def describe(self, trait: Trait, explains: float, own: _Periods | None = None) -> Suspect:
        own = own or self._having[trait]
        return Suspect(
            attribute=trait.attribute,
            value=trait.value,
            explains=min(1.0, explains),
            share_before=own.before.share_of(self._all.before),
            share_after=own.after.share_of(self._all.after),
            level_with=own.after.level(self._measure),
            level_without=self._rest(own).after.level(self._measure),
        )

    def grown(self) -> Suspect | None:
        if not self.has_before or self._change <= 1e-9:
            return None
        parts = [(trait, self._having[trait]) for trait in self._traits if trait.attribute not in RELEASE_ATTRIBUTES]
        risen = defaultdict(list)
        for trait, own in parts:
            if trait.attribute != TOOL_ATTRIBUTE and self._growth(own) > 2 and own.both.mean > self._baseline:
                risen[trait.attribute].append(trait)
        for attribute, traits in risen.items():
            before = sum((self._having[trait].before for trait in traits), Group())
            after = sum((self._having[trait].after for trait in traits), Group())
            parts.append((Trait(attribute, ", ".join(trait.value for trait in traits)), _Periods(before, after)))
        found = []
        for trait, own in parts:
            rest = self._rest(own)
            explains = self._rise(own) * (own.both.mean - rest.both.mean) / self._change
            steady = all(
                part.after.excess_over(part.before) < _CLEAR
                or part.change * part.after.share_of(self._all.after) < _LEAST_EXPLAINED * self._change
                for part in (own, rest)
            )
            shifted = self._growth(own) > self._bar and not (trait.attribute == TOOL_ATTRIBUTE and self._follows(own))
            if explains >= 0.6 and steady and shifted and own.both.excess_over(rest.both) > self._bar:
                found.append(self.describe(trait, explains, own))
        return max(found, key=lambda part: (part.attribute != TOOL_ATTRIBUTE, part.explains), default=None)

    def _lead(self, trait: Trait) -> Lead | None:
        own, is_tool = self._having[trait], trait.attribute == TOOL_ATTRIBUTE
        if not self.has_before:
            # Without a past, a tool that breaks looks like one that is called when things go wrong.
            return None if is_tool else self._stands_apart(trait)
        is_new = own.before.share_of(self._all.before) <= 0.05 * own.after.share_of(self._all.after)
        # More traffic for a release is a rollout, and more calls to a tool are steps: neither is the users' doing.
        chosen = trait.attribute in RELEASE_ATTRIBUTES or (is_tool and self._measure in COUNTS)
        if (is_new or chosen) and self._growth(own) > _CLEAR:
            return self._took_over(trait) or self._stands_apart(trait)
        if is_tool and (self._measure is Measure.CALL_RATE or self._rise(own) > self._rise_if_following(own) / 2 > 0):
            return None
        return self._worsened(trait)

    def _took_over(self, trait: Trait) -> Lead | None:
        """Little is left to compare it with, so it must part good from bad about as well as time does."""
        own = self._having[trait]
        rest = self._rest(own)
        if own.after.share_of(self._all.after) < 0.7 or self._rise(own) < 0.3:
            return None
        evidence = own.both.excess_over(rest.both)
        fits = evidence >= 0.9 * self._all.after.excess_over(self._all.before) - 0.3
        if not fits and self._measure in RATES and self._all.after.weight < _FEW:
            # Standard errors flatter an onset that was picked to fit a short run of failures. Likelihoods do not.
            fits = _deviance(own.both, rest.both) - _deviance(self._all.before, self._all.after) < _PLAUSIBLE_ONSET
        if evidence < 1 or not fits:
            return None
        explains = own.after.share_of(self._all.after) * (own.after.mean - rest.both.mean) / self._change
        return Lead(trait, evidence, explains)

    def _stands_apart(self, trait: Trait) -> Lead | None:
        """It is worse than the traffic beside it, which is near the baseline."""
        own = self._having[trait]
        rest = self._rest(own)
        if own.after.excess_over(rest.after) < self._bar - 0.5 * self.has_before:
            return None
        if not self.has_before and rest.after.mean - self._baseline > self._change / 2:
            return None
        explains = own.after.share_of(self._all.after) * (own.after.mean - rest.after.mean) / self._change
        return Lead(trait, own.after.excess_over(self._all.both - own.after), explains)

    def _worsened(self, trait: Trait) -> Lead | None:
        """It was there before, and fell further than the rest did."""
        own = self._having[trait]
        rest = self._rest(own)
        if not own.before.count or min(rest.before.weight, rest.after.weight) < ENOUGH:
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
        if in_errors(excess, variance) < self._bar or own.after.excess_over(own.before) < _CLEAR:
            return None
        if self._measure not in COUNTS and _fell_in_proportion(own, rest):
            return None
        explains = own.after.share_of(self._all.after) * min(excess, own.change) / self._change
        return Lead(trait, own.after.excess_over(self._all.both - own.after), explains)

    def _follows(self, own: _Periods) -> bool:
        """Say whether a tool is called more only because more goes wrong, as a handoff to a person is."""
        if self._measure in COUNTS:
            return False
        good = [whole.weight - whole.total for whole in (self._all.before, self._all.after)]
        own_good = [part.weight - part.total for part in (own.before, own.after)]
        return _share_growth(own_good[0], good[0], own_good[1], good[1]) < _CLEAR

    def _rise_if_following(self, own: _Periods) -> float:
        after = self._all.after
        slope = own.after.share_of(after) * (own.after.mean - after.mean) / max(after.variance, 1e-9)
        return slope * self._change

    def _rest(self, own: _Periods) -> _Periods:
        return _Periods(self._all.before - own.before, self._all.after - own.after)

    def _rise(self, own: _Periods) -> float:
        return own.after.share_of(self._all.after) - own.before.share_of(self._all.before)

    def _growth(self, own: _Periods) -> float:
        return _share_growth(own.before.weight, self._all.before.weight, own.after.weight, self._all.after.weight)


def _share_growth(part_before: float, before: float, part_after: float, after: float) -> float:
    """In standard errors."""
    if min(before, after) < 1:
        return 0.0
    share = (part_before + part_after) / (before + after)
    return in_errors(part_after / after - part_before / before, share * (1 - share) * (1 / before + 1 / after))


def _fell_in_proportion(own: _Periods, rest: _Periods) -> bool:
    """A fault that touches everything shows most where failure was common, and not at all where nothing passed."""
    if rest.before.mean > 0.98:
        return True
    own_odds, rest_odds = (_log_odds(part.after) - _log_odds(part.before) for part in (own, rest))
    return rest.after.excess_over(rest.before) > 2 and rest_odds > own_odds / 2


def _log_odds(group: Group) -> float:
    return math.log((group.total + 0.5) / (group.weight - group.total + 0.5))


def _deviance(*groups: Group) -> float:
    """How badly one rate for each group fits its passes and failures."""
    parts = [(part, group.weight) for group in groups for part in (group.total, group.weight - group.total)]
    return -2 * sum(part * math.log(part / whole) for part, whole in parts if part > 1e-9)
