"""Keeps the course of a stream of values in bounded memory, and splits it where its level changed."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate

import msgspec

from tracegrade.regression.detector.moments import Moments

_SEGMENT_WEIGHT = 10
_MAX_SEGMENTS, _NEWEST_KEPT_APART = 9, 3
# The deviance that splits a phase: four standard errors, as the split is the best of many.
_EVIDENCE_TO_SPLIT = 16.0


class Segment(msgspec.Struct, array_like=True, gc=False):
    """Consecutive values. Stored by position: fields may only be added, at the end."""

    at: float
    position: int
    """How many values of the whole stream came before it."""
    moments: Moments


def append(segments: list[Segment], added: Segment, *, apart: bool = False) -> None:
    """Add values, in a segment of their own if `apart`. The likest neighbours merge, so changes of level survive."""
    if segments and not apart and segments[-1].moments.weight < _SEGMENT_WEIGHT:
        segments[-1].moments += added.moments
        return
    segments.append(added)
    if len(segments) > _MAX_SEGMENTS:
        pairs = range(len(segments) - _NEWEST_KEPT_APART - 1)
        index = min(pairs, key=lambda each: _merging_error(segments[each].moments, segments[each + 1].moments))
        merged = segments.pop(index + 1)
        segments[index].moments += merged.moments


def total(segments: Iterable[Segment]) -> Moments:
    return sum((each.moments for each in segments), Moments())


def phases(segments: Sequence[Segment], margin: float) -> list[Sequence[Segment]]:
    """Split wherever the level clearly changed by more than the margin, by binary segmentation."""
    cuts = [
        (deviance(early, late), index)
        for index, (early, late) in enumerate(splits(segments), 1)
        if min(early.weight, late.weight) >= _SEGMENT_WEIGHT and abs(early.mean - late.mean) > margin
    ]
    evidence, index = max(cuts, default=(0.0, 0))
    if evidence < _EVIDENCE_TO_SPLIT:
        return [segments]
    return phases(segments[:index], margin) + phases(segments[index:], margin)


def splits(segments: Sequence[Segment]) -> list[tuple[Moments, Moments]]:
    """Return the values before and after each boundary."""
    whole = total(segments)
    return [(early, whole - early) for early in accumulate(each.moments for each in segments[:-1])]


def deviance(one: Moments, other: Moments) -> float:
    """Return the evidence that two means differ, on the scale of a squared z statistic.

    It is the quasi-binomial deviance, which unlike z does not overrate a few failures beside a clean record.
    """
    both = one + other
    if min(one.weight, other.weight) <= 0 or both.variance < 1e-12:
        return 0.0
    gain = _log_likelihood(one) + _log_likelihood(other) - _log_likelihood(both)
    return 2 * gain * both.mean * (1 - both.mean) / both.variance


def _log_likelihood(moments: Moments) -> float:
    return moments.weight * sum(share * math.log(share) for share in (moments.mean, 1 - moments.mean) if share > 0)


def _merging_error(one: Moments, other: Moments) -> float:
    return (one.mean - other.mean) ** 2 * one.weight * other.weight / max(1e-9, one.weight + other.weight)
