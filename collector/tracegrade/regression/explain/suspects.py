"""Ranks the traits that a change for the worse goes with."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tracegrade.regression.explain.cases import RELEASE_ATTRIBUTES, Case, Group, Trait, weighed
from tracegrade.regression.explain.contrasts import ENOUGH, Contrasts, Lead
from tracegrade.store.regression_records import Drop, Suspect

_MOST_SUSPECTS = 5
_ONSET_EVIDENCE = 6.0


@dataclass(frozen=True)
class Ranking:
    onset: float
    has_before: bool
    suspects: tuple[Suspect, ...] = ()
    grown: Suspect | None = None
    """The part of the traffic whose growth alone accounts for the change."""


def rank(cases: Sequence[Case], drop: Drop) -> Ranking:
    cases = weighed(cases, drop.began_at)
    onset = drop.began_at if drop.release else _refined_onset(cases, drop.began_at)
    contrasts = Contrasts(cases, onset, drop)
    leads = _distinct(contrasts.leads(), cases, onset, drop)
    if drop.release:
        own = _marks_of_release([case for case in cases if case.at >= onset], drop.release)
        leads = own + [lead for lead in leads if lead.trait.attribute not in RELEASE_ATTRIBUTES]
    suspects = tuple(contrasts.describe(lead.trait, lead.explains) for lead in leads[:_MOST_SUSPECTS])
    return Ranking(onset, contrasts.has_before, suspects, None if suspects else contrasts.grown())


def _refined_onset(cases: Sequence[Case], estimate: float) -> float:
    """Move the onset to the moment that parts good from bad best, if that is clearly better."""
    whole, before = Group.of(cases), Group.of(case for case in cases if case.at < estimate)
    if not before.count:
        return estimate
    best = max(0.0, (whole - before).excess_over(before)) ** 2 + _ONSET_EVIDENCE
    onset, before, previous = estimate, Group(), -math.inf
    for case in sorted(cases, key=lambda case: case.at):
        if case.at > previous and min(before.weight, whole.weight - before.weight) >= 3 * ENOUGH:
            evidence = max(0.0, (whole - before).excess_over(before)) ** 2
            if evidence > best:
                best, onset = evidence, case.at
        before.add(case)
        previous = case.at
    return onset


def _distinct(leads: list[Lead], cases: Sequence[Case], onset: float, drop: Drop) -> list[Lead]:
    """Order the leads, and drop those that only overlap a better one."""
    ordered: list[Lead] = []
    while leads and len(ordered) < _MOST_SUSPECTS:
        best = max(leads, key=lambda lead: (lead.evidence, lead.trait)).trait
        having = {lead.trait: {c.id for c in cases if c.at >= onset and lead.trait in c.traits} for lead in leads}
        own = having[best]
        twins = [lead for lead in leads if _goes_with(lead.trait, having[lead.trait], own)]
        ordered += sorted(twins, key=_precedence)
        cases = [case for case in cases if best not in case.traits]
        still = {lead.trait for lead in Contrasts(cases, onset, drop).leads()}
        leads = [lead for lead in leads if lead.trait in still and lead not in twins]
    return ordered


def _goes_with(trait: Trait, having: set[str], best: set[str]) -> bool:
    """A bad release often breaks just one tool or tenant, so it need only cover the best lead."""
    return len(having & best) >= 0.9 * len(best if trait.attribute in RELEASE_ATTRIBUTES else having | best)


def _precedence(lead: Lead) -> tuple[int, float, Trait]:
    """Of traits that go together, a version is the one to roll back."""
    order = (*RELEASE_ATTRIBUTES, lead.trait.attribute)
    return order.index(lead.trait.attribute), -lead.evidence, lead.trait


def _marks_of_release(after: Sequence[Case], release: str) -> list[Lead]:
    """The detector has already shown this release to be worse. Return what tells it from the others."""
    own = [case for case in after if case.release == release]
    others = [case for case in after if case.release != release]
    marks = []
    for trait in {trait for case in own for trait in case.traits if trait.attribute in RELEASE_ATTRIBUTES}:
        inside = sum(trait in case.traits for case in own) / len(own)
        outside = sum(trait in case.traits for case in others) / max(1, len(others))
        if inside >= 0.9 and outside <= 0.5:
            marks.append(Lead(trait, inside - outside, inside))
    return sorted(marks, key=_precedence)
