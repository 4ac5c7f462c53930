"""Ranks the traits that a change for the worse goes with."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

from tracegrade.regression.cases import (
    COUNTS,
    RELEASE_ATTRIBUTES,
    TOOL_ATTRIBUTE,
    Case,
    Group,
    Trait,
    harm_of,
    in_errors,
    weighed,
)
from tracegrade.regression.model import Drop, Measure, Suspect

_MOST_SUSPECTS = 5
_FALSE_SUSPECT_RATE = 0.02
_ENOUGH = 4.0
"""The weight below which a group's level says nothing."""
_LEAST_EXPLAINED = 0.25
_CLEAR = 2.5
"""Standard errors."""
_ONSET_EVIDENCE = 6.0


@dataclass(frozen=True)
class Ranking:
    onset: float
    has_before: bool
    suspects: tuple[Suspect, ...] = ()
    grown: Suspect | None = None
    """The part of the traffic whose growth alone accounts for the change."""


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
class _Lead:
    trait: Trait
    evidence: float
    explains: float


def rank(cases: Sequence[Case], drop: Drop) -> Ranking:
    cases = weighed(cases, drop.began_at)
    onset = drop.began_at if drop.release else _refined_onset(cases, drop.began_at)
    table = _Table(cases, onset, drop)
    leads = _distinct(table.leads(), cases, onset, drop)
    if drop.release:
        own = _marks_of_release([case for case in cases if case.at >= onset], drop.release)
        leads = own + [lead for lead in leads if lead.trait.attribute not in RELEASE_ATTRIBUTES]
    suspects = tuple(table.describe(lead.trait, lead.explains) for lead in leads[:_MOST_SUSPECTS])
    return Ranking(onset, table.has_before, suspects, None if suspects else table.grown())


def _refined_onset(cases: Sequence[Case], estimate: float) -> float:
    """Move the onset to the moment that parts good from bad best, if that is clearly better."""
    whole, before = Group.of(cases), Group.of(case for case in cases if case.at < estimate)
    if not before.count:
        return estimate
    best = max(0.0, (whole - before).excess_over(before)) ** 2 + _ONSET_EVIDENCE
    onset, before, previous = estimate, Group(), -math.inf
    for case in sorted(cases, key=lambda case: case.at):
        if case.at > previous and min(before.weight, whole.weight - before.weight) >= 3 * _ENOUGH:
            evidence = max(0.0, (whole - before).excess_over(before)) ** 2
            if evidence > best:
                best, onset = evidence, case.at
        before.add(case)
        previous = case.at
    return onset


def _distinct(leads: list[_Lead], cases: Sequence[Case], onset: float, drop: Drop) -> list[_Lead]:
    """Order the leads, and drop those that only overlap a better one."""
    ordered: list[_Lead] = []
    while leads and len(ordered) < _MOST_SUSPECTS:
        best = max(leads, key=lambda lead: (lead.evidence, lead.trait)).trait
        having = {lead.trait: {c.id for c in cases if c.at >= onset and lead.trait in c.traits} for lead in leads}
        own = having[best]
        twins = [lead for lead in leads if len(having[lead.trait] & own) >= 0.9 * len(having[lead.trait] | own)]
        ordered += sorted(twins, key=_precedence)
        cases = [case for case in cases if best not in case.traits]
        still = {lead.trait for lead in _Table(cases, onset, drop).leads()}
        leads = [lead for lead in leads if lead.trait in still and lead not in twins]
    return ordered


def _precedence(lead: _Lead) -> tuple[int, float, Trait]:
    """Of traits that go together, a version is the one to roll back."""
    order = (*RELEASE_ATTRIBUTES, lead.trait.attribute)
    return order.index(lead.trait.attribute), -lead.evidence, lead.trait


def _marks_of_release(after: Sequence[Case], release: str) -> list[_Lead]:
    """The detector has already shown this release to be worse. Return what tells it from the others."""
    own = [case for case in after if case.release == release]
    others = [case for case in after if case.release != release]
    marks = []
    for trait in {trait for case in own for trait in case.traits if trait.attribute in RELEASE_ATTRIBUTES}:
        inside = sum(trait in case.traits for case in own) / len(own)
        outside = sum(trait in case.traits for case in others) / max(1, len(others))
        if inside >= 0.9 and outside <= 0.5:
            marks.append(_Lead(trait, inside - outside, inside))
    return sorted(marks, key=_precedence)


class _Table:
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
        self.has_before = self._all.before.weight >= 3 * _ENOUGH
        self._baseline = self._all.before.mean if self.has_before else harm_of(drop.measure, drop.before.value)
        self._change = self._all.after.mean - self._baseline
        self._traits = sorted(trait for trait, own in conversations.items() if len(own) >= _ENOUGH)
        varying = sum(self._having[trait].both.count < len(cases) for trait in self._traits)
        self._bar = max(_CLEAR, NormalDist().inv_cdf(1 - _FALSE_SUSPECT_RATE / max(1, varying)))

    def leads(self) -> list[_Lead]:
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

    def _lead(self, trait: Trait) -> _Lead | None:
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

    def _took_over(self, trait: Trait) -> _Lead | None:
        """Little is left to compare it with, so it must part good from bad about as well as time does."""
        own = self._having[trait]
        rest = self._rest(own)
        if own.after.share_of(self._all.after) < 0.7 or self._rise(own) < 0.3:
            return None
        evidence = own.both.excess_over(rest.both)
        if evidence < max(1.0, 0.9 * self._all.after.excess_over(self._all.before) - 0.3):
            return None
        explains = own.after.share_of(self._all.after) * (own.after.mean - rest.both.mean) / self._change
        return _Lead(trait, evidence, explains)

    def _stands_apart(self, trait: Trait) -> _Lead | None:
        """It is worse than the traffic beside it, which is near the baseline."""
        own = self._having[trait]
        rest = self._rest(own)
        if own.after.excess_over(rest.after) < self._bar - 0.5 * self.has_before:
            return None
        if not self.has_before and rest.after.mean - self._baseline > self._change / 2:
            return None
        explains = own.after.share_of(self._all.after) * (own.after.mean - rest.after.mean) / self._change
        return _Lead(trait, own.after.excess_over(self._all.both - own.after), explains)

    def _worsened(self, trait: Trait) -> _Lead | None:
        """It was there before, and fell further than the rest did."""
        own = self._having[trait]
        rest = self._rest(own)
        if not own.before.count or min(rest.before.weight, rest.after.weight) < _ENOUGH:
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
        return _Lead(trait, own.after.excess_over(self._all.both - own.after), explains)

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
