import random

import pytest

from tracegrade.regression.detector.batching import to_batches
from tracegrade.regression.detector.moments import Stratum
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.score_queue import Observation, Scored

SIZES = {"a": 1.0, "b": 1.0, "weightier": 2.0, "failed_before": 2.0, "skips": 1.0, "fails": 1.0, "graded": 1.0}


@pytest.mark.slow
def test_an_evaluator_gets_the_same_batches_with_others_as_alone():
    rng, run = random.Random(1), []
    for index in range(40):
        scores = {name: Scored(name, "1", 1.0, True) for name in SIZES if name != "skips" or index % 3}
        scores["fails"] = Scored("fails", "1", float(index != 7), index != 7)
        scores["graded"] = Scored("graded", "1", rng.choice([0.8, 1.0]), True)
        observation = Observation(index, AgentKey("shop", None, None), None, None, tuple(scores.values()))
        run.append(((observation, rng.random(), ("failed_before",) * (index == 5)), Stratum(1, index % 4)))

    def values(names, name):
        batches = to_batches(run, names, SIZES.get)[name, "1"].values()
        return [(each.weights, {kind: own.moments for kind, own in each.by_kind()}) for each in batches]

    for name in SIZES:
        assert values(SIZES, name) == values([name], name)
