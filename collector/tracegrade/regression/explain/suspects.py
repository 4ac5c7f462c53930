"""Ranks the attributes that a change for the worse goes with."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tracegrade.regression.explain.comparison import MIN_GROUP_WEIGHT, Candidate, GroupComparison
from tracegrade.regression.explain.samples import RELEASE_ATTRIBUTES, Attribute, Group, Sample, weighted
from tracegrade.store.regression_records import Drop, Suspect

_MAX_SUSPECTS = 5
_MIN_GAIN_TO_MOVE_ONSET = 6.0


@dataclass(frozen=True)
class Ranking:
    """The suspects of one drop, and the onset that they were tested at."""

    onset: float
    has_before: bool
    suspects: tuple[Suspect, ...] = ()
    mix_shift: Suspect | None = None
    """The part of the traffic whose growth alone accounts for the change."""


def rank(samples: Sequence[Sample], drop: Drop) -> Ranking:
    samples = weighted(samples, drop.began_at)
    onset = drop.began_at if drop.release else _refined_onset(samples, drop.began_at)
    comparison = GroupComparison(samples, onset, drop)
    candidates = _distinct(comparison.candidates(), samples, onset, drop)
    if drop.release:
        own = _attributes_of_release([sample for sample in samples if sample.at >= onset], drop.release)
        candidates = own + [each for each in candidates if each.attribute.name not in RELEASE_ATTRIBUTES]
    suspects = tuple(comparison.describe(each.attribute, each.explains) for each in candidates[:_MAX_SUSPECTS])
    return Ranking(onset, comparison.has_before, suspects, None if suspects else comparison.mix_shift())


def _refined_onset(samples: Sequence[Sample], estimate: float) -> float:
    """Move the onset to the time that best separates good samples from bad, if its squared z is clearly higher."""
    whole, before = Group.of(samples), Group.of(sample for sample in samples if sample.at < estimate)
    if not before.count:
        return estimate
    best = max(0.0, (whole - before).z_above(before)) ** 2 + _MIN_GAIN_TO_MOVE_ONSET
    onset, before, previous = estimate, Group(), -math.inf
    for sample in sorted(samples, key=lambda sample: sample.at):
        if sample.at > previous and min(before.weight, whole.weight - before.weight) >= 3 * MIN_GROUP_WEIGHT:
            evidence = max(0.0, (whole - before).z_above(before)) ** 2
            if evidence > best:
                best, onset = evidence, sample.at
        before.add(sample)
        previous = sample.at
    return onset


def _distinct(candidates: list[Candidate], samples: Sequence[Sample], onset: float, drop: Drop) -> list[Candidate]:
    """Order the candidates, and drop those that only overlap a better one."""
    ordered: list[Candidate] = []
    while candidates and len(ordered) < _MAX_SUSPECTS:
        best = max(candidates, key=lambda each: (each.evidence, each.attribute)).attribute
        having = {
            each.attribute: {s.id for s in samples if s.at >= onset and each.attribute in s.attributes}
            for each in candidates
        }
        own = having[best]
        overlapping = [each for each in candidates if _overlaps(each.attribute, having[each.attribute], own)]
        ordered += sorted(overlapping, key=_precedence)
        samples = [sample for sample in samples if best not in sample.attributes]
        still = {each.attribute for each in GroupComparison(samples, onset, drop).candidates()}
        candidates = [each for each in candidates if each.attribute in still and each not in overlapping]
    return ordered


def _overlaps(attribute: Attribute, having: set[str], best: set[str]) -> bool:
    """Say whether an attribute marks the same samples as the best candidate.

    A release need only cover them, as a bad one often breaks just one tool or tenant.
    """
    return len(having & best) >= 0.9 * len(best if attribute.name in RELEASE_ATTRIBUTES else having | best)


def _precedence(candidate: Candidate) -> tuple[int, float, Attribute]:
    """Order attributes that go together. The version is first, as it is what a person rolls back."""
    order = (*RELEASE_ATTRIBUTES, candidate.attribute.name)
    return order.index(candidate.attribute.name), -candidate.evidence, candidate.attribute


def _attributes_of_release(after: Sequence[Sample], release: str) -> list[Candidate]:
    """Return the attributes that set a release apart from the others, once the detector has blamed it."""
    own = [sample for sample in after if sample.release == release]
    others = [sample for sample in after if sample.release != release]
    found = []
    for attribute in {each for sample in own for each in sample.attributes if each.name in RELEASE_ATTRIBUTES}:
        inside = sum(attribute in sample.attributes for sample in own) / len(own)
        outside = sum(attribute in sample.attributes for sample in others) / max(1, len(others))
        if inside >= 0.9 and outside <= 0.5:
            found.append(Candidate(attribute, inside - outside, inside))
    return sorted(found, key=_precedence)
