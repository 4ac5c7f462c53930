"""Measures of agreement with labels, and the threshold that agrees best.

"Bad" is the positive class, and counts may be weights.
"""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple


class Point(NamedTuple):
    """One scored example: its label, and the evaluator's score and verdict."""

    conversation: int
    bad: bool
    score: float
    failed: bool

    @property
    def cell(self) -> int:
        """Its place in a `Confusion`."""
        return 2 * (not self.bad) + (not self.failed)


class Confusion(NamedTuple):
    """A confusion matrix of labels against verdicts."""

    bad_failed: float
    bad_passed: float
    good_failed: float
    good_passed: float

    @classmethod
    def of(cls, points: Iterable[Point]) -> Confusion:
        cells = [point.cell for point in points]
        return cls(*map(cells.count, range(4)))


def precision(table: Confusion) -> float | None:
    return _ratio(table.bad_failed, table.bad_failed + table.good_failed)


def recall(table: Confusion) -> float | None:
    return _ratio(table.bad_failed, table.bad_failed + table.bad_passed)


def kappa(table: Confusion) -> float | None:
    true_pos, false_neg, false_pos, true_neg = table
    chance = (true_pos + false_pos) * (false_pos + true_neg) + (true_pos + false_neg) * (false_neg + true_neg)
    return _ratio(2 * (true_pos * true_neg - false_neg * false_pos), chance)


def auroc(bad: Sequence[float], good: Sequence[float]) -> float | None:
    """The chance that a bad one scores under a good one, from how many of each have each score, lowest first."""
    below = ordered = 0.0
    for bad_here, good_here in zip(bad, good, strict=True):
        ordered += good_here * (below + bad_here / 2)
        below += bad_here
    return _ratio(ordered, below * sum(good))


def fleiss_kappa(verdicts: Sequence[Sequence[bool]]) -> float | None:
    """Agreement beyond chance among the two or more verdicts on each item."""
    failing = sum(sum(each) / len(each) for each in verdicts) / len(verdicts)
    split = sum(sum(each) * (len(each) - sum(each)) / (len(each) * (len(each) - 1)) for each in verdicts)
    disagreement = _ratio(split / len(verdicts), failing * (1 - failing))
    return None if disagreement is None else 1 - disagreement


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


_FOLDS = 10


def best_threshold(points: Sequence[Point], current: float) -> float | None:
    """Return the threshold with the highest kappa, or None if none beats chance. Ties go to the nearest `current`."""
    counts = Counter((point.score, point.bad) for point in points)
    bad = sum(point.bad for point in points)
    true_pos = false_pos = 0
    candidates = []
    for under, over in pairwise(sorted({point.score for point in points})):
        true_pos += counts[under, True]
        false_pos += counts[under, False]
        agreement = kappa(Confusion(true_pos, bad - true_pos, false_pos, len(points) - bad - false_pos))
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
    """Return a number with few digits near the middle of the two."""
    middles = (round((under + over) / 2, digits) for digits in range(1, 17))
    return next((middle for middle in middles if under < middle < over), over)
