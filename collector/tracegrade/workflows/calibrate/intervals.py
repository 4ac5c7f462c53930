"""95% intervals, from a Bayesian bootstrap over conversations.

A plain bootstrap makes 5 of 5 a certainty. So each draw also gives some weight to every outcome, seen or not, which for
a share of independent items is exactly the Jeffreys interval.
"""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from tracegrade.workflows.calibrate.measures import Confusion, Point, auroc, kappa, precision, recall

_MAX_DRAWS = 2000
_MIN_DRAWS = 400
_MAX_STEPS = 4_000_000

_Member = tuple[int, int]
"""A conversation, and the cell that one of its items falls in."""


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Figures:
    """How well verdicts agree with labels. Precision is None when nothing failed."""

    precision: Estimate | None
    recall: Estimate | None
    kappa: Estimate | None
    confusion: dict[str, float]


def figures_of(points: Sequence[Point]) -> Figures:
    members = [(point.conversation, point.cell) for point in points]
    priors = [
        (
            0.5,
            _mean_cluster_size(members, {cell}.__contains__)
            or _mean_cluster_size(members, {cell ^ 1}.__contains__)
            or 1,
        )
        for cell in range(4)
    ]
    table, draws = Confusion.of(points), [Confusion(*cells) for cells in _draws(members, priors)]
    estimates = [_estimate(measure(table), map(measure, draws)) for measure in (precision, recall, kappa)]
    return Figures(estimates[0], estimates[1], estimates[2], table._asdict())


def auroc_of(points: Sequence[Point]) -> Estimate | None:
    # Cells alternate bad and good. The first and last pairs lie beyond every score, and hold only the prior.
    ranks = {score: rank for rank, score in enumerate(sorted({point.score for point in points}), 1)}
    members = [(point.conversation, 2 * ranks[point.score] + (not point.bad)) for point in points]
    ends = [
        (0.25, _mean_cluster_size(members, lambda cell: cell % 2 == 0)),
        (0.25, _mean_cluster_size(members, lambda cell: cell % 2 == 1)),
    ]
    priors = [*ends, *[(0.0, 0.0)] * (2 * len(ranks)), *ends]
    counts = Counter(cell for _, cell in members)
    seen = [counts[cell] for cell in range(len(priors))]
    draws = (auroc(cells[::2], cells[1::2]) for cells in _draws(members, priors))
    return _estimate(auroc(seen[::2], seen[1::2]), draws)


def share_of(items: Sequence[tuple[int, bool]]) -> Estimate | None:
    """Estimate the share of true items. Each is given with its conversation."""
    members = [(conversation, int(counts)) for conversation, counts in items]
    sizes = [_mean_cluster_size(members, {cell}.__contains__) for cell in range(2)]
    draws = _draws(members, [(0.5, size or max(sizes)) for size in sizes])
    share = sum(cell for _, cell in members) / len(members) if members else None
    return _estimate(share, (true / (true + false) for false, true in draws))


def _mean_cluster_size(members: Sequence[_Member], wanted: Callable[[int], bool]) -> float:
    """Return the mean number of such items in a conversation that has any. It sets the size of the prior."""
    sizes = Counter(conversation for conversation, cell in members if wanted(cell)).values()
    return sum(sizes) / len(sizes) if sizes else 0.0


def _draws(members: Sequence[_Member], priors: Sequence[tuple[float, float]]) -> Iterator[list[float]]:
    """Yield weights for the cells. A cell's prior is a number of imagined conversations, and their size."""
    conversations: dict[int, Counter[int]] = defaultdict(Counter)
    for conversation, cell in members:
        conversations[conversation][cell] += 1
    # Conversations that are alike share one draw, as a sum of exponentials is a gamma.
    alike = Counter(tuple(sorted(cells.items())) for cells in conversations.values())
    kinds: list[tuple[Sequence[tuple[int, float]], float]] = [*sorted(alike.items())]
    kinds += [([(cell, size)], count) for cell, (count, size) in enumerate(priors) if count]
    gamma = random.Random(0).gammavariate
    steps = sum(len(cells) for cells, _ in kinds)
    for _ in range(max(_MIN_DRAWS, min(_MAX_DRAWS, _MAX_STEPS // steps))):
        weights = [0.0] * len(priors)
        for cells, count in kinds:
            weight = gamma(count, 1)
            for cell, size in cells:
                weights[cell] += weight * size
        yield weights


def _estimate(value: float | None, draws: Iterable[float | None]) -> Estimate | None:
    if value is None:
        return None
    ordered = sorted(draw for draw in draws if draw is not None)
    tail = len(ordered) // 40
    return Estimate(value, min(value, ordered[tail]), max(value, ordered[-1 - tail]))
