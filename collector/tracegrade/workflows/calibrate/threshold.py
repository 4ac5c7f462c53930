"""Chooses a threshold, and tries that way of choosing on conversations that it has not seen."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from tracegrade.workflows.calibrate.measures import Confusion, Point, kappa

_FOLDS = 10


def best_threshold(points: Sequence[Point], current: float) -> float | None:
    """Return the one with the highest kappa, and of equals the nearest to `current`. None if none beats chance."""
    counts = Counter((point.score, point.bad) for point in points)
    bad = sum(point.bad for point in points)
    caught = blamed = 0
    candidates = []
    for under, over in pairwise(sorted({point.score for point in points})):
        caught += counts[under, True]
        blamed += counts[under, False]
        agreement = kappa(Confusion(caught, bad - caught, blamed, len(points) - bad - blamed))
        if agreement and agreement > 0:
            threshold = current if under < current <= over else _between(under, over)
            candidates.append((agreement, -abs(threshold - current), threshold))
    return max(candidates)[2] if candidates else None


def held_out(points: Sequence[Point], current: float) -> list[Point]:
    """Give each point the verdict of a threshold that was chosen without its conversation."""
    conversations = sorted({point.conversation for point in points})
    random.Random(0).shuffle(conversations)
    with_bad = {point.conversation for point in points if point.bad}
    conversations.sort(key=with_bad.__contains__)  # So that each fold gets its share of them.
    folds = {conversation: position % _FOLDS for position, conversation in enumerate(conversations)}
    thresholds = [
        best_threshold([point for point in points if folds[point.conversation] != fold], current) or current
        for fold in range(_FOLDS)
    ]
    return [point._replace(failed=point.score < thresholds[folds[point.conversation]]) for point in points]


def _between(under: float, over: float) -> float:
    """A short number near the middle."""
    middles = (round((under + over) / 2, digits) for digits in range(1, 17))
    return next((middle for middle in middles if under < middle < over), over)
