"""The statistics, against their definitions worked out the slow way."""

import math
import random
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracegrade.workflows.calibrate.intervals import auroc_of, figures_of, share_of
from tracegrade.workflows.calibrate.measures import Confusion, Point, best_threshold, fleiss_kappa, held_out, kappa

SCORES = st.sampled_from([0.0, 0.5, 1.0]) | st.floats(0, 1)
POINTS = st.lists(st.tuples(st.integers(0, 8), st.booleans(), SCORES), min_size=2, max_size=20).map(
    lambda rows: [Point(*row, row[2] < 0.5) for row in rows]
)
BOTH = POINTS.filter(lambda points: len({point.bad for point in points}) == 2)


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def slow_kappa(points, threshold):
    agreed = mean(p.bad == (p.score < threshold) for p in points)
    chance = mean(p.bad == (q.score < threshold) for p in points for q in points)
    return (agreed - chance) / (1 - chance)


@settings(max_examples=15)
@given(BOTH)
def test_the_figures_equal_their_definitions_and_lie_in_their_intervals(points):
    figures, auroc = figures_of(points), auroc_of(points)
    pairs = [(p.score, q.score) for p in points if p.bad for q in points if not q.bad]
    assert auroc.value == pytest.approx(mean((bad < good) + (bad == good) / 2 for bad, good in pairs))
    assert figures.recall.value == pytest.approx(mean(p.failed for p in points if p.bad))
    assert figures.kappa.value == pytest.approx(slow_kappa(points, 0.5))
    if any(p.failed for p in points):
        assert figures.precision.value == pytest.approx(mean(p.bad for p in points if p.failed))
    else:
        assert figures.precision is None
    for each in (auroc, figures.recall, figures.kappa):
        assert -1 <= each.low <= each.value <= each.high <= 1
        assert each.low < each.high
    assert figures_of(points[::-1]) == figures


@given(st.lists(st.lists(st.booleans(), min_size=2, max_size=5), min_size=1, max_size=10))
def test_fleiss_kappa_equals_its_definition(verdicts):
    agreed = mean(mean(a == b for a, b in permutations(each, 2)) for each in verdicts)
    failing = mean(map(mean, verdicts))
    chance = failing**2 + (1 - failing) ** 2
    assert fleiss_kappa(verdicts) == (None if chance == 1 else pytest.approx((agreed - chance) / (1 - chance)))


@pytest.mark.parametrize(("hits", "count"), [(5, 5), (3, 10), (45, 50)])
def test_a_share_of_independent_items_gets_the_jeffreys_interval(hits, count):
    # With p = sin(angle)^2, the density has no poles.
    angles = [(step + 0.5) * math.pi / 8000 for step in range(4000)]
    density = {math.sin(a) ** 2: math.sin(a) ** (2 * hits) * math.cos(a) ** (2 * (count - hits)) for a in angles}
    share = share_of([(index, index < hits) for index in range(count)])

    def below(bound):
        return sum(weight for p, weight in density.items() if p <= bound) / sum(density.values())

    assert below(share.low) == pytest.approx(0.025, abs=0.01)
    assert below(share.high) == pytest.approx(1 if hits == count else 0.975, abs=0.01)


def test_repeating_each_turn_within_its_conversation_adds_no_certainty():
    points = [Point(index, index % 3 == 0, index / 20, index < 8) for index in range(20)]
    for measure in (auroc_of, lambda some: figures_of(some).kappa):
        once, tenfold = measure(points), measure(points * 10)
        assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high))


@given(BOTH, SCORES)
def test_no_threshold_beats_the_one_chosen(points, current):
    best, chosen = max(slow_kappa(points, p.score) for p in points), best_threshold(points, current)
    if chosen is None:
        assert best == pytest.approx(0)
    else:
        assert slow_kappa(points, chosen) == pytest.approx(best)
        assert chosen == current or slow_kappa(points, current) < best


@given(BOTH)
def test_a_held_out_verdict_comes_from_the_other_conversations_alone(points):
    for point in held_out(points, 0.5):
        others = [other for other in points if other.conversation != point.conversation]
        assert point.failed == (point.score < (best_threshold(others, 0.5) or 0.5))


def test_on_noise_the_held_out_kappa_is_not_flattered():
    draw, fitted, honest = random.Random(1), [], []
    for _ in range(100):
        points = [Point(index, index % 2 == 0, draw.random(), False) for index in range(30)]
        fitted.append(slow_kappa(points, best_threshold(points, 0.5) or 0.5))
        honest.append(kappa(Confusion.of(held_out(points, 0.5))))
    assert mean(fitted) > 0.15
    assert abs(mean(honest)) < 0.06
