import math
import random
import statistics

import pytest

from tracegrade.regression import Detector
from tracegrade.regression.detector.e_detector import EDetector
from tracegrade.regression.detector.moments import Batch


def verdicts(detector, rng, rate, count):
    return [detector.observe(float(rng.random() < rate)) for _ in range(count)]


def test_a_drop_is_found_soon_and_lasts_until_recovery():
    rng, detector = random.Random(1), Detector()
    assert not any(verdicts(detector, rng, 0.9, 3000))
    after_drop = verdicts(detector, rng, 0.6, 5000)
    assert after_drop.index(True) < 150
    assert all(after_drop[150:])
    assert not verdicts(detector, rng, 0.9, 1000)[-1]


def test_graded_scores_need_fewer_than_verdicts():
    delays = []
    for seed in range(5):
        rng, detector = random.Random(seed), Detector()
        assert not any(detector.observe(rng.betavariate(6.4, 1.6)) for _ in range(1000))
        delays.append([detector.observe(rng.betavariate(5.76, 2.24)) for _ in range(500)].index(True))
    assert statistics.median(delays) < 200


@pytest.mark.parametrize("score", [0.0, 0.5, 1.0])
def test_a_constant_stream_is_quiet(score):
    detector = Detector()
    assert not any(detector.observe(score) for _ in range(2000))


@pytest.mark.parametrize("score", [math.nan, math.inf, -0.1, 1.5])
def test_what_is_not_a_score_is_refused(score):
    with pytest.raises(ValueError, match="from 0 to 1"):
        Detector().observe(score)


@pytest.mark.parametrize("values", [[1.0] * 9 + [0.0], [0.98] * 49 + [0.0], [0.2, 0.5, 0.8]])
def test_false_alarms_stay_within_the_budget_whatever_the_distribution(values):
    rng, e_detector, alarms = random.Random(1), EDetector(), 0
    null_mean = statistics.mean(values)
    for _ in range(20_000):
        if e_detector.update(Batch({rng.choice(values): 1.0}, 1, 0), null_mean, 1.0, 0.005, ()):
            e_detector, alarms = EDetector(), alarms + 1
    assert 0 < alarms <= 20_000 * 0.005
