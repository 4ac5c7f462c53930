"""Measures a model's predictions against labels that it was not fitted to."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from tracegrade.workflows.calibrate.intervals import Estimate, Figures, auroc_of, figures_of, share_of
from tracegrade.workflows.calibrate.measures import Point, best_threshold, held_out

_BANDS = 5
_DRAWS = 400
_USUAL_THRESHOLD = 0.5


@dataclass(frozen=True)
class Band:
    """The turns whose predicted chance of being good lies in one range, and how many of them were."""

    low: float
    high: float
    turns: int
    predicted: float
    observed: Estimate | None


@dataclass(frozen=True)
class Quality:
    """How well the predictions rank the turns, and how well they are calibrated."""

    auroc: Estimate
    brier: Estimate
    """The mean squared error of the predicted chances."""
    brier_of_constant: float
    """The same for always predicting the share of good labels."""
    calibration: list[Band]
    threshold: float
    """The one that agrees best with the labels."""
    verdicts: Figures


def points_of(predictions: Iterable[tuple[str, bool, float]]) -> list[Point]:
    """Make points from each turn's conversation, label and chance. Rounding the chances makes intervals cheaper."""
    numbers: dict[str, int] = {}
    return [
        Point(numbers.setdefault(conversation, len(numbers)), not good, round(chance, 3), chance < _USUAL_THRESHOLD)
        for conversation, good, chance in predictions
    ]


def quality_of(points: Sequence[Point]) -> Quality:
    auroc = auroc_of(points)
    assert auroc is not None, "there are labels of both kinds"
    bad = fmean(point.bad for point in points)
    threshold = best_threshold(points, _USUAL_THRESHOLD) or _USUAL_THRESHOLD
    verdicts = figures_of(held_out(points, _USUAL_THRESHOLD))
    return Quality(auroc, _brier(points), bad * (1 - bad), _bands(points), threshold, verdicts)


def _brier(points: Sequence[Point]) -> Estimate:
    """Return the Brier score, with an interval from a bootstrap over conversations."""
    errors = defaultdict(list)
    for point in points:
        errors[point.conversation].append((point.score - (not point.bad)) ** 2)
    totals = [(sum(each), len(each)) for each in errors.values()]

    def mean(sample: Sequence[tuple[float, int]]) -> float:
        return sum(error for error, _ in sample) / sum(turns for _, turns in sample)

    choose = random.Random(0).choices
    draws = sorted(mean(choose(totals, k=len(totals))) for _ in range(_DRAWS))
    return Estimate(mean(totals), draws[_DRAWS // 40], draws[-1 - _DRAWS // 40])


def _bands(points: Sequence[Point]) -> list[Band]:
    bands = defaultdict(list)
    for point in points:
        bands[min(int(point.score * _BANDS), _BANDS - 1)].append(point)
    return [
        Band(
            number / _BANDS,
            (number + 1) / _BANDS,
            len(members),
            fmean(point.score for point in members),
            share_of([(point.conversation, not point.bad) for point in members]),
        )
        for number, members in sorted(bands.items())
    ]
